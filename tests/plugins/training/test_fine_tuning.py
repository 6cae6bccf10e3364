import pytest
import torch

import layerline
from support import SHARED, core_here, needs_shared

ASG = ["--criterion=asg", "--replabel=1", "--lrcrit=0.1"]
STILL = ["--train=train.lst", "--iter=1", "--lr=0", "--lrcrit=0", "--noplot"]


def scores(model):
    x = torch.randn(1, 40, model.architecture.nfeat, generator=torch.Generator().manual_seed(0))
    return model.encode(x)[0][0]


@pytest.mark.parametrize(
    ("tokens", "new", "old"), [("c|xyba", [0, 1, 4, 5, 6], [3, 0, 2, 1, 4]), ("cba|", [0, 1, 2, 3, 4], [3, 2, 1, 0, 4])]
)
def test_shared_tokens_keep_their_rows_and_transitions(work, tokens, new, old):
    # The hidden layer is as wide as the old output, so that only the right dimension may be permuted.
    work.write("network.arch", work.read("network.arch").replace("L 16 NLABEL", "L 16 5\nWN 0 L 5 NLABEL"))
    work.train(*ASG)
    work.write("other.txt", "\n".join(tokens))
    core_here("train", "--init=run/last", "--tokens=other.txt", "--rundir=tuned", *STILL)
    before, after = layerline.load("run/last"), layerline.load("tuned/last")
    assert after.tokens == list(tokens) and after.settings["flags"]["filterbanks"] == "12"
    torch.testing.assert_close(scores(after)[:, new], scores(before)[:, old])
    assert torch.equal(after.extras["transitions"][new][:, new], before.extras["transitions"][old][:, old])


def test_frozen_lines_keep_their_weights_and_statistics(work):
    work.write("network.arch", work.read("network.arch").replace("DO DROP", "BN 16 2"))
    work.train()
    work.train("--init=run/last", "--rundir=tuned", "--freeze=1-5", "--weightdecay=0.1")
    before, after = work.weights(), work.weights("tuned/last")
    assert {name.split(".")[1] for name in before if not torch.equal(before[name], after[name])} == {"c_4", "l_7"}


@pytest.mark.parametrize(
    ("lines", "message"),
    [("4", "the lines with weights are 3, 6 and 9"), ("1-99", "no weights to train"), ("C", "such as")],
)
def test_freezing_the_wrong_lines(work, lines, message):
    assert message in work.refusal(f"--freeze={lines}")


def test_another_network_is_refused(work):
    work.train("--rundir=first")
    work.write("network.arch", work.read("network.arch").replace("16", "24"))
    assert "this is not the network of the model to start from" in work.refusal("--init=first/last")


def test_a_speech_model_becomes_a_classifier(work):
    work.train()
    core_here("train", "fork", "run/last", "--criterion=ce", "--rundir=tuned", *STILL)
    assert layerline.load("tuned/last").tokens == ["ab", "abc", "ba", "bc", "ca", "cab"]
    assert torch.equal(*(work.weights(folder)["layers.c_1.weight"] for folder in ("run/last", "tuned/last")))


@needs_shared
@pytest.mark.filterwarnings("ignore::layerline.ImportNote")
@pytest.mark.parametrize("name", ["glu_asg", "conformer_ctc", "tds_ctc"])
@pytest.mark.parametrize("own_file", [False, True])
def test_a_flashlight_checkpoint_on_other_tokens(work, name, own_file):
    checkpoint = SHARED / "trained" / name / "001_model_last.bin"
    work.write("other.txt", "a\nb\nc\ne\n|\n")
    arch = [f"--arch={checkpoint.parent}/network.arch"] * own_file
    flags = [f"--init={checkpoint}", f"--inittokens={SHARED}/digits/tokens.txt", "--tokens=other.txt", "--rundir=tuned"]
    assert "3 of 6 outputs keep" in core_here("train", *flags, *arch, *STILL).stderr
    before, after = layerline.load(checkpoint), layerline.load("tuned/last")
    torch.testing.assert_close(scores(after)[:, [3, 4, 5]], scores(before)[:, [1, 0, 16]], atol=1e-4, rtol=1e-4)
    assert core_here("transcribe", "tuned/last", "dev0.wav").stdout.startswith("dev0")
