import json
import math
import re

import pytest
import torch

import layerline
from layerline_plugins.speech import Loss
from layerline_plugins.speech.losses.ctc import CTC
from support import ROOT, core, core_here


@pytest.mark.parametrize(
    "flags", [["--criterion=ctc"], ["--criterion=asg", "--surround=|", "--replabel=1", "--lrcrit=0.01", "--linseg=5"]]
)
def test_a_model_learns_and_transcribes(work, flags):
    result = work.train(*flags, "--iter=150", "--reportiters=50", "--maxgradnorm=1", "--lrcosine")
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["run/last", "run/best"]
    assert "dev: wer 0.00% ter 0.00%" in result.stderr
    assert [record["update"] for record in work.metrics()] == [50, 100, 150]
    assert json.loads(core_here("test", "run/best", "dev.lst", "--json").stdout)["wer"] == 0
    assert core_here("transcribe", "run/last", "dev2.wav").stdout.split()[-1] == "cab"
    model = layerline.load("run/last")
    assert model.tokens == ["|", "a", "b", "c"] and model.settings["flags"]["filterbanks"] == "12"
    assert "asg" not in flags[0] or model.extras["transitions"].abs().max() > 0


def test_best_is_the_model_with_the_least_validation_error(work):
    work.write("dev.lst", work.read("dev.lst").replace(" ab\n", " c\n").replace(" ba\n", " c\n"))
    work.train("--iter=60")
    history = work.metrics()
    best = min(history, key=lambda record: list(record["valid"]["dev"].values()))
    assert best["update"] < 60
    work.train(f"--iter={best['update']}", "--rundir=short")
    assert work.distance("run/best", "short/last") == 0


def test_the_seed_decides_the_result_and_the_cache_does_not(work):
    work.train()
    work.train("--rundir=uncached", "--cachemb=0", "--nthread=2")
    work.train("--rundir=other", "--seed=2")
    assert work.distance("run/last", "uncached/last") == 0
    assert work.distance("run/last", "other/last") > 0.01


@pytest.mark.parametrize(
    ("flags", "rate"),
    [
        (["--warmup=4", "--lrcosine"], lambda step, _: min(1, step / 4) * math.cos(step / 8 * math.pi / 2)),
        (["--gamma=0.5", "--stepsize=3"], lambda step, _: 0.5 ** (step / 3)),
        (["--lr_decay=2", "--lr_decay_step=2"], lambda _, epoch: [1, 0.5, 0.5, 0.25][epoch - 1]),
    ],
)
def test_the_learning_rate_follows_the_flags(work, flags, rate):
    work.train(*flags, "--batchsize=11", "--epochs=4", "--reportiters=1", "--valid=")
    expected = [0.02 * rate(step, (step + 1) // 2) for step in range(1, 9)]
    assert [record["lr"] for record in work.metrics()] == pytest.approx(expected)


class Sum(CTC):
    """Gives each of the last biases the gradient 1."""

    def unscaled(self, emissions, lengths, targets, target_lengths):
        return emissions[:, 0].sum(dim=1)


def biases_after(work, *flags):
    layerline.register(layerline.Entry("sum", Sum), "losses")
    work.train("--criterion=sum", "--rundir=start", "--lr=0", "--iter=1")
    work.train("--criterion=sum", "--lr=0.1", *flags)
    return [next(t for name, t in work.weights(f).items() if t.shape == (5,)) for f in ("start/last", "run/last")]


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("sgd", lambda w: w - 0.1 * (1 + 0.2 * w)),
        ("adam", lambda w: w - 0.1 * 0.2 * w - 0.1),
        ("adagrad", lambda w: 0.8 * w - 0.1),
        ("rmsprop", lambda w: 0.8 * w - 0.1 / math.sqrt(0.1)),
        ("adadelta", lambda w: 0.8 * w - 0.1 * math.sqrt(1e-8 / 0.1)),
    ],
)
def test_each_optimiser_decays_weights_as_flashlight_does(work, name, step):
    before, after = biases_after(work, f"--netoptim={name}", "--weightdecay=0.2", "--iter=1")
    torch.testing.assert_close(after, step(before), rtol=0, atol=1e-6)


def test_momentum(work):
    before, after = biases_after(work, "--netoptim=sgd", "--momentum=0.5", "--iter=2")
    torch.testing.assert_close(after, before - 0.1 * (1 + 1.5))


def test_clipping_covers_the_network_and_the_criterion_together(work):
    flags = ["--criterion=asg", "--netoptim=sgd", "--iter=1", "--maxgradnorm=0.01"]
    work.train(*flags, "--rundir=start", "--lr=0")
    work.train(*flags, "--lr=1", "--lrcrit=1")
    moves = {name: tensor - work.weights("start/last")[name] for name, tensor in work.weights().items()}
    assert moves["extras.transitions"].norm() > 1e-3
    assert torch.cat([move.flatten() for move in moves.values()]).norm() == pytest.approx(0.01, rel=1e-3)


@pytest.mark.parametrize(
    ("common", "flag"),
    [
        (["--saug_fmaskf=4", "--saug_tmaskt=5"], "--saug_start_update=6"),
        (["--criterion=asg"], "--linseg=1"),
        (["--lexicon=lexicon.txt"], "--sampletarget=0.9"),
        ([], "--fl_amp_use_mixed_precision"),
    ],
)
def test_a_flag_changes_the_result(work, common, flag):
    work.write("lexicon.txt", "ab a b |\nab c |\n")
    work.train(*common, "--rundir=plain")
    work.train(*common, flag)
    assert 0 < work.distance("run/last", "plain/last") < 1


def test_spec_augment_waits_for_its_update(work):
    work.train("--rundir=plain")
    work.train("--saug_start_update=7", "--saug_fmaskf=4")
    assert work.distance("run/last", "plain/last") == 0


@pytest.mark.slow
def test_spec_augment_without_contrib_says_what_to_install(work):
    environment = {"LAYERLINE_DISABLE": "layerline-contrib"}
    stderr = core("train", "--flagsfile=train.cfg", "--saug_start_update=0", status=1, env=environment).stderr
    assert "--saug_start_update=0 needs the layer SAUG" in stderr and "pip install" in stderr


class Poisoned(CTC):
    def unscaled(self, emissions, lengths, targets, target_lengths):
        return torch.where(
            target_lengths == 6, torch.inf, super().unscaled(emissions, lengths, targets, target_lengths)
        )


def test_an_infinite_loss_names_its_utterance_and_changes_nothing(work):
    layerline.register(layerline.Entry("poisoned", Poisoned), "losses")
    work.write("network.arch", work.read("network.arch").replace("DO DROP", "BN 16 2"))
    work.write("train.lst", "good train0.wav 350 ab\nodd train2.wav 450 cabab\n")
    work.write("good.lst", "good train0.wav 350 ab\n")
    stderr = work.train("--criterion=poisoned", "--batchsize=1", "--epochs=3").stderr
    assert stderr.count("is skipped: the loss is not finite for odd (train.lst:2)") == 1
    assert [record["skipped"] for record in work.metrics()] == [1, 1, 1]
    work.train("--train=good.lst", "--epochs=3", "--rundir=good")
    assert work.distance("run/last", "good/last") == 0


def test_a_run_that_diverges_stops(work):
    stderr = work.train("--netoptim=sgd", "--lr=1e30", "--iter=100", status=1).stderr
    assert "training stops" in stderr and "lower --lr" in stderr
    assert not (work.path / "run/last").exists() or all(t.isfinite().all() for t in work.weights().values())


def test_curves_are_drawn(work):
    pytest.importorskip("matplotlib")
    work.train("--plot", "--valid=$\\oops$:dev.lst")
    assert (work.path / "run/curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_the_recipe_for_digits_runs(work, monkeypatch):
    digits = {"ab": "zero", "ba": "one", "cab": "two", "bc": "seven", "ca": "eight", "abc": "nine"}
    for name in ("train.lst", "dev.lst"):
        work.write(name, re.sub(r"\b[abc]+$", lambda word: digits[word[0]], work.read(name), flags=re.M))
    assert len({line.split()[-1] for line in work.read("dev.lst").splitlines()}) == 5
    monkeypatch.chdir(ROOT)
    paths = [f"--datadir={work.path}", f"--rundir={work.path}/run"]
    core_here("train", "--flagsfile=docs/examples/digits/train.cfg", *paths, "--iter=240", "--warmup=10", "--noplot")
    assert work.metrics()[-1]["valid"]["dev"]["wer"] == 0


def test_the_blank_may_be_any_token(work):
    work.write("tokens.txt", "<pad>\n|\na\nb\nc\n")
    work.train("--blank=<pad>", "--iter=150", "--maxgradnorm=1", "--lrcosine")
    model = layerline.load("run/last")
    assert model.architecture.nlabel == 5 and work.metrics()[-1]["valid"]["dev"]["wer"] == 0
    assert core_here("transcribe", "run/last", "dev2.wav").stdout == "dev2\tcab\n"

    work.write("moved.txt", "a\nb\n<pad>\nc\n|\n")
    core_here(
        "train", "--init=run/last", "--tokens=moved.txt", "--train=dev.lst", "--iter=1", "--lr=0", "--rundir=moved"
    )
    assert core_here("transcribe", "moved/last", "dev2.wav").stdout == "dev2\tcab\n"

    pytest.importorskip("flashlight.lib.text", reason="needs the extra beam")
    work.write("lexicon.txt", "CAB c a b\nAB a b\n")
    assert core_here("transcribe", "moved/last", "dev2.wav", "--lexicon=lexicon.txt").stdout == "dev2\tCAB\n"


class LastBlank(Loss):
    has_blank = True


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--blank=_"], "--blank=_ names a token that tokens.txt lacks"),
        (["--blank=a", "--criterion=asg"], "the criterion asg has no blank"),
        (["--blank=a", "--criterion=last"], "LastBlank needs the blank to be the last class, and it is class 1"),
        (["--blank=a"], "the tokens lack 'a'"),
    ],
)
def test_a_blank_that_cannot_work_is_refused(work, flags, says):
    layerline.register(layerline.Entry("last", LastBlank), "losses")
    assert says in work.refusal(*flags)
