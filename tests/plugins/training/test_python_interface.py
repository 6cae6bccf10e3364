"""Training on typed settings, with no flags and no speech."""

import re
import subprocess
import sys
from pathlib import Path

import attrs
import pytest

import layerline
from layerline_plugins import training
from support import ROOT, core

TABLE = "x,kind\n" + "".join(f"{n / 10},{'high' if n > 0 else 'low'}\n" for n in range(-20, 21) if n)


@pytest.fixture
def table(tmp_path):
    (tmp_path / "table.csv").write_text(TABLE)
    (tmp_path / "net.arch").write_text("RO 1 0 3 2\nL NFEAT NLABEL\n")
    return tmp_path


@pytest.fixture
def example(table, monkeypatch):
    """The names that the manual's example leaves, once it has run."""
    monkeypatch.chdir(table)
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / "training.md").read_text(), re.DOTALL)[1], names)
    return names


def test_a_classifier_learns_and_resumes(example):
    assert training.evaluate_file(layerline.load("run/last"), example["tasks"], "table.csv")["error"] <= 2.5
    longer = attrs.evolve(example["settings"], schedule=training.Schedule(updates=23))

    def job(last_save):
        return training.Job(longer, example["tasks"], training.Resuming(model=layerline.load(last_save)))

    assert "update 23" in training.train(Path("run"), job, resume=True).reports[Path("run/last")]


def test_errors_name_the_setting_and_no_flag(example):
    network = attrs.evolve(example["settings"].network, frozen_lines=[range(1, 2)])
    job = training.Job(attrs.evolve(example["settings"], network=network), example["tasks"], training.FromScratch())
    with pytest.raises(layerline.Error, match=r"^frozen_lines finds no weights on line 1;"):
        training.train(Path("other"), lambda last_save: job)


def test_training_loads_neither_speech_nor_flashlight():
    script = "import sys; from layerline_plugins.training import *; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "layerline_plugins.training.loop.trainer" in loaded
    assert [name for name in loaded if name.startswith(("layerline_plugins.speech", "layerline_plugins.flash"))] == []


@pytest.mark.slow
def test_a_table_trains_with_speech_and_the_importer_switched_off(table):
    flags = ["--arch=net.arch", "--train=table.csv", "--columns=x:scalar,kind:text", "--criterion=ce", "--noplot"]
    core(
        "train", *flags, "--iter=2", "--rundir=run", cwd=table, env={"LAYERLINE_DISABLE": "speech,flashlight,backends"}
    )
    assert layerline.load(table / "run" / "last").tokens == ["high", "low"]
