"""A help line never offers a text that means something else, and a variable that has no effect is reported."""

import json

import pytest

from support import core_here


@pytest.fixture
def check(tmp_path):
    def diagnostics(text, *options, status=1):
        (tmp_path / "a.arch").write_text(text.replace(";", "\n"), encoding="utf-8")
        result = core_here("check", tmp_path / "a.arch", "--input=12,T,B,1", "--json", *options, status=status)
        return json.loads(result.stdout)["diagnostics"]

    return diagnostics


@pytest.mark.parametrize(
    "text",
    [
        "MHA 12 6 key_heads=3",
        "MHA 12 key_heads=3",
        "MHA 12 6 head=3",
        "ROPE 12 24 2 0 rope=100000",
        "TR 12 24 2 0 0 layers=2",
        "TR 12 24 2 0 dropout2=0.1",
        "RO 1 3 0 2;C 12 12 3 stridey=2",
        ".def X size_a=1;T;.end;X size_b=2",
        "SLICE 1 0 5",
        "SLICE 2 0 1",
        "SLICE 3 0 5",
        "MEAN",
        "L 12 3,5",
        "L 12 4 tie=1",
        "@enc1 T;ADD @enc2",
        "@encoder T;ADD @decoder",
        "@left_a T;ADD @left_b",
        ".let D 4;ADD D",
        ".def BLOCK1;T;.end;BLOCK2",
        ".for i 2;.for j 2;@h T;.end;.end;ADD @h[0]",
        ".if 1;T;.elif 0;R;.end",
        ".include other.arch;T",
        ".let PADS 1 -1;T",
        ".let K 4;CFR 12 24 2 0 K 0",
        "RO 3 1 2 0;UP 2;L 12 4",
    ],
)
def test_no_line_is_offered_that_means_something_else(text, check):
    diagnostics = check(text)
    assert diagnostics and [(each["fix"], each["help"]) for each in diagnostics] == [(None, None)] * len(diagnostics)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("MHA 12 head=3", "write MHA 12 heads=3"),
        ("MHA 12 3 casual=1", "write MHA 12 3 causal=1"),
        ("TR 12 24 2 0 0 prenorm=1", "write TR 12 24 2 0 0 pre_norm=1"),
        ("@first T;ADD @frist", "write ADD @first"),
        (".if 1;T;.endif", "write .end"),
        ("GLU 1", "write GLU 0"),
        ("L 12 1,024", "write L 12 1024"),
        ("ROPE 12 24 2 0 base=10,000", "write 10000 or 10.000, as you mean it"),
        ("ROPE 12 24 2 0 base=1,000,000", "write ROPE 12 24 2 0 base=1000000"),
        ("DO 20", "if that is 20%, write 0.2"),
        ("L 12 9/2*3", "divide with // to round down"),
    ],
)
def test_what_can_only_be_a_slip_gets_its_line(text, advice, check):
    assert [each["help"] for each in check(text)] == [advice]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (".let D 4;.if 1;.let D 8;.end;L 12 D", 3),
        (".let D 4;.if 1;T;.else;.let d 8;.end;L 12 D", 5),
        (".let D 12;.for i 3;L _ D;.let D D*2;.end", 4),
        (".if 1;.let D 4;.let D 8;L 12 D;.end", 2),
        (".if 1;.let i 4;.for i 2;L _ i+1;.end;.end", 2),
        (".def X;.let D 4;T;.end;X", 2),
    ],
)
def test_a_let_that_nothing_reads_fails_a_strict_check(text, line, check):
    [error] = check(text, "--strict")
    assert error["line"] == line and "nothing reads this" in error["cause"]


@pytest.mark.parametrize(
    "text",
    [
        ".if 0;.let D 4;L 12 D;.end;T",
        ".for i 2;.let D 4;.if i>5;L _ 2*d;.end;T;.end",
        ".if 1;.let KIND gelu;.def X a=KIND;ACT a;.end;.end;X",
        ".for i 2;@h T;.let BACK i-1;.if i;ADD @h[BACK];.end;.end",
    ],
)
def test_a_let_that_some_line_reads_passes(text, check):
    assert check(text, "--strict", status=0) == []


def test_setting_a_variable_that_the_file_lacks_fails_a_strict_check(check):
    text = ".let LAYERS 2;.for i LAYERS;.let D 4;L _ D;.if 0;DO P;.end;.end"
    [error] = check(text, "--strict", "--set=layres=3", "--set=D=8")
    assert "LAYRES and D are set" in error["cause"] and "LAYERS" in error["notes"][0]
    used = "--set=layers=3", "--set=P=0.1", "--set=W=12", "--input=W,T,B,1", "--nfeat=3", "--nlabel=4"
    assert check(text, "--strict", *used, status=0) == []
