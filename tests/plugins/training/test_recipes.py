"""What Flashlight's own recipes rely on."""

import json
import shutil

import pytest

import layerline
from layerline_plugins.speech.settings import speech_settings
from support import core_here


def test_an_unknown_flag_in_a_file_is_skipped_unless_strict(work):
    work.append("train.cfg", "--wnorm=target\n")
    assert "train.cfg:15: error: there is no flag --wnorm" in work.refusal("--strict")
    assert "there is no flag --forceendsil" in work.refusal("--forceendsil", status=2)
    assert "train.cfg:15: warning: there is no flag --wnorm; did you mean --onorm" in work.train().stderr


def test_a_file_of_2019_counts_epochs(work):
    work.append("train.cfg", "--listdata=true\n--iter=7\n--stepsize=6\n--gamma=0.5\n")
    assert "--iter=7 and --stepsize=6 count epochs of 6 updates" in work.train().stderr
    assert (work.metrics()[-1]["update"], work.metrics()[5]["lr"]) == (42, pytest.approx(0.01))
    core_here("train", "continue", "run", "--iter=72")
    assert (work.metrics()[-1]["update"], work.metrics()[-1]["lr"]) == (72, pytest.approx(0.005))


def test_dynamic_batches_stay_within_their_duration(work):
    lengths = sorted(float(line.split()[2]) for line in work.read("train.lst").splitlines())
    expected, rows = 1, 0
    for length in lengths:
        expected, rows = (expected + 1, 1) if (rows + 1) * length > 1500 else (expected, rows + 1)
    flags = ["--batching_strategy=dynamic", "--batching_max_duration=1500", "--batchsize=1"]
    assert f"{expected} updates an epoch" in work.train(*flags, "--iter=9").stderr
    core_here("train", "continue", "run", "--iter=12")
    work.train(*flags, "--iter=12", "--rundir=whole")
    assert work.distance("run/last", "whole/last") == 0


def test_the_first_layout_of_data(work):
    (folder := work.path / "data").mkdir()
    for number, line in enumerate(work.read("train.lst").splitlines()):
        shutil.copy(line.split()[1], folder / f"{number:09}.wav")
        (folder / f"{number:09}.wrd").write_text(f"{line.split()[3]}\r\n")
        (folder / f"{number:09}.tkn").write_text("not read")
    work.train("--train=data", "--valid=data", "--input=wav")
    work.train("--rundir=listed")
    assert work.distance("run/last", "listed/last") == 0
    assert core_here("test", "run/last", "data").stdout == core_here("test", "run/last", "train.lst").stdout
    assert core_here("transcribe", "run/last", "data").stderr == ""
    (folder / "000000003.wrd").unlink()
    assert "000000003.wav: error: it has no .wrd file" in core_here("test", "run/last", "data", status=1).stderr


@pytest.mark.parametrize(("style", "floor"), [("", 1), ("--mfsc\n", 50)])
def test_melfloor_in_a_file(work, style, floor):
    work.append("train.cfg", f"{style}--melfloor=50\n")
    assert ("--melfloor has no effect" in work.train().stderr) == (floor == 1)
    work.train("--resume", "--iter=8")
    assert speech_settings(layerline.load("run/last")).features.floor == floor


@pytest.mark.parametrize(("flags", "is_added"), [([], False), (["--mfsc"], True), (["--addseparator"], True)])
def test_spellings_get_a_separator_only_as_in_0_2(work, flags, is_added):
    work.write("lexicon.txt", "".join(f"{word} {' '.join(word)}\n" for word in ("ab", "ba", "cab", "bc", "ca", "abc")))
    stderr = work.train("--lexicon=lexicon.txt", "--maxtsz=3", *flags).stderr
    assert ("the filters drop" in stderr) == is_added == ("will run words together" not in stderr)


@pytest.mark.slow
@pytest.mark.parametrize("criterion", ["ctc", "asg"])
def test_phones(work, criterion):
    phones = {"a": "AH", "b": "BEE", "c": "K"}
    work.write("tokens.txt", "\n".join(phones.values()))
    words = ("ab", "ba", "cab", "bc", "ca", "abc")
    work.write("lexicon.txt", "".join(f"{word} {' '.join(map(phones.get, word))}\n" for word in words))
    work.train("--lexicon=lexicon.txt", f"--criterion={criterion}", "--iter=150", "--reportiters=150", "--lrcosine")
    tested = json.loads(core_here("test", "run/last", "dev.lst", "--json").stdout)
    assert tested["ter"] == pytest.approx(work.metrics()[-1]["valid"]["dev"]["ter"]) and tested["ter"] < 100
    assert set(core_here("transcribe", "run/last", "dev2.wav").stdout.split()[1:]) <= {*phones.values()}
    assert core_here("transcribe", "run/last", "dev0.wav", "--beamsize=50", "--wordscore=-2").stdout == "dev0\tab\n"
    (work.path / "lexicon.txt").rename("elsewhere.txt")
    assert json.loads(core_here("test", "run/last", "dev.lst", "--json").stdout) == tested
    (work.path / "run" / "last" / "lexicon.txt").unlink()
    assert "the model was trained with lexicon.txt" in core_here("test", "run/last", "dev.lst", status=1).stderr
    assert (
        json.loads(core_here("test", "run/last", "dev.lst", "--json", "--lexicon=elsewhere.txt", "--greedy").stdout)
        == tested
    )
