"""Training on typed settings, with no flags and no speech."""

import subprocess
import sys

import pytest

import layerline
from layerline_plugins import training
from support import core

TABLE = "x,kind\n" + "".join(f"{n / 10},{'high' if n > 0 else 'low'}\n" for n in range(-20, 21) if n)


@pytest.fixture
def table(tmp_path):
    (tmp_path / "table.csv").write_text(TABLE)
    (tmp_path / "net.arch").write_text("RO 1 0 3 2\nL NFEAT NLABEL\n")
    return tmp_path


def job(folder, **changes):
    settings = training.Settings(
        training_files=[folder / "table.csv"],
        network=training.NetworkSettings(architecture=folder / "net.arch", **changes),
        optimiser=training.OptimiserSettings(kind="adam", rate=0.2),
        schedule=training.Schedule(epochs=20),
        batch_size=40,
        curves=False,
    )
    columns = [training.Column("x", "scalar"), training.Column("kind", "text")]
    tasks = training.TaskBuilder(columns=columns, criterion=training.Criterion("ce"))
    return training.Job(settings, tasks, training.FromScratch())


def test_a_classifier_learns(table):
    outcome = training.train(table / "run", lambda last_save: job(table))
    assert "update 20" in outcome.reports[table / "run" / "last"]
    model = layerline.load(table / "run" / "last")
    assert training.evaluate_file(model, job(table).tasks, table / "table.csv")["error"] <= 2.5


def test_errors_name_the_setting_and_no_flag(table):
    with pytest.raises(layerline.Error, match=r"^frozen_lines finds no weights on line 1;"):
        training.train(table / "run", lambda last_save: job(table, frozen_lines=[range(1, 2)]))


def test_training_loads_neither_speech_nor_flashlight():
    script = "import sys; from layerline_plugins.training import *; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "layerline_plugins.training.trainer" in loaded
    assert [name for name in loaded if name.startswith(("layerline_plugins.speech", "layerline_plugins.flash"))] == []


def test_a_table_trains_with_speech_and_the_importer_switched_off(table):
    flags = ["--arch=net.arch", "--train=table.csv", "--columns=x:scalar,kind:text", "--criterion=ce", "--noplot"]
    core(
        "train", *flags, "--iter=2", "--rundir=run", cwd=table, env={"LAYERLINE_DISABLE": "speech,flashlight,backends"}
    )
    assert layerline.load(table / "run" / "last").tokens == ["high", "low"]
