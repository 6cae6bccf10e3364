"""Variables, expressions, blocks, loops and conditions: what they come to, how they print, and their errors."""

import subprocess
import sys
import textwrap

import pytest
from hypothesis import given, strategies as st

import layerline
from support import core_here

INPUT = "8,T,B,1"
NESTED = """\
.def INNER d
  LN 0 size=d
  L d 2*d
  L _ d
  ADD @in
.end
.def MIDDLE d
  INNER d
.end
.def OUTER w
  .for i 4
    MIDDLE w
  .end
.end
OUTER 16
L 8 4
"""


def checked(text, **options):
    return layerline.check_text(text, name="n.arch", **{"input": INPUT, **options})


def widths(text, **options):
    report = checked(text, **options)
    assert report.diagnostics == ()
    return [leaf.shape[0] for step in report.layers for leaf in step.leaves()]


def expressions():
    def combined(inner):
        signs = st.sampled_from(["+", "-", "*", "/", "//", "%", "<", "<=", "==", "!=", ">", ">="])
        return st.one_of(
            st.builds("{}{}{}".format, inner, signs, inner),
            st.builds("( {} )".format, inner),
            st.builds("-{}".format, inner),
            st.builds("({})**{}".format, inner, st.sampled_from(["2", "-1", "2**1"])),
            st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), inner, inner),
        )

    return st.recursive(st.sampled_from(["2", "7", "0.5", "x", "1e1"]), combined, max_leaves=6)


@given(expressions())
def test_expressions_mean_what_they_do_in_python(text):
    report = checked(f".let X 3\nSCALE {text}")
    try:
        expected = eval(text, {"x": 3})
    except ZeroDivisionError:
        assert "divides by zero" in report.errors[0].message
    else:
        assert report.architecture.layers[0].factor == expected


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (".let D 4\nL _ D\n.let D D*2\nL _ d", {}, [4, 8]),
        (".let D 4\nL _ D\n.let D D*2\nL _ d", {"variables": {"d": 5}}, [5, 10]),
        (".let NLABEL 4\nL _ NLABEL", {"nlabel": 9}, [9]),
        (".let D 4\n.for i 2\n.let D 6+i\nL _ D\n.end\nL _ D", {"variables": {"D": 3}}, [6, 7, 3]),
        (".let D 4\n.def X\nL _ D\n.end\n.for D 1\nX\n.end", {}, [4]),
        (".def X a b=a*2\nL _ a\nL _ b\n.end\nX 3\nx b=1 A=5", {}, [3, 6, 5, 1]),
        (".for i 2\n.for j i+1\nL _ 10*i+j+1\n.end\n.end\n.for k 0\nL 1 1\n.end", {}, [1, 11, 12]),
        (".for i 3\n.IF i==1\nL _ 5\n.Else\nL _ 6\n.END\n.end", {}, [6, 5, 6]),
        (".def L d\nstandard:L _ 2*d\n.end\nL 3", {}, [6]),
        (".def X act=relu\nACT act\n.end\nX tanh\nX", {}, [8, 8]),
        (".def X\nT\nR\n.end\nRES 1 1 2\nX\nSKIP 0 2\nWN 0 L _ 12/4", {}, [8] * 6 + [3]),
        ("L 8 (2 * (1 + 2))\nL out=max(1, 2) in=_", {}, [6, 2]),
        (".let W 3\n.input 2*W,T,B,1\nL _ 6\nADD @in", {"input": None}, [6, 6]),
        (".input (5, T, B, 1)\nT", {}, [8]),
    ],
)
def test_what_the_directives_come_to(text, options, expected):
    assert widths(text, **options) == expected
    architecture = checked(text, **options).architecture
    printed = str(architecture)
    assert layerline.parse(printed) == architecture and str(layerline.parse(printed)) == printed


def test_a_file_as_people_save_it():
    clean = NESTED.replace("OUTER 16", "OUTER 8")
    messy = "\ufeff" + clean.upper().replace("  ", "\t").replace("\n", "  # a remark\r\n\r\n")
    assert layerline.parse(messy) == layerline.parse(clean)


def test_printing_keeps_blocks_and_loops():
    assert str(layerline.parse(NESTED)) == NESTED
    assert layerline.parse("@a T\n@b T") != layerline.parse("@a T\n@c T")


@pytest.mark.parametrize(
    ("line", "input", "params"),
    [
        ("C _ 6 3 1 groups=3", "T,1,9,B", 60),
        ("BN _ 1 2", "T,3,5,B", 30),
        ("GN 7 _", "T,1,14,B", 28),
        ("TDS _ 3 1", "T,1,4,B", layerline.check(layerline.parse("TDS 4 3 1", input="T,1,4,B")).params),
        ("MHA _ 11", "22,T,B,1", 2024),
        ("GRU _ 2", "5,B,T,1", 54),
    ],
)
def test_the_input_decides_a_size(line, input, params):
    model = layerline.build(layerline.parse(line, input=input))
    assert sum(own.numel() for own in model.parameters()) == params


@pytest.mark.parametrize(
    ("text", "line", "cause", "advice"),
    [
        (".def X d\n  L d d\n\n.def Y\n  T\n.end\nX 8", 1, "this .def is never closed", "put .end before line 4"),
        (".def X d\n  .for i 2\n    L d d\n.end\nX 8", 2, "this .for is never closed", "put .end before line 4"),
        ("@att L 8 8\nADD @atn", 2, "no line is named @atn", "write ADD @att"),
        (".for i 3\n@h L 8 8\n.end\nADD @h", 4, "so it needs an index", "write ADD @h[2]"),
        ("L 8 8/3", 1, "must be a whole number, and 8/3 is 2.66667", "write L 8 8//3"),
        (".for i 2 * 3\nT\n.end", 1, "spaces only inside brackets", "write .for i (2 * 3)"),
        (".for i 2\nT\n.endfor", 3, "there is no directive .endfor", "write .end"),
        (".def FFN\nT\n.end\nFNN", 4, "no block of this file", "write FFN"),
        (".def T\nT\n.end\nT", 2, "cannot use itself", "write standard:T"),
        ("@a: T", 1, "is not a name", "write @a T"),
        ("@a L 8 8\nL 8 8 tie=a", 2, "tie takes the @name of a line", "write L 8 8 tie=@a"),
        (".def X d\nL d 2*d\nL d d\n.end\n.for i 99\nX 8\n.end", 3, "L expects 8 features", "write L _ d"),
        (NESTED, 2, "LN expects 16 features on axis 0, but gets 8", "write OUTER 8 on line 15"),
        (
            "@s RO 1 3 0 2\nC 8 8 3 2 1\nUP 2\nCAT 2 @s  # skip",
            4,
            "T frames with 2*((T+1)//2)",
            "write CAT 2 @s crop=1",
        ),
        ("RO 1 3 0 2\nL _ 4", 2, "axis 0 is time here", "put RO 2 0 3 1 before this line"),
    ],
)
def test_an_error_has_its_place_and_a_fix_that_works(text, line, cause, advice):
    (error,) = checked(text).diagnostics
    assert error.line == line and cause in error.message and error.help.startswith(advice)
    assert checked(error.fix.apply(text)).diagnostics == ()


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("ADD @x\n@x L 8 8", 1, "@x is used before line 2 gives it"),
        (".for i 3\nADD @h\n@h L 8 8\n.end", 2, "the round before is @h[i-1]"),
        (".for i 3\n@h L 8 8\n.end\nADD @h[3]", 4, "so far it has h[0] to h[2]"),
        (".def X\n@a T\n.end\nX\nADD @a", 5, "no line is named @a"),
        ("@a T\nADD @a.b", 2, "is not the use of a block"),
        ("@a T\n@A R", 2, "already names line 1"),
        ("@in T", 1, "@in is the input"),
        ("@a_0 T\n.for i 1\n@a R\n.end", 3, "both keep their weights as a_0"),
        ("@s RO 1 3 0 2\nC 8 8 3 2 1\nADD @s", 3, "2 times the frames"),
        ("L 8 4\nADD @in", 2, "ADD adds 8 features to 4"),
        ("@a L 8 4\nRES 1 1\nL 4 1\nSKIP 0 2", 4, "adds 4 features to 1"),
        ("RES 1 0 2\n@a L 8 8", 2, "a named line must run once"),
        ("RES 2 0\n.if 1\nT\n.end\nT", 2, "a directive cannot stand among"),
        (".def X\nY\n.end\n.def Y\nX\n.end\nY", 2, "Y is used before line 4"),
        (".def X d\nL d d*2\n.end\nX DD", 4, "DD is not defined"),
        (".def X\nT\n.end\n.def x\nR\n.end\nX", 4, "already defined on line 1"),
        (".for i 1\n.def X\nT\n.end\n.end\nT", 2, "cannot stand inside the .for"),
        (".if 1\n.let D 4\n.end\nL 8 D", 4, "lasts only to the end of its block"),
        (".for i 1.5\nT\n.end", 1, "a whole number"),
        ("T\n.end", 2, "no .def, .for or .if to close"),
        ("L 8 _", 1, "the input does not decide out"),
        ("RO 1 3 0 _", 1, "the input does not decide a3"),
        ("L _*2 8", 1, "not part of an expression"),
        ("L 8 2^3", 1, "a power is written **"),
        ("L 8 __import__('os')", 1, "there is no function __import__"),
        ("SCALE (-8)**0.5", 1, "has no power"),
        ("@a L 8 8\nL 8 4 tie=@a", 2, "its weight is (4, 8)"),
        ("@a T\nL 8 8 tie=@a", 2, "@a has no weights"),
        ("@a LN 0\nL 8 8 tie=@a", 2, "is another layer"),
        (".input 8,S,B,1\nT", 1, "S is not defined"),
    ],
)
def test_other_errors_come_once_with_their_cause(text, line, words):
    (error,) = checked(text).diagnostics
    assert error.line == line and words in str(error)


def test_an_error_in_a_block_names_each_use_that_led_there():
    assert checked(NESTED).errors[0].notes[1:] == (
        "in INNER with d=16, used at n.arch:8:3",
        "in MIDDLE with d=16, used at n.arch:12:5",
        "in the round i=0 of the loop at n.arch:11:3",
        "in OUTER with w=16, used at n.arch:15:1",
    )


def test_a_line_that_reaches_no_output_is_warned_of_once():
    text = ".def X\nL 8 8\nT\n.end\n.for i 3\n@a X\nFROM @in\n.end\nR\n"
    assert [(own.severity, own.line) for own in checked(text).diagnostics] == [("warning", 6)]
    assert checked(text + ".output @a[0]\nADD @a[1] @a[2]").diagnostics == ()


def test_the_table_folds_rounds_that_are_alike(tmp_path):
    (path := tmp_path / "n.arch").write_text(".def X d\nL _ d\n.end\n.for i 5\n  @x X 8+(i==4)\n.end\n")
    printed = core_here("check", path, "--input", INPUT).stdout
    assert printed == f"{layerline.check(path, input=INPUT)}\n"
    assert printed.startswith(
        textwrap.dedent("""\
        line  layer                           output        parameters
              input                           (8, T, B, 1)
           4  .for i 5  (i=0 to 3, 4 rounds)
           5    @x X 8+(i==4)                 (8, T, B, 1)         288
           4  .for i 5  (i=4)
           5    @x X 8+(i==4)                 (9, T, B, 1)          81
        """)
    )
    expanded = core_here("check", path, "--input", INPUT, "--expand").stdout
    assert expanded.count("L _ d") == 5 and "@x[4] X 8+(i==4)  (d=9)" in expanded


def doubling(argument):
    blocks = [f".def B{n + 1} n\nB{n} {argument}\nB{n} {argument}+1\n.end\n" for n in range(30)]
    return ".def B0 n\nT\n.end\n" + "".join(blocks) + "B30 0"


BOMBS = {
    "power": "L 8 9**9**9",
    "loop": ".for i 1000000000\nT\n.end",
    "loops": ".for i 1000\n.for j 1000\n.for k 1000\nT\n.end\n.end\n.end",
    "empty loops": ".for i 99999\n.for j 99999\n.end\n.end\nT",
    "conditions": ".for i 99999\n.for j 99999\n.if i<0\nT\n.end\n.end\n.end\nT",
    "faulty rounds": ".for i 99999\n.for j 99999\n.let x 1/0\n.end\n.end\nT",
    "doubling": doubling("0"),
    "doubling with arguments": doubling("2*n"),
    "empty blocks": doubling("0").replace("T\n", ""),
    "squaring": ".let x 9\n" + ".let x x*x\n" * 60 + "L 8 x",
    "long lines": ".for i 90000\nSCALE " + "+".join(["1.0000000000000000000000000000"] * 90) + "\n.end",
    "long conditions": ".for i 40000\n.if " + "+".join("i" * 99) + "\n.end\n.end\nT",
    "brackets": "SCALE " + "(" * 4000 + "1" + ")" * 4000,
    "nesting": ".if 1\n" * 5000 + "T\n" + ".end\n" * 5000,
    "repeats": ".for i 999\nRES 1 0 1000\nT\n.end",
}


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused_under_caps_on_memory_and_work(name, tmp_path):
    (tmp_path / "bomb.arch").write_text(BOMBS[name])
    caps = "import resource as r; r.setrlimit(r.RLIMIT_AS, (2**28, 2**28)); r.setrlimit(r.RLIMIT_CPU, (10, 10))"
    code = f"{caps}; from layerline.cli.main import main; main()"
    result = subprocess.run(
        [sys.executable, "-c", code, "check", "bomb.arch", "--nfeat=8"], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 1 and result.stderr.startswith("bomb.arch:") and "limit" in result.stderr
