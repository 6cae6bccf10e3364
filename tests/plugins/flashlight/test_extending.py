"""Importers that other plugins add."""

import re
import subprocess
import sys
import types

import pytest
import torch

import layerline
from checkpoint_writer import Module, pack, save, sequential, values
from layerline_plugins.flashlight import Line
from support import DATA, ROOT


def plugins_with(importer):
    hook = layerline.hookimpl(optionalhook=True)(lambda: [layerline.Entry("Gate", importer)])
    plugins = layerline.Plugins()
    plugins.add(types.SimpleNamespace(layerline_flashlight_classes=hook), "gate")
    return plugins


def test_the_manuals_importer(tmp_path):
    section = (ROOT / "docs" / "checkpoints.md").read_text().partition("## Importing a class of your own")[2]
    plugin = types.ModuleType("leaky")
    exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], vars(plugin))
    plugins = layerline.Plugins()
    plugins.add(plugin, "leaky")
    weight = values(3, 2)
    path = save(tmp_path / "net.bin", sequential(Module("lab::Projection", (pack("ii", 3, 2),), (weight,))))
    x = torch.randn(1, 1, 4, 3)
    assert torch.allclose(layerline.load(path, plugins=plugins)(x), x @ torch.from_numpy(weight))


def gate_with_a_new_setting(archive):
    archive.version("Gate")
    archive.unary_base()
    return Line("T", {"gain": 2.5})


@pytest.mark.parametrize(
    ("importer", "cause"),
    [
        (gate_with_a_new_setting, r"the setting gain=2\.5 has no argument on a T line"),
        (lambda archive: 1 / 0, "the importer of lab::Gate failed: ZeroDivisionError"),
        (lambda archive: "T", "must return a Line, not str"),
    ],
)
def test_faulty_importers(tmp_path, importer, cause):
    path = save(tmp_path / "net.bin", sequential(Module("lab::Gate")))
    with pytest.raises(layerline.Error, match=cause):
        layerline.load(path, plugins=plugins_with(importer))


@pytest.mark.parametrize("name", ["cfr", "saug_eval"])
def test_without_contrib_the_error_says_how_to_install_it(name):
    with pytest.raises(layerline.Error, match=r"help: .* layerline-contrib; install it with: pip install"):
        layerline.load(DATA / "cases" / f"{name}.bin", plugins=layerline.Plugins(disable=["layerline-contrib"]))


def test_the_public_names_import_nothing_heavy():
    code = "import sys, layerline_plugins.flashlight; print(sorted({'torch', 'numpy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
