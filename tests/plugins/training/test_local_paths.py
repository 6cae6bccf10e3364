"""A model folder tells nothing of the machine that made it."""

import os

import pytest

import checkpoint_writer as writer
import layerline
from layerline_plugins.speech.settings import speech_settings
from support import core_here


def files_that_hold(text, *folders):
    files = [path for folder in folders for path in folder.iterdir()]
    assert files
    return [path.name for path in files if text.encode() in path.read_bytes()]


def test_a_run_keeps_its_paths_outside_its_models_and_resumes(work):
    work.write("lexicon.txt", "ab a b |\n")
    paths = {"arch": "network.arch", "tokens": "tokens.txt", "lexicon": "lexicon.txt", "train": "train.lst"}
    flags = [*(f"--{name}={work.path / file}" for name, file in paths.items()), f"--valid=dev:{work.path}/dev.lst"]
    work.train(*flags, f"--rundir={work.path}/run")
    work.train(*flags, "--rundir=whole", "--iter=9")
    work.train(*flags, f"--init={work.path}/run/last", "--rundir=tuned")
    os.chdir(work.path / "whole")
    stderr = core_here("train", "continue", work.path / "run", "--iter=9").stderr
    assert "dev: wer" in stderr and work.distance("run/last", "whole/last") == 0
    folders = [work.path / name for name in ("run/last", "run/best", "tuned/last")]
    assert files_that_hold(work.path.name, *folders) == []


@pytest.mark.filterwarnings("ignore::layerline.ImportNote")
def test_a_checkpoint_leaves_its_paths_behind_and_brings_its_lexicon(work):
    work.write("words é.txt", "ab a b |\n")
    lexicon = work.path / "words é.txt"
    paths = {"train": "a.lst,/home/jdoe/b.lst", "datadir": r"C:\Users\jdoe", "tokens": "~jdoe/letters.txt"}
    record = writer.run_record(**paths, lexicon=lexicon, wordseparator="/", criterion="ctc")
    writer.save(work.path / "am.bin", writer.sequential(writer.linear(4, 3)), writer.ctc(), record=record)
    model = layerline.load("am.bin")
    assert speech_settings(model).lexicon_file == str(lexicon)
    model.save("saved")
    assert "the run used letters.txt" in core_here("import", "am.bin", "-o", "imported").stderr
    for secret in "jdoe", work.path.name:
        assert files_that_hold(secret, work.path / "saved", work.path / "imported") == []
    assert work.read("imported/lexicon.txt") == "ab a b |\n"
    assert layerline.load("imported").settings["flags"]["wordseparator"] == "/"
