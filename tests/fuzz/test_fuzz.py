"""The first inputs of each fuzzing target, under the script's caps of 8 GiB and 10 s an input."""

import re
import subprocess
import sys

import pytest

import layerline
from fuzz import run

pytestmark = pytest.mark.slow


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.parametrize(
    ("target", "inputs"),
    [
        ("architecture", 300),
        ("composition", 400),
        ("checkpoint", 300),
        ("generations", 100),
        ("folder", 150),
        ("decoder", 100),
        ("hub", 100),
        ("runtime", 60),
        ("flags", 60),
    ],
)
def test_damaged_input_works_or_is_refused(target, inputs, tmp_path):
    command = [sys.executable, run.__file__, target, f"--inputs={inputs}", f"--keep={tmp_path}"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    total, worked, refused, crashed = map(int, re.findall(r"\d+", result.stdout))
    assert (total, crashed) == (inputs, 0)
    assert worked and refused


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        (layerline.Error("a.arch:1:1: error: C needs more arguments"), "refused"),
        (layerline.Error("error: the importer of fl::ReLU failed: KeyError: 3"), "importer of fl::ReLU failed"),
        (MemoryError(), "MemoryError at "),
        (run.Hang(), "Hang at "),
    ],
)
def test_a_crash_is_told_from_a_refusal(error, outcome, monkeypatch, tmp_path):
    def target(rng, folder):
        raise error

    monkeypatch.setitem(run.TARGETS, "faulty", target)
    assert run.outcome_of("faulty", 0, tmp_path).startswith(outcome)
