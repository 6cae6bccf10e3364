"""Keywords that a plugin writes as text, and strangers' keywords with the names of our newer ones."""

import json
import pickle

import pytest
import torch

import layerline
from layerline.testing import assert_conforms
from support import Environment, assert_matches, core_here, write_plugin

BLOCKS = """
    .let WIDE 2

    # A gated linear map.
    # example: GATE 8
    .def GATE d out=d
      @wide L d WIDE*out
      GLU 0
    .end

    .def SMOOTH channels kernel
      C channels channels kernel 1 -1
      ADD @in
    .end
"""
OWN_MHA = """
import attrs
import click
from layerline import Entry, Pointwise, hookimpl

@attrs.frozen
class Halve(Pointwise):
    "Multiply by a half."
    token = "MHA"

    def build(self):
        import torch
        return torch.nn.LeakyReLU(0.5)

@click.command()
def edit():
    click.echo("the stranger's")

@hookimpl
def layerline_layers():
    return [Halve]

@hookimpl
def layerline_commands():
    return [Entry("edit", edit, "Another edit."), Entry("predict", edit, "Another predict.")]
"""


@pytest.fixture
def keywords():
    for keyword in (found := layerline.keywords_from(BLOCKS)):
        layerline.register(keyword)
    return found


def test_they_are_listed_explained_and_pass_the_kit(keywords):
    rows = {row["name"]: row["summary"] for row in json.loads(core_here("list-layers", "--json").stdout)}
    assert (rows["GATE"], rows["SMOOTH"]) == ("A gated linear map.", "A block of C and ADD.")
    explained = core_here("explain", "gate").stdout
    assert explained.startswith("GATE d [out d]") and "144 parameters" in explained
    for keyword in keywords:
        assert_conforms(keyword, backends=["numpy"])


def test_a_file_cannot_change_what_they_mean(keywords, tmp_path):
    text = ".let WIDE 5\n.def L a b\nT\n.end\n@gate GATE 8 3\nADD @gate"
    model, x = layerline.build(layerline.parse(text, input="8,T,B,1")), torch.randn(1, 2, 3, 8)
    assert_matches(model(x), 2 * torch.nn.functional.glu(model["gate.wide"](x)))
    model.save(tmp_path / "model")
    for twin in (layerline.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_matches(twin(x), model(x))


@pytest.mark.parametrize(("line", "words"), [("GATE 9", "write GATE 8 on line 2"), ("GATE 8 0", "at least 1")])
def test_an_error_in_one_is_on_the_users_line(keywords, line, words):
    (error,) = layerline.check_text(f"T\n{line}", input="8,T,B,1").diagnostics
    assert (error.place.file, error.line) == ("<text>", 2)
    assert words in str(error) and "the block's line is: @wide L d WIDE*out" in error.notes


@pytest.mark.parametrize("text", ["L 8 8", ".def X\nT", "# nothing"])
def test_a_faulty_text_is_refused(text):
    with pytest.raises(layerline.ArchitectureError):
        layerline.keywords_from(text)


@pytest.mark.slow
def test_a_new_plugin_with_a_block(tmp_path):
    environment, package = Environment(tmp_path / "venv"), tmp_path / "swiglu"
    core_here("new-plugin", package, "--block", "--activation")
    environment.install(package)
    assert "A gated feed-forward block" in environment.core("explain", "SWIGLU").stdout
    assert " 0 failed" in environment.core("check-plugin", "swiglu", "--backend=numpy").stdout
    environment.run("-m", "pytest", "-q", "-k", "conforms", cwd=package)


@pytest.mark.slow
def test_a_strangers_mha_keeps_working(tmp_path):
    environment = Environment(tmp_path / "venv")
    layerline.build(layerline.parse("MHA 8 2", input="8,T,B,1")).save(tmp_path / "ours")
    environment.install(write_plugin(tmp_path, "halving", __init__=OWN_MHA))
    script = """
import layerline, torch
for name, text in (("theirs", "MHA"), ("both", "L 8 8\\nstandard:MHA 8 2\\nMHA")):
    layerline.build(layerline.parse(text, input="8,T,B,1")).save(name)
print([layerline.load(name).report.params for name in ("ours", "theirs", "both")])
print(layerline.load("theirs")(-torch.ones(1, 1, 1, 8)).sum().item())
"""
    assert environment.run("-c", script, cwd=tmp_path).stdout.split("\n")[:2] == ["[288, 0, 360]", "-4.0"]
    assert "Multiply by a half" in environment.core("explain", "MHA").stdout
    assert environment.core("edit").stdout == environment.core("predict").stdout == "the stranger's\n"
