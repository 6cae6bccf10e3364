"""`core lsp`, through a real client."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

import layerline
from editor import Editor
from support import DATA, ROOT, Environment, write_plugin

SIZES = {"nfeat": 8, "nlabel": 7}
MISTAKE = "V -1 1 NFEAT 0\nC NFEAT 16 3 1 -1\nGLU 2\nC 16 16 3 1 -1  # wrong\n"
GATED = """\
.let D 64  # the width
# A gated convolution.
.def GATED d kernel=3
  @past PD 0 kernel-1 0
  C d d kernel 1
  @gate ACT sigmoid
  FROM @past
  C d d kernel 1
  MUL @gate
.end
V -1 1 NFEAT 0
C _ D 1 1
.for i 4
  @block GATED D kernel=3+2*i
.end
ADD @block[1].gate
RO 2 0 3 1
@gate L D NLABEL
.output @gate
"""


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    with Editor(tmp_path_factory.mktemp("project"), settings=SIZES) as own:
        yield own


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    with Editor(tmp_path_factory.mktemp("bare")) as own:
        yield own


def test_an_error_comes_with_its_fix_and_goes(editor):
    [error] = editor.open(MISTAKE)
    assert (error.range.start.line, editor.words(error.range), error.severity) == (3, "16", 1)
    assert "C expects 16 channels on axis 2, but gets 8\nthe input here is" in error.message
    [fix] = editor.fixes(error)
    assert (fix.title, fix.is_preferred) == ("Write C 8 16 3 1 -1", True)
    assert editor.edited(fix.edit) == MISTAKE.replace("C 16", "C 8")
    assert editor.change(editor.edited(fix.edit)) == []


@pytest.mark.parametrize(
    ("before", "after", "severity"),
    [
        ("V -1 1 NFEAT 0\r\nL 8 4\r\n", "V -1 1 NFEAT 0\r\nRO 2 0 3 1\r\nL 8 4\r\n", 1),
        ("V -1 1 NFEAT 0\nM 1 1 2 1", "V -1 1 NFEAT 0\nM 2 1 2 1", 2),
        ("ACT gelo", "ACT gelu", 1),
        ("\ufeffLSMM 1", "\ufeffLSM 1", 1),
        (".for i 2\n  R\nT\n", ".for i 2\n  R\n.end\nT\n", 1),
    ],
)
def test_quick_fixes(before, after, severity, editor):
    [fault] = editor.open(before)
    assert (fault.severity, editor.edited(editor.fixes(fault)[0].edit)) == (severity, after)


@pytest.mark.parametrize("name", ["my models/réseau.arch", "c:/100%20 #1?.arch"])
def test_an_address_with_percent_escapes(name, tmp_path):
    folder = (tmp_path / name).parent
    folder.mkdir()
    (folder / "model.json").write_text(json.dumps({"variables": {"NFEAT": 8}}))
    with Editor(tmp_path) as editor:
        [error] = editor.open(MISTAKE, name)
        assert editor.configure(nlabel=7) == [error]
        assert editor.change(editor.edited(editor.fixes(error)[0].edit)) == []
        assert "(T, 1, 8, B)" in editor.with_hints()


def test_inlay_hints(editor):
    assert editor.open(GATED) == []
    lines = editor.with_hints().splitlines()
    assert lines[3] == "  @past PD <value:>0 kernel-1 0<(T+2, 1, 64, B) to (T+8, 1, 64, B)>"
    assert lines[4] == "  C d d kernel <stride:>1<(T, 1, 64, B)  98,560 parameters in 4 uses>"
    assert lines[11] == "C _ D <kernel:>1 <stride:>1<(T, 1, 64, B)  576 parameters>"
    editor.open("V -1 1 8 0\nWN 3 C 8 4 3 2 groups=2 # twice\n")
    expected = "WN <axis:>3 C <in:>8 <out:>4 <kernel:>3 <stride:>2 groups=2<((T-1)//2, 1, 4, B)  56 parameters> # twice"
    assert editor.with_hints().splitlines()[1] == expected


@pytest.mark.parametrize(
    ("at", "parts"),
    [
        ("|C _ D", ["C in out kernel stride [pad 0]", "Convolution along axis 0.", "`kernel`: frames in the window"]),
        ("C _ D |1", ["`kernel`: frames in the window (whole number from 1)"]),
        ("C _ |D", [".let D 64  # the width", "`out`: output channels"]),
        ("@block GA|TED", ["GATED d [kernel 3]", "# A gated convolution."]),
        ("[1].ga|te", ["@gate ACT sigmoid", "(T, 1, 64, B)"]),
        ("ACT sig|moid", ["`sigmoid`: "]),
        ("V -1 1 NF|EAT", ["NFEAT = 8"]),
        (".f|or", [".for VARIABLE COUNT"]),
    ],
)
def test_hover(at, parts, editor):
    editor.open(GATED)
    text = editor.ask("hover", at).contents.value
    assert [own for own in parts if own not in text] == []


def test_a_files_text_stays_code_in_a_hover(editor):
    editor.open("# ```\n# ![x](y) \x1b[2J\n.let D 3\nDO D/10")
    assert editor.ask("hover", "DO |D").contents.value.startswith("````arch\n# ```\n# ![x](y) \\x1b[2J\n.let D 3\n````")


@pytest.mark.parametrize(
    ("typed", "active"),
    [
        ("C |", "in"),
        ("C 8 16| 3", "out"),
        ("@a C 8 (4 + |", "out"),
        ("C 8 16 3 1 groups=|", "[groups 1]"),
        ("WN 3 C 8 16 |", "kernel"),
        ("LN 0 |", "axis [axis [axis]]"),
        (".def B a b=2\n.end\nB 1 |", "[b 2]"),
    ],
)
def test_signature_help(typed, active, editor):
    editor.open(typed.replace("|", ""))
    answer = editor.ask("signatureHelp", typed)
    [signature] = answer.signatures
    assert signature.label[slice(*signature.parameters[answer.active_parameter].label)] == active


@pytest.mark.parametrize(
    ("typed", "offered", "left_out"),
    [
        ("|", ["C", "CFR", ".let"], ["NFEAT"]),
        (".d|", [".def"], ["C"]),
        (GATED + "@x GA|", ["GATED", "GLU"], [".let"]),
        ("WN 3 |", ["C", "L"], []),
        (GATED + "C 8 8 3 1 |", ["D", "NFEAT", "groups=", "pad="], ["d", "i", "kernel=", "C"]),
        (GATED + "GATED 8 |", ["kernel="], ["d="]),
        (".def B d\n.for i 2\nL d*|", ["d", "i"], ["bias="]),
        ("ACT g|", ["gelu"], []),
        ("RNN 8 8 nonlinearity=|", ["tanh"], ["layers="]),
        (GATED + "ADD |", ["@block", "@gate", "@in"], ["@past", "D"]),
        (GATED + "L 7 7 tie=@|", ["@gate"], ["D"]),
        (GATED + "ADD @block[2].|", ["past", "gate"], ["block", "@gate"]),
        ("ADD @|\n@later R", ["@in"], ["@later"]),
        ("R # a |", [], ["C", "NFEAT"]),
    ],
)
def test_completion(typed, offered, left_out, editor):
    labels = set(editor.completions(typed))
    assert set(offered) <= labels and not labels & set(left_out)


def test_a_completed_name_has_one_sign(editor):
    editor.open("@first R\nADD @fi")
    assert editor.edited([editor.ask("completion", "ADD @fi|")[0].text_edit]) == "@first R\nADD @first"


@pytest.mark.parametrize(
    ("at", "definition", "lines"),
    [
        ("C _ |D", ".let |D", [0, 11, 13, 17]),
        ("C |d d", "GATED |d", [2, 4, 4, 7, 7]),
        ("D ker|nel=", "d |kernel=3", [2, 3, 4, 7, 13]),
        ("2*i|", ".for |i", [12, 13]),
        ("@block |GATED", ".def |GATED", [2, 13]),
        ("[1].|gate", "@|gate ACT", [5, 8, 15]),
        (".output |@gate", "@|gate L", [17, 18]),
    ],
)
def test_definition_references_and_rename(at, definition, lines, editor):
    editor.open(GATED)
    assert editor.ask("definition", at).range.start == editor.at(definition)
    assert [own.range.start.line for own in editor.ask("references", at, context=types.ReferenceContext(True))] == lines
    assert len(editor.ask("references", at, context=types.ReferenceContext(False))) == len(lines) - 1
    assert editor.ask("prepareRename", at)
    text = editor.edited(editor.ask("rename", at, new_name="fresh"))
    assert text.count("fresh") == len(lines)
    before, after = (layerline.check_text(own, **SIZES) for own in (GATED, text))
    assert (after.diagnostics, after.params) == ((), before.params)


@pytest.mark.parametrize(
    ("at", "name", "message"),
    [
        ("C _ |D", "i", "already means something"),
        ("C _ |D", "nfeat", "already means something"),
        ("C |d d", "KERNEL", "already means something"),
        (".def |GATED", "ro", "already means something"),
        ("@|past PD", "@gate", "already means something"),
        ("@|past PD", "in", "already means something"),
        ("C _ |D", "two words", "is not a name"),
        ("|RO 2", "X", "can be renamed"),
    ],
)
def test_a_rename_that_would_change_the_meaning_is_refused(at, name, message, editor):
    editor.open(GATED)
    with pytest.raises(JsonRpcException, match=message):
        editor.ask("rename", at, new_name=name)


SAVED = """\
.let ROUNDS 1
.let D 4
.def PAIR d
  @inner L d d
  @bent T
.end
.input 4,T,B,1
@first L 4 D
.for i ROUNDS
  PAIR D
.end
@norm BN D 0 affine=0
@side R
.output @side
"""


@pytest.mark.parametrize(
    ("at", "refusal"),
    [
        ("@|first", "keeps weights under that name"),
        ("@|inner", "keeps weights under that name"),
        ("@|norm", "keeps weights under that name"),
        (".def |PAIR", "keeps weights under that name"),
        (".let |ROUNDS", "model.json gives a value"),
        ("@|side R", "an input or an output"),
        ("@|bent", None),
        (".let |D", None),
        ("PAIR |d", None),
    ],
)
def test_a_rename_leaves_a_model_folder_as_it_loads(at, refusal, editor):
    model = layerline.build(layerline.parse(SAVED, variables={"ROUNDS": 2}))
    model.save(editor.folder / "saved", overwrite=True)
    assert editor.open(SAVED, "saved/network.arch") == []
    if refusal:
        with pytest.raises(JsonRpcException, match=refusal):
            editor.ask("rename", at, new_name="fresh")
    else:
        text = editor.edited(editor.ask("rename", at, new_name="fresh"))
        (editor.folder / "saved" / "network.arch").write_text(text)
        assert layerline.load(editor.folder / "saved").state_dict().keys() == model.state_dict().keys()


@pytest.mark.parametrize(
    ("line", "fixes"), [("RELU", ["R"]), ("GELU", []), ("ACT selu", []), ("ACT relu6", []), ("ACT gelu_new", [])]
)
def test_a_quick_fix_is_never_another_layer(line, fixes, editor):
    [error] = editor.open(line)
    assert [editor.edited(fix.edit) for fix in editor.fixes(error)] == fixes


def test_a_variable_of_the_settings_need_not_be_used(tmp_path):
    with Editor(tmp_path, settings=SIZES | {"variables": {"D": 4}}) as editor:
        assert editor.open("V -1 1 NFEAT 0") == []


def test_the_outline(editor):
    def tree(symbols):
        return [(own.name, tree(own.children)) if own.children else own.name for own in symbols]

    editor.open(GATED)
    assert tree(editor.ask("documentSymbol")) == ["D", ("GATED", ["@past", "@gate"]), (".for i 4", ["@block"]), "@gate"]


def coloured(editor):
    from layerline.lsp.annotations import LEGEND

    data, line, start = editor.ask("semanticTokens/full").data, 0, 0
    for down, across, length, kind in zip(data[::5], data[1::5], data[2::5], data[3::5], strict=True):
        line, start = line + down, across + (0 if down else start)
        where = types.Range(types.Position(line, start), types.Position(line, start + length))
        yield f"{editor.words(where)}:{LEGEND.token_types[kind]}"


def test_semantic_tokens(editor):
    editor.open(".def B n\n@a ACT gelu # é\n.end\nB n=2*NFEAT")
    expected = ".def:keyword B:function n:parameter @a:decorator ACT:class gelu:enumMember # é:comment .end:keyword"
    assert " ".join(coloured(editor)) == f"{expected} B:function n:parameter 2:number NFEAT:variable"


def test_formatting(editor):
    editor.open(".for i 2\r\nR   # 語\r\n.end")
    options = types.FormattingOptions(4, True)
    assert editor.edited(editor.ask("formatting", options=options)) == ".for i 2\r\n  R  # 語\r\n.end\r\n"
    editor.change(".for i 2\nR")
    assert not editor.ask("formatting", options=options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_columns_after_other_scripts(encoding, tmp_path):
    with Editor(tmp_path, settings=SIZES, encoding=encoding) as editor:
        text = "\ufeff.let D 4 # \u2028\x0c😀\r\n.def B word n\n  DO n\n.end\rC 語😀é\u3000D 3 stride=x1\n"
        assert [editor.words(own.range) for own in editor.open(text)] == ["語😀é", "x1"]
        assert editor.words(editor.ask("hover", "\u3000|D").range) == "D"
        assert editor.edited(editor.ask("rename", "\u3000D|", new_name="WIDTH")) == re.sub(r"\bD\b", "WIDTH", text)
        assert "# \u2028\x0c😀:comment" in list(coloured(editor))


def test_unknown_sizes_are_said_once_and_the_rest_is_checked(bare):
    error, note = bare.open(MISTAKE + "RO 2 0 3 1\nL 16 NLABEL\nL 29 3\n")
    assert (error.range.start.line, bare.words(note.range), note.severity) == (3, "NFEAT", 3)
    assert note.message.startswith("NFEAT and NLABEL are unknown")
    assert bare.change("V -1 1 NFEAT 0\nC 80 4 1 1\nC 4 NLABEL 1 1")[1:] == []
    hints = re.findall(r"<(\(.*?)>", bare.with_hints())
    assert hints == ["(T, 1, NFEAT, B)", "(T, 1, 4, B)  324 parameters", "(T, 1, NLABEL, B)"]


def test_sizes_come_from_the_model_then_the_text_then_the_settings(tmp_path):
    with Editor(tmp_path) as editor:
        assert len(editor.open("V -1 1 NFEAT 0")) == 1
        assert editor.configure(nfeat=5) == [] and "(T, 1, 5, B)" in editor.with_hints()
        assert editor.change(".let NFEAT 9\nV -1 1 NFEAT 0") == [] and "(T, 1, 9, B)" in editor.with_hints()
        shutil.copytree(DATA / "format_2" / "model", tmp_path / "model")
        assert editor.open(editor.text, "model/network.arch") == [] and "(T, 1, 6, B)" in editor.with_hints()
        assert editor.open((tmp_path / "model" / "decoder.arch").read_text(), "model/decoder.arch") == []
        for damaged in "{", "[]", json.dumps({"variables": 3}), json.dumps({"dialect": "none"}):
            (tmp_path / "model.json").write_text(damaged)
            [warning] = editor.open("V -1 1 NFEAT 0")
            assert "is not used" in warning.message and "(T, 1, 5, B)" in editor.with_hints()
        editor.configure(nfeat="many")
        assert "NFEAT must be a whole number" in editor.client.messages[-1].message


def test_settings_are_asked_for(tmp_path):
    with Editor(tmp_path) as editor:
        editor.open("V -1 1 NFEAT 0")
        editor.client.set_configuration({"nfeat": 3}, section="layerline")
        assert editor.notify(types.WORKSPACE_DID_CHANGE_CONFIGURATION, types.DidChangeConfigurationParams(None)) == []


@pytest.mark.slow
def test_a_strangers_keyword_beside_plugins_that_print_and_fail(tmp_path):
    source = '''
import os, sys
from typing import Annotated
import attrs
from layerline import Pointwise, hookimpl

print("loading")
os.write(1, b"Content-Length: 3\\r\\n\\r\\n")

@attrs.frozen
class Gain(Pointwise):
    """Multiply by a learned scalar."""
    token = "GAIN"
    initial: Annotated[float, "where it starts"] = 1.0
    def build(self): ...
    def parameter_count(self):
        print("counting", flush=True)
        os.system("echo from a child")
        assert sys.stdin.read() == ""
        return {2: lambda: 1 / 0, 3: sys.exit}.get(self.initial, lambda: 1)()

@hookimpl
def layerline_layers():
    print("listing", flush=True)
    return [Gain]
'''
    environment = Environment(tmp_path / "venv")
    broken = write_plugin(tmp_path, "broken", __init__="print('oops', flush=True)\nraise SystemExit(1)")
    environment.install(write_plugin(tmp_path, "gain", __init__=source), broken)
    assert environment.core("fmt", "-", input=" GAIN").stdout == "GAIN\n"
    with Editor(tmp_path, environment.python, SIZES) as editor:
        assert "ZeroDivisionError" in editor.open("GAIN 2")[0].message
        assert "SystemExit" in editor.change("GAIN 3")[0].message
        [unknown] = editor.change("GAIM 1")
        assert "broken" in unknown.message and editor.edited(editor.fixes(unknown)[0].edit) == "GAIN 1"
        assert editor.change("GAIN 0.5") == []
        assert editor.with_hints() == "GAIN <initial:>0.5<(T, 8, 1, B)  1 parameter>"
        assert "where it starts" in editor.ask("hover", "|GAIN").contents.value
        assert "GAIN" in editor.completions("G|") and "initial=" in editor.completions("GAIN |")


@pytest.mark.skipif(not shutil.which("nvim"), reason="needs Neovim")
@pytest.mark.slow
def test_neovim_as_the_manual_sets_it_up(tmp_path, monkeypatch):
    [lines] = re.findall(r"```lua\n(.*?)```", (ROOT / "docs" / "editors.md").read_text("utf-8"), re.DOTALL)
    (tmp_path / "init.lua").write_text(lines)
    (tmp_path / "network.arch").write_text(MISTAKE)
    (tmp_path / "use.lua").write_text("""
        assert(vim.wait(60000, function() return #vim.diagnostic.get(0) > 0 end))
        local fault = vim.diagnostic.get(0)[1]
        io.stdout:write(fault.message)
        vim.api.nvim_win_set_cursor(0, { fault.lnum + 1, 0 })
        vim.ui.select = function(items, _, choose) choose(items[1], 1) end
        vim.lsp.buf.code_action()
        assert(vim.wait(60000, function() return #vim.diagnostic.get(0) == 0 end))
        vim.cmd("write")
    """)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), ":")
    for kind in "CONFIG", "DATA", "STATE", "CACHE":
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path))
    command = ["nvim", "--headless", "-u", "init.lua", "network.arch", "+luafile use.lua", "+quit!"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert "C expects 16 channels" in result.stdout, result.stderr
    assert (tmp_path / "network.arch").read_text() == MISTAKE.replace("C 16", "C 8")
