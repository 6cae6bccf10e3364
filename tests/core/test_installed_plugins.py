"""Plugins installed by pip, and used from the real command."""

import json

import pytest

from support import Environment, write_plugin

pytestmark = pytest.mark.slow

GAIN = '''
import attrs
from layerline import Entry, Layer, hookimpl

@attrs.frozen
class Gain(Layer):
    """Multiply by a learned scalar."""

    token = "GAIN"
    initial: float = 1.0

    def build(self) -> "torch.nn.Module":
        from .modules import GainModule

        return GainModule(self.initial)

@hookimpl
def layerline_layers() -> list[type[Layer]]:
    return [Gain]

@hookimpl
def layerline_activations() -> list[Entry]:
    return [Entry("softsign", "torch.nn:Softsign", "x / (1 + |x|)")]
'''
GAIN_MODULE = """
import torch

class GainModule(torch.nn.Module):
    def __init__(self, initial):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.tensor(initial))

    def forward(self, x):
        return self.gain * x
"""
RIVAL = '''
import attrs
import torch
from layerline import Pointwise, hookimpl

@attrs.frozen
class Rival(Pointwise):
    """[bold]Not[/bold] \\x1b[31mthe same."""

    token = "GAIN"

    def build(self):
        return torch.nn.Identity()

@hookimpl
def layerline_layers():
    return [Rival]
'''
NO_RIVAL = {"LAYERLINE_DISABLE": "rival"}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    environment = Environment(folder / "venv")
    environment.install(
        write_plugin(folder, "gain", __init__=GAIN, modules=GAIN_MODULE),
        write_plugin(folder, "broken", __init__="print('hello')\nimport a_library_that_is_missing"),
        write_plugin(folder, "rival", __init__=RIVAL),
    )
    return environment


def check(environment, folder, text, **options):
    (folder / "net.arch").write_text(text)
    return environment.core("check", folder / "net.arch", "--nfeat", 8, "--json", **options)


def test_listing(environment):
    layers = json.loads(environment.core("list-layers", "--json", env=NO_RIVAL).stdout)
    gain = next(row for row in layers if row["name"] == "GAIN")
    assert (gain["usage"], gain["summary"]) == ("GAIN [initial 1]", "Multiply by a learned scalar.")
    assert (gain["plugin"], gain["version"]) == ("gain", "1.2")
    records = {row["name"]: row for row in json.loads(environment.core("list-plugins", "--json", env=NO_RIVAL).stdout)}
    assert "a_library_that_is_missing" in records["broken"]["error"]
    assert records["gain"]["error"] is None


def test_a_summary_stays_text(environment):
    assert r"[bold]Not[/bold] \x1b[31mthe same." in environment.core("list-layers").stdout


def test_a_conflict_names_both_and_a_prefix_picks_one(environment, tmp_path):
    report = json.loads(check(environment, tmp_path, "GAIN\ngain:GAIN 2\nrival:GAIN\nNOPE", status=1).stdout)
    conflict, unknown = report["diagnostics"]
    assert (conflict["line"], unknown["line"]) == (1, 4)
    assert "gain (layerline-gain 1.2) and rival (layerline-rival 1.2)" in conflict["message"]
    assert "a_library_that_is_missing" in unknown["message"]


def test_switching_the_rival_off_frees_the_name(environment, tmp_path):
    report = json.loads(check(environment, tmp_path, "GAIN 2\nACT softsign", env=NO_RIVAL).stdout)
    assert [(row["shape"], row["params"]) for row in report["layers"]] == [(["T", 8, 1, "B"], 1), (["T", 8, 1, "B"], 0)]


def test_the_kit_passes_one_and_finds_torch_in_the_other(environment):
    environment.core("check-plugin", "gain", "--backend", "numpy")
    output = environment.core("check-plugin", "layerline-rival", "--no-backends", status=1).stdout
    assert "listing it imports torch, at " in output
    assert "__init__.py:3" in output


def test_the_kit_shows_why_a_plugin_does_not_load(environment):
    assert "a_library_that_is_missing" in environment.core("check-plugin", "broken", status=1, env=NO_RIVAL).stdout
