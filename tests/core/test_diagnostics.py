"""Errors as data, their fixes, and `check_text`."""

import json
import pickle

import attrs
import click
import pytest
from hypothesis import given, settings, strategies as st

import layerline
from layerline import Error, Place
from support import DATA, core_here, index

OPTIONS = {"nfeat": 8, "nlabel": 7}
WORDS = ["RES", "SKIP", "WN", "C", "L", "V", "GLU", "ACT", "0", "1", "-1", "8", "NFEAT", "=", "#"]
CHARACTERS = ["\x00", "\ufffd", " ", " ", "\n"]
FIXABLE = [
    "V -1 1 NFEAT 0\n  C 16 4 3 1 -1  # the note stays\n",
    "V -1 1 NFEAT 0\nC 8 4 3 1 -1\nL 4 NLABEL",
    "L NFEAT NLABEL",
    "DO 0,1\n",
    "V -1 1 NFEAT 0\nC 8 4 3 1 grups=2\n",
    "V -1 1 NFEAT 0\nGLU\n",
]


@pytest.mark.parametrize("text", FIXABLE)
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_applying_the_fix_mends_the_text(text, mark, newline):
    text = mark + text.replace("\n", newline)
    (error,) = layerline.check_text(text, **OPTIONS).errors
    mended = error.fix.apply(text)
    assert layerline.check_text(mended, **OPTIONS).diagnostics == ()
    assert mended.startswith(mark) and mended.count("# the note stays") == text.count("# the note stays")
    assert newline not in text or mended.count("\n") == mended.count(newline)


def test_a_line_inside_a_block_gets_advice_and_no_edit():
    (error,) = layerline.check_text("V -1 1 NFEAT 0\nRES 1 0\n  L 8 8", **OPTIONS).errors
    assert error.help.startswith("put RO") and error.fix is None


@pytest.mark.parametrize("name", index(DATA / "mistakes"))
def test_check_text_gives_the_diagnostics_of_the_file(name):
    path = DATA / "mistakes" / f"{name}.arch"
    report = layerline.check_text(path.read_text(), name=str(path), **OPTIONS)
    printed = core_here("check", path, "--nfeat=8", "--nlabel=7", "--json", status=0 if report.ok else 1).stdout
    assert report.diagnostics and [d.as_json() for d in report.diagnostics] == json.loads(printed)["diagnostics"]


@pytest.mark.parametrize(
    ("text", "options", "line", "says"),
    [
        ("", {}, 1, "no layers"),
        ("# only a note\n", {}, 1, "no layers"),
        ("R\n" + "R" * 20_000, {}, 2, "longer than the limit"),
        ("RES 1 0\n" * 50 + "R", {}, 34, "nested deeper"),
        ("RES 1 0 100000\nRES 1 0 100000\nR", {}, 1, "more than the limit"),
        ("NOPE\n" * 300, {}, 201, "stopping here"),
        ("#" * (2**24 + 1), {}, 1, "larger than the limit"),
        ("R", {"dialect": "nope"}, 1, "no installed plugin has the dialect"),
        ("R", {"nfeat": -1}, 1, "NFEAT must be"),
        ("R", {"input": "T,T"}, 1, "once at most"),
    ],
    ids=range(10),
)
def test_text_that_cannot_be_read_gives_a_report(text, options, line, says):
    report = layerline.check_text(text, name="new.arch", **options)
    last = report.errors[-1]
    assert (last.place.file, last.line) == ("new.arch", line) and says in last.message
    assert (report.ok, report.layers, report.params, report.stride) == (False, [], 0, None)


def test_a_plugin_that_raises_gives_a_report(plugins):
    @attrs.frozen
    class Broken(layerline.Pointwise):
        token = "BROKEN"

        def build(self):
            raise NotImplementedError

        def reach(self, x):
            return layerline.Reach.windowed(layerline.Window(3, stride=0))

    plugins.register(Broken)
    assert not layerline.check_text("BROKEN", nfeat=4, plugins=plugins).ok


@settings(max_examples=200)
@given(st.lists(st.sampled_from(WORDS + CHARACTERS)))
def test_any_text_gives_a_report_whose_errors_have_lines(words):
    report = layerline.check_text(" ".join(words), **OPTIONS)
    assert all(d.line >= 1 and "could not be checked" not in str(d) for d in report.diagnostics)


def test_an_error_keeps_its_parts_and_renders_them():
    error = Error("the cell is \x1b[2Jempty", place=Place("a.csv", 3), notes=["it has 2 cells"], help="fill it in")
    assert str(error) == "a.csv:3: error: the cell is \\x1b[2Jempty\n    it has 2 cells\n    help: fill it in"
    assert error.args == (str(error),)
    assert pickle.loads(pickle.dumps(error)).diagnostic == error.diagnostic
    assert (error.diagnostic.line, error.at("other").diagnostic.place.file) == (3, "a.csv")


def test_a_place_is_added_to_a_copy_of_the_same_class():
    plain = layerline.InputError("too short")
    placed = plain.at("a.wav")
    assert (str(plain), str(placed), type(placed)) == ("too short", "a.wav: error: too short", layerline.InputError)
    assert (plain.args, placed.args) == (("too short",), ("a.wav: error: too short",))


@pytest.mark.parametrize(
    ("message", "printed"),
    [("too short", "error: too short\n"), ("a.bin: error: too short", "a.bin: error: too short\n")],
)
def test_a_plain_error_of_a_plugin_gets_one_label(message, printed):
    @click.command()
    def fail():
        raise Error(message)

    layerline.register(layerline.Entry("fail", fail), "commands")
    assert core_here("fail", status=1).stderr == printed
