import pickle
import re
from types import SimpleNamespace

import attrs
import pytest
import torch

import layerline
from layerline import Entry, Layer, hookimpl
from support import ROOT


def layer(keyword, factor=2):
    @attrs.frozen
    class Times(layerline.Pointwise):
        """Multiply."""

        token = keyword

        def build(self):
            return torch.nn.Hardtanh(factor, factor + 1e-6)

    return Times


def providing(*layers):
    @hookimpl
    def layerline_layers():
        return list(layers)

    return SimpleNamespace(layerline_layers=layerline_layers)


def test_the_core_knows_no_keyword():
    empty = layerline.Plugins(installed=False)
    assert list(empty.registry("layers")) == []
    with pytest.raises(layerline.ArchitectureError, match="no installed plugin has R"):
        layerline.parse("R", plugins=empty)

    # One letter is also a symbol of a size, such as T, and the default dialect has to be named.
    plugins = layerline.default_plugins()
    dialects = {*plugins.dialects()} - {"flashlight"}
    names = {name for dialect in dialects for name in plugins.registry("layers", dialect) if len(name) > 1} | dialects
    names -= {*dir(torch.nn)}  # The core speaks of PyTorch's own LSTM and ELU.
    assert {"ACT", "cpc", "rasr"} < names
    files = [path for path in (ROOT / "core").rglob("*") if path.suffix in (".py", ".txt")]
    found = {(path.name, word) for path in files for word in re.findall(r"\w+", path.read_text()) if word in names}
    assert files and not found


def test_entries_know_their_distribution():
    plugin = layerline.layers.entry("CFR").plugin
    assert (plugin.name, plugin.distribution) == ("contrib", "layerline-contrib")
    assert plugin.version


def test_a_fresh_registry_keeps_its_additions(plugins):
    plugins.register(layer("MINE"))
    assert "MINE" in plugins.registry("layers")
    assert "MINE" not in layerline.layers


def test_registering_again_replaces_as_a_notebook_needs(plugins):
    plugins.register(layer("MINE", 2))
    plugins.register(layer("MINE", 3))
    model = layerline.build(layerline.parse("mine", nfeat=1, plugins=plugins))
    assert model(torch.zeros(1, 1, 1, 1)).item() == 3


def test_a_raising_hook_becomes_a_record(plugins):
    @hookimpl
    def layerline_layers():
        raise RuntimeError("no luck")

    record = plugins.add(SimpleNamespace(layerline_layers=layerline_layers), "unlucky")
    assert layerline.parse("R", plugins=plugins).layers
    assert "RuntimeError: no luck" in record.error
    with pytest.raises(layerline.ArchitectureError, match=r"unlucky failed: .*no luck"):
        layerline.parse("NOPE", plugins=plugins)


def test_a_misspelt_hook_is_a_record(plugins):
    @hookimpl
    def layerline_layer():
        return []

    assert "layerline_layer" in plugins.add(SimpleNamespace(layerline_layer=layerline_layer), "typo").error
    assert plugins.add(providing(layer("FINE")), "next").error is None


@pytest.mark.parametrize("order", [("a", "b"), ("b", "a")])
def test_a_conflict_spoils_only_its_name(plugins, order):
    for name in order:
        plugins.add(providing(layer("SAME", {"a": 2, "b": 3}[name]), layer(f"ONLY{name}")), name)
    with pytest.raises(layerline.ArchitectureError, match=r"claimed by the plugins (a and b|b and a)"):
        layerline.parse("SAME", plugins=plugins)
    architecture = layerline.parse("ONLYA\nb:SAME", nfeat=1, plugins=plugins)
    assert layerline.build(architecture)(torch.zeros(1, 1, 1, 1)).item() == 3
    assert layerline.parse(str(architecture), plugins=plugins) == architecture


def test_a_plugin_can_be_switched_off(monkeypatch):
    monkeypatch.setenv("LAYERLINE_DISABLE", "contrib")
    with pytest.raises(layerline.ArchitectureError, match="switched off"):
        layerline.parse("CFR 8 8 2 0 3 0", plugins=layerline.Plugins())


def test_a_newer_interface_is_a_clear_record(plugins):
    @hookimpl
    def layerline_layers():
        layerline.require_interface(99)

    record = plugins.add(SimpleNamespace(layerline_layers=layerline_layers), "future")
    plugins.records()
    assert "needs version 99 of the plugin interface" in record.error


@pytest.mark.parametrize(
    ("kind", "typed", "meant"),
    [
        ("layers", "lstmm", "LSTM"),
        ("activations", "ReLU", "relu"),
        ("readers", "scaler", "scalar"),
        ("backends", "JAX", "jax"),
    ],
)
def test_every_registry_misses_in_the_same_way(kind, typed, meant):
    with pytest.raises(KeyError) as caught:
        getattr(layerline, kind)[typed]
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, layerline.Error)
    assert error.close[0] == meant
    assert str(error).startswith(f"no installed plugin has {typed}")


def test_an_entry_is_imported_only_when_used(plugins):
    plugins.register(Entry("ghost", "no_such_module:Thing", "Not there"), "activations")
    assert "ghost" in plugins.registry("activations")
    with pytest.raises(layerline.PluginError, match="no_such_module"):
        plugins.registry("activations")["ghost"]


def test_an_annotated_token_is_refused(plugins):
    @attrs.frozen
    class Slip(Layer):
        token: str = "SLIP"

    with pytest.raises(layerline.PluginError, match="makes the keyword an argument"):
        plugins.register(Slip)


def test_a_field_without_an_annotation_is_refused(plugins):
    @attrs.frozen
    class Slip(Layer):
        token = "SLIP"
        gain = 1.0

    with pytest.raises(layerline.PluginError, match="`gain` has no annotation"):
        plugins.register(Slip)


def test_fields_without_attrs_are_refused(plugins):
    class Slip(Layer):
        token = "SLIP"
        gain: float = 1.0

    with pytest.raises(layerline.PluginError, match=r"no `@attrs\.frozen`"):
        plugins.register(Slip)
