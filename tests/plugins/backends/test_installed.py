"""Backends and installed packages."""

import json
import sys
from importlib.util import find_spec

import pytest

import layerline
from support import Environment, core, core_here, write_plugin

pytestmark = pytest.mark.slow

PLUGIN = '''
import attrs
from layerline import Entry, Layer, hookimpl

@attrs.frozen
class Snake(Layer):
    """A gated, periodic mix of the features."""
    token = "SNAKE"
    size: int

    def build(self):
        from .modules import SnakeModule
        return SnakeModule(self.size)

@hookimpl
def layerline_layers():
    return [Snake]

@hookimpl
def layerline_activations():
    return [Entry("lgamma", "layerline_snake.modules:LogGamma")]

@hookimpl
def layerline_operations():
    return [Entry("numpy/aten.lgamma.default", "layerline_snake.modules:lgamma")]
'''

MODULES = """
import math
import torch

class SnakeModule(torch.nn.Module):
    def __init__(self, size):
        super().__init__()
        self.alpha = torch.nn.Parameter(torch.rand(size) + 0.5)
        self.mix = torch.nn.Linear(size, 2 * size)

    def forward(self, x):
        values, gates = self.mix(x).chunk(2, -1)
        values = values + torch.sin(self.alpha * values) ** 2 / self.alpha
        return (values - values.mean(-2, keepdim=True)) * torch.nn.functional.gelu(gates)

class LogGamma(torch.nn.Module):
    def forward(self, x):
        return torch.lgamma(x)

def lgamma(ops, x):
    return ops.xp.vectorize(math.lgamma)(x)
"""

COMPARISON = """
import sys, layerline, numpy, torch
model = layerline.build(layerline.parse("RO 1 0 3 2\\n" + sys.argv[1], nfeat=4)).eval()
for backend in sys.argv[2:]:
    run = layerline.compile(model, backend)
    for x in (torch.randn(1, 1, 4, 7), torch.randn(3, 1, 4, 12)):
        numpy.testing.assert_allclose(run(x.numpy()), model(x).detach().numpy(), atol=1e-5)
    print(backend)
"""


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("snake")
    environment = Environment(folder / "venv")
    environment.install(write_plugin(folder, "snake", __init__=PLUGIN, modules=MODULES))
    return environment


def listed(result):
    return {row["name"]: row for row in json.loads(result.stdout)}


@pytest.mark.parametrize("names", ["torch numpy jax onnxruntime", "mindspore"])
def test_an_installed_layer_written_only_as_a_module_runs(names, request):
    if missing := [name for name in names.split() if not find_spec(name)]:
        pytest.skip(f"{missing[0]} is not in this environment")
    result = request.getfixturevalue("environment").run("-c", COMPARISON, "SNAKE 4", *names.split())
    assert result.stdout.split() == names.split()


def test_an_installed_plugin_adds_a_missing_operation(environment):
    assert environment.run("-c", COMPARISON, "ACT lgamma", "numpy").stdout == "numpy\n"


def test_the_list_says_which_backends_run_here_and_how_to_get_the_others():
    rows, table = listed(core_here("list-backends", "--json")), core_here("list-backends").stdout
    for name, needs in {
        "torch": "",
        "numpy": "",
        "jax": '"jax>=0.8"',
        "mindspore": '"mindspore>=2.10" "numpy<2"',
        "onnxruntime": '"onnx>=1.19" "onnxruntime>=1.20"',
    }.items():
        command = None if find_spec(name) else f"pip install {needs}"
        assert (rows[name]["available"], rows[name]["install"]) == (command is None, command)
        assert (command or "yes") in next(line for line in table.splitlines() if line.startswith(name))


def test_listing_imports_no_backend():
    imported = core("list-backends", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    modules = {line.rpartition("|")[2].strip() for line in imported.splitlines()}
    assert "click" in modules
    assert not modules & {"torch", "numpy", "jax", "mindspore", "onnx", "onnxruntime"}


def test_a_backend_that_is_not_installed_names_its_extra(plugins, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    monkeypatch.delitem(sys.modules, "layerline_plugins.backends.jax_backend", raising=False)
    with pytest.raises(layerline.Error, match=r'layerline\[jax\] .* pip install "jax>='):
        layerline.compile(layerline.build(layerline.parse("R", nfeat=2, plugins=plugins)), "jax")
