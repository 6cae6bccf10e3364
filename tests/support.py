"""What tests of every package share: the reference data, and the real command."""

import json
import os
import runpy
import subprocess
import sys
import sysconfig
import venv
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "tests" / "data"
SHARED = ROOT.parent / "shared"

needs_shared = pytest.mark.skipif(
    not (SHARED / "published").is_dir(),
    reason="needs ../shared, whose files are under other licences and are not part of the repository",
)


def index(folder):
    path = folder / "index.json"
    return json.loads(path.read_text()) if path.exists() else {}


CASES = index(DATA / "cases")


def options_of(entry):
    """The arguments of `layerline.read` for an entry of an index."""
    return {key: entry[key] for key in ("nfeat", "nlabel", "dialect", "input")}


def assert_matches(ours, theirs):
    """The tolerance within which a result counts as Flashlight's."""
    ours, theirs = (np.asarray(x.detach() if hasattr(x, "detach") else x) for x in (ours, theirs))
    assert ours.shape == theirs.shape
    assert np.abs(ours - theirs).max() <= 1e-4 * max(1, np.abs(theirs).max())


def core(*arguments, status=0, cwd=None, env=None, input=None, python=sys.executable):
    """Run the real command in a process of its own, and insist on its exit status and on no traceback."""
    command = [str(python), "-m", "layerline", *map(str, arguments)]
    result = subprocess.run(
        command, cwd=cwd, env=os.environ | (env or {}), input=input, capture_output=True, encoding="utf-8"
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert result.returncode == status, result.stdout + result.stderr
    return result


def core_here(*arguments, status=0):
    """Run the command in this process, which saves importing torch again. Gives `stdout` and `stderr`."""
    from click.testing import CliRunner

    from layerline.cli.main import core as command

    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


class Environment:
    """A virtual environment that sees this one's packages, so that a test can install and remove its own."""

    def __init__(self, folder):
        venv.create(folder, symlinks=os.name != "nt")
        paths = sysconfig.get_paths("venv", vars={"base": folder, "platbase": folder})
        self.python = Path(paths["scripts"]) / "python"
        outer = sysconfig.get_path("purelib")
        Path(paths["purelib"], "outer.pth").write_text(f"import site; site.addsitedir({outer!r})\n")

    def run(self, *arguments, cwd=None):
        result = subprocess.run([self.python, *map(str, arguments)], cwd=cwd, capture_output=True, encoding="utf-8")
        assert result.returncode == 0, result.stdout + result.stderr
        return result

    def install(self, *packages):
        self.run("-m", "pip", "install", "--no-index", "--no-build-isolation", "--no-deps", *packages)

    def core(self, *arguments, **options):
        return core(*arguments, python=self.python, **options)


def write_plugin(folder, name, **modules):
    """A package with the entry point `name`, whose modules have these sources."""
    package = folder / name / f"layerline_{name}"
    package.mkdir(parents=True)
    for module, source in modules.items():
        (package / f"{module}.py").write_text(source)
    (package.parent / "pyproject.toml").write_text(
        '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
        f'[project]\nname = "layerline-{name}"\nversion = "1.2"\n'
        f'[project.entry-points.layerline]\n{name} = "layerline_{name}"\n'
    )
    return package.parent


def write_distribution(folder, name, source):
    """The plugin `name` as pip would leave it in `folder`, for a test to put on the path. Gives its metadata folder."""
    (metadata := folder / f"layerline_{name}-1.2.dist-info").mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: layerline-{name}\nVersion: 1.2\n")
    (metadata / "entry_points.txt").write_text(f"[layerline]\n{name} = layerline_{name}\n")
    (folder / f"layerline_{name}.py").write_text(source)
    return metadata


def with_backend(name):
    """A parameter for a backend, which is skipped where its extra is missing."""
    lacks = name == "onnxruntime" and not find_spec("onnxruntime")
    return pytest.param(name, marks=[pytest.mark.skipif(lacks, reason="needs the extra onnx")], id=name)


STEPPING_BACKENDS = [with_backend("torch"), with_backend("onnxruntime")]


def run_and_imports(*arguments):
    """What a command prints, and whether it imported torch."""
    command = [sys.executable, "-X", "importtime", "-m", "layerline", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    return result.stdout, any(line.endswith(" torch") for line in result.stderr.splitlines())


def run_exported_step(path, frames, sizes):
    """The manual's program for an exported step, on `frames` in chunks of these sizes."""
    example = runpy.run_path(str(ROOT / "docs" / "examples" / "stream_onnx.py"))
    step, bounds = example["Step"](str(path), rows=len(frames), room=1000), np.cumsum([0, *sizes])
    outputs = [
        step.push(frames[:, a:b], last=b == bounds[-1] and n == len(sizes))
        for n, (a, b) in enumerate(pairwise(bounds), 1)
    ]
    return np.concatenate(outputs, axis=1)
