"""Both distributions, built and installed into a clean environment outside the checkout, with no extras."""

import json
import subprocess
import sys
import venv
import zipfile

import pytest

from support import DATA, ROOT, core

pytestmark = pytest.mark.slow

DEMO = ROOT / "docs" / "examples" / "demo"


def run(*command, cwd=None):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """`build` makes each wheel from the source archive, so that is tested too."""
    folder = tmp_path_factory.mktemp("dist")
    for project in (ROOT, ROOT / "contrib_layers"):
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, project)
    return sorted(folder.glob("*.whl"))


def test_wheels_are_typed_and_described(wheels):
    for wheel, packages in zip(wheels, (["layerline", "layerline_plugins"], ["layerline_contrib"]), strict=True):
        archive = zipfile.ZipFile(wheel)
        names = archive.namelist()
        assert sorted(name.split("/")[0] for name in names if name.endswith("/py.typed")) == packages
        assert any(name.endswith("licenses/LICENSE") for name in names)
        metadata = archive.read(next(name for name in names if name.endswith("METADATA"))).decode()
        assert all(f"\n{field}: " in metadata for field in ("Summary", "License-Expression", "Requires-Python"))


def test_a_plain_install_does_the_main_job(wheels, tmp_path):
    venv.create(tmp_path / "venv", with_pip=True)
    python = tmp_path / "venv" / "bin" / "python"

    def installed(*arguments, **options):
        return core(*arguments, python=python, cwd=tmp_path, **options)

    def follow_hint(*arguments):
        hint = installed(*arguments, status=1, input="").stderr.partition("install it with: ")[2].splitlines()[0]
        run("sh", "-c", f"{python} -m {hint}")
        installed(*arguments, input="")

    run(python, "-m", "pip", "install", "-c", ROOT / "constraints.txt", wheels[0])
    follow_hint("check", DATA / "cases" / "net_conformer.arch", "--nfeat", 8, "--nlabel", 7)

    plugins = json.loads(run(python.with_name("core"), "list-plugins", "--json"))
    assert {row["name"]: row["error"] for row in plugins} == dict.fromkeys(
        ["backends", "contrib", "flags", "flashlight", "hub", "readers", "speech", "standard", "text", "training"]
    )
    installed("import", DATA / "cases" / "net_conformer.bin", "-o", "imported")
    installed("new-plugin", "mine", "--backend")
    paths = ["--datadir", DEMO, "--arch", DEMO / "network.arch", "--tokens", DEMO / "tokens.txt"]
    installed("train", "--flagsfile", DEMO / "train.cfg", *paths, "--iter=20", "--rundir=run")
    assert len(installed("transcribe", "run/last", DEMO / "test.lst").stdout.splitlines()) == 10
    follow_hint("export", "run/last", "-o", "model.onnx")
    follow_hint("lsp")
