import re

import pytest

from layerline_plugins.readers import read_rows
from support import ROOT, core_here

DEMO = ROOT / "docs" / "examples" / "demo"
CALLS, LOSS = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "speech.md").read_text("utf-8"), re.DOTALL)


def test_the_calls_from_python(tones, tmp_path, monkeypatch, capsys):
    pytest.importorskip("flashlight.lib.text", reason="needs the extra beam")
    monkeypatch.chdir(tmp_path)
    tones.model(localnrmlleftctx=100).save("run/best")
    tones.write("call.wav", "ab c")
    (tmp_path / "test.lst").write_text("listed call.wav 500\n")
    (tmp_path / "lexicon.txt").write_text("ab a b\nc c\n")
    exec(CALLS, {})
    assert capsys.readouterr().out == "call ab c 0.0\nlisted ab c 0.0\n"


def test_the_example_loss_learns_the_demo(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    exec(LOSS, {})
    flags = "--criterion=focal", "--iter=250", "--saug_start_update=-1", "--noplot"
    core_here("train", "--flagsfile", DEMO / "train.cfg", "--rundir", tmp_path / "run", *flags)
    assert float(re.search(r"TER (.*)%", core_here("test", tmp_path / "run/best", DEMO / "test.lst").stdout)[1]) < 30


def test_the_demo_is_small_and_holds_its_test_sentences_out():
    assert sum(path.stat().st_size for path in DEMO.rglob("*") if path.is_file()) <= 2_000_000
    train, test = ({row["text"] for row in read_rows(DEMO / name)} for name in ("train.lst", "test.lst"))
    assert test
    assert not train & test
