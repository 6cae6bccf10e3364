import re
import types

import pytest
import torch

import layerline
from layerline_plugins.readers import read_rows
from layerline_plugins.speech import transcribe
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


@pytest.mark.slow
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


def test_the_front_end_the_decoder_and_the_settings_of_another_toolkit(tones):
    page = types.ModuleType("page")
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "extending-speech.md").read_text(), re.DOTALL):
        exec(code, vars(page))
    layerline.default_plugins().add(page, "lab")

    # The samples themselves choose the class: the blank near 0, "a" above it and "b" below.
    model = layerline.build(layerline.parse("RO 1 0 3 2\nL 1 4", nfeat=1)).eval()
    weights = {
        "layers.l_1.weight": torch.tensor([[0.0], [0], [20], [-20]]),
        "layers.l_1.bias": torch.tensor([5.0, 0, 0, 0]),
    }
    model.load_state_dict(weights)
    model.settings, model.tokens = {"lab": {}}, ["<pad>", "|", "a", "b"]
    samples = torch.tensor([0, 0.5, 0, 0.5, -0.5, 0, 0.25005, 0]).numpy(), 8000
    assert [transcribe(model, samples, decoder=name)[0].text for name in (None, "greedy")] == ["aab", "aaba"]

    energy = page.LogEnergy(page.FeatureSettings(kind="energy", rate=8000, window=200, hop=80))
    assert energy.features_of(tones.say("a")).shape == (energy.frames(1600), 1)
