"""Training with names: auxiliary losses, frozen paths and edited networks."""

import pytest
import torch

import layerline
from support import core_here

NETWORK = """\
.def BLOCK
  @conv C 16 16 3 1 -1
  R
  @norm BN 16 2
.end
V -1 1 NFEAT 0
@front C NFEAT 16 5 2 -1
.for i 3
  @block BLOCK
.end
FROM @block[0]
RO 2 0 3 1
@early L 16 NLABEL
.output @early
.output @front
FROM @block[2]
RO 2 0 3 1
@last L 16 NLABEL
"""


@pytest.fixture
def named(work):
    work.write("network.arch", NETWORK)
    return work


def changed(work, before, after):
    before, after = work.weights(before), work.weights(after)
    return {
        name.removeprefix("layers.").rpartition(".")[0] for name in before if not torch.equal(before[name], after[name])
    }


def test_an_auxiliary_loss_is_added_with_its_weight(named):
    losses = {}
    for weight in (0, 0.5, 1):
        named.train("--lr=0", "--iter=1", f"--rundir=w{weight}", "--auxloss", f"early:{weight}")
        losses[weight] = named.metrics(f"w{weight}")[0]["loss"]
    assert losses[1] > losses[0] and losses[0.5] == pytest.approx((losses[0] + losses[1]) / 2)
    named.train("--rundir=without")
    named.train("--iter=3", "--auxloss=@Early:0.3")
    core_here("train", "continue", "run", "--iter=6")
    named.train("--auxloss=early:0.3", "--rundir=whole")
    assert "early" not in changed(named, "w0/last", "without/last") and "early" in changed(named, "w0/last", "run/last")
    assert named.distance("run/last", "whole/last") == 0


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--auxloss=late:0.3", "the further outputs are early and front"),
        ("--auxloss=front:0.3", "needs 5 values a frame"),
        ("--auxloss=early", "OUTPUT:WEIGHT"),
        ("--freeze=block[1].cnv", "block[1].conv"),
        ("--freeze=block[7]", "no line at block[7]"),
    ],
)
def test_wrong_names(named, flag, message):
    assert message in named.refusal(flag)


@pytest.mark.parametrize(
    ("paths", "learning"),
    [
        ("block,7", {"last"}),
        ("front,block[0-1],@LAST", {"block_2.conv", "block_2.norm"}),
        ("front,block.norm,block[1].conv", {"block_0.conv", "block_2.conv", "last"}),
    ],
)
def test_freezing_by_name(named, paths, learning):
    named.train()
    named.train("--init=run/last", "--rundir=tuned", f"--freeze={paths}")
    assert changed(named, "run/last", "tuned/last") == learning


def test_fine_tuning_an_edited_network_on_other_tokens(named):
    named.train()
    named.write(
        "network.arch", NETWORK.replace("  R\n", "  R\n  C 16 16 1 1\n").replace("@front C", "DO 0.1\n@front C")
    )
    named.write("tokens.txt", "|\nc\nb\na\nd\n")
    stderr = named.train("--init=run/last", "--rundir=tuned", "--lr=0", "--iter=1").stderr
    assert "started afresh  3 layers" in stderr and "line 4: C 16 16 1 1 (3 layers)" in stderr
    before, after = layerline.load("run/last"), layerline.load("tuned/last")
    assert torch.equal(before["block[2].conv"].weight, after["block[2].conv"].weight)
    assert torch.equal(before["last"].weight[[0, 3, 2, 1, 4]], after["last"].weight[[0, 1, 2, 3, 5]])


def test_a_network_without_names_may_change_its_stride(work):
    work.train()
    work.write("network.arch", work.read("network.arch").replace("5 2 -1", "5 1 -1"))
    work.train("--init=run/last", "--rundir=tuned", "--lr=0", "--iter=1")
    assert work.distance("run/last", "tuned/last") == 0
