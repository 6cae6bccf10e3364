"""Finding plugins beside damaged packages, and plugins that look up names while they are imported."""

import json
import os
import subprocess
import sys

import pytest

import layerline
from support import core, write_distribution

DERIVED = """
import layerline

base = layerline.activations[{base!r}]

@layerline.hookimpl
def layerline_activations():
    return [layerline.Entry({name!r}, base, "Another name.")]
"""
DERIVED_IN_HOOK = """
import layerline

@layerline.hookimpl
def layerline_activations():
    return [layerline.Entry("late", layerline.activations.entry("tanh").target, "Another name.")]
"""


def on_path(*folders):
    return {"PYTHONPATH": os.pathsep.join([*map(str, folders), os.environ.get("PYTHONPATH", "")])}


def errors_of_plugins(*folders):
    rows = json.loads(core("list-plugins", "--json", env=on_path(*folders)).stdout)
    assert len({row["name"] for row in rows}) == len(rows)
    return {row["name"]: row["error"] for row in rows}


@pytest.fixture
def derived(tmp_path):
    """`aa` needs a name of `zz`, which needs a standard one. `bb` imports `aa`, and `cc` needs a name of `aa`."""
    write_distribution(tmp_path, "aa", DERIVED.format(base="second", name="third"))
    write_distribution(tmp_path, "bb", "from layerline_aa import base\n" + DERIVED_IN_HOOK)
    write_distribution(tmp_path, "cc", DERIVED.format(base="third", name="fourth"))
    write_distribution(tmp_path, "zz", DERIVED.format(base="tanh", name="second"))
    return tmp_path


def test_a_plugin_may_look_up_names_while_it_is_imported(derived):
    result = core("list-activations", "--json", env=on_path(derived))
    assert {"second", "third", "fourth", "late", "tanh"} <= {row["name"] for row in json.loads(result.stdout)}
    assert result.stderr == ""


@pytest.mark.parametrize("first", ["aa", "bb", "zz"])
def test_such_a_plugin_may_be_imported_before_any_other(derived, first):
    script = (
        f"import layerline_{first}, layerline, torch\n"
        "assert [str(p.error) for p in layerline.default_plugins().records() if p.error] == []\n"
        "for name in ('second', 'third', 'fourth', 'late'):\n"
        "    assert layerline.activations[name] is layerline.activations['tanh']\n"
    )
    result = subprocess.run([sys.executable, "-c", script], env=os.environ | on_path(derived), capture_output=True)
    assert result.returncode == 0, result.stderr.decode()


def test_the_kit_names_the_lookup_that_imports_torch(tmp_path):
    write_distribution(tmp_path, "zz", DERIVED.format(base="tanh", name="second"))
    output = core("check-plugin", "zz", "--no-backends", env=on_path(tmp_path), status=1).stdout
    assert f"listing it imports torch, at {tmp_path / 'layerline_zz.py'}:4" in output


DAMAGE = {
    "no equals sign": {"entry_points.txt": b"[console_scripts]\nbroken\n"},
    "not UTF-8": {"entry_points.txt": b"[console_scripts]\nb\xe4r = a:b\n"},
    "bad target": {"entry_points.txt": b"[console_scripts]\nbar = not a target!\n"},
    "bad metadata": {"METADATA": b"\xff\xfe\x00", "entry_points.txt": b"[console_scripts]\nbar = a:b\n"},
}


def write_unrelated(folder, damage):
    (metadata := folder / "unrelated-1.0.dist-info").mkdir()
    for name, content in ({"METADATA": b"Name: unrelated\nVersion: 1.0\n"} | DAMAGE[damage]).items():
        (metadata / name).write_bytes(content)


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_an_unrelated_package_changes_nothing(tmp_path, damage):
    write_unrelated(tmp_path, damage)
    errors = errors_of_plugins(tmp_path)
    assert "standard" in errors and not any(errors.values())


def test_a_command_that_imports_torch_runs_beside_a_damaged_package(tmp_path):
    write_unrelated(tmp_path, "no equals sign")
    layerline.build(layerline.parse("RO 1 0 3 2\nL NFEAT 3", nfeat=8)).save(tmp_path / "model")
    core("export", tmp_path / "model", "-o", tmp_path / "net.onnx", env=on_path(tmp_path))
    assert (tmp_path / "net.onnx").stat().st_size > 8 * 3 * 4


@pytest.mark.parametrize("content", [b"[layerline]\nlate\n", b"[layerline]\nl\xe4te = layerline_late\n"])
def test_a_plugin_whose_entry_points_are_damaged_is_named(tmp_path, content):
    (write_distribution(tmp_path, "late", DERIVED_IN_HOOK) / "entry_points.txt").write_bytes(content)
    errors = errors_of_plugins(tmp_path)
    assert "entry_points.txt is damaged" in errors.pop("layerline-late")
    assert not any(errors.values())


@pytest.mark.parametrize("metadata", [None, b"", b"\xff"])
def test_a_second_copy_of_a_plugin_is_passed_over(tmp_path, metadata):
    first, second = (write_distribution(tmp_path / place, "late", DERIVED_IN_HOOK) for place in "ab")
    if metadata is not None:
        (first / "METADATA").write_bytes(metadata)
    assert errors_of_plugins(first.parent, second.parent)["late"] is None
