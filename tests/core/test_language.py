import pytest

import layerline
from support import CASES, DATA, options_of

CLEAN = "V -1 1 NFEAT 0\nWN 3 C NFEAT 16 3 1 -1\nRES 1 1\nDO 0.2\nSKIP 0 2 0.5\nRO 2 0 3 1\nL 16 NLABEL\n"


def errors(text, **options):
    with pytest.raises(layerline.ArchitectureError) as caught:
        layerline.build(layerline.parse(text, nfeat=8, nlabel=7, **options))
    return caught.value.diagnostics


@pytest.mark.parametrize("name", CASES)
def test_an_architecture_prints_back(name):
    architecture = layerline.read(DATA / "cases" / f"{name}.arch", **options_of(CASES[name]))
    assert layerline.parse(str(architecture), dialect=architecture.dialect) == architecture


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.lower(),
        CLEAN.rstrip(),
        "# Réseau\n\n" + CLEAN.replace("\n", "  # why\n \n  "),
    ],
    ids=["crlf", "cr", "bom", "tabs", "non-breaking", "lower case", "no last newline", "comments"],
)
def test_a_file_as_people_save_it(tmp_path, text):
    path = tmp_path / "mon réseau.arch"
    path.write_bytes(text.encode())
    assert layerline.read(path, nfeat=8, nlabel=7) == layerline.parse(CLEAN, nfeat=8, nlabel=7)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
def test_another_encoding_is_named_as_the_cause(tmp_path, encoding):
    (tmp_path / "a.arch").write_text("R # é\n", encoding=encoding)
    with pytest.raises(layerline.Error, match=r"a\.arch:1: .*UTF-8"):
        layerline.read(tmp_path / "a.arch")


@pytest.mark.parametrize(
    ("short", "full"),
    [
        ("C 8 8 5 1 groups=4", "C 8 8 5 1 0 1 1 4"),
        ("C in=8 out=8 stride=1 Kernel = 5", "C 8 8 5 1"),
        ("V -1 8", "V -1 8 1 1"),
        ("RO 1 0", "RO 1 0 2 3"),
        ("LN 3", "LN 0 1 2"),
        ("RES 1 0\nR", "RES 1 0 1\nR"),
        ("DO DROP", "DO .25"),
    ],
)
def test_short_forms(short, full):
    assert layerline.parse(short, variables={"drop": 0.25}) == layerline.parse(full)


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("C 8 8 3 1 group=2", 1, "write C 8 8 3 1 groups=2"),
        ("C 8 8 3 1 kernel=3", 1, "kernel is given twice"),
        ("C 8 8 kernel=3 1", 1, "cannot follow a named one"),
        ("C 8 8 3 1 groups=3", 1, "3 does not divide"),
        ("C 8, 8, 3, 1", 1, "only spaces between"),
        ("DO nan", 1, "nan is not defined"),
        ("L 1_0 4", 1, "not a number"),
        ("PD 0 1 2 3", 1, "come in pairs"),
        ("BN 8 0 2", 1, "adjacent"),
        ("WN 0 C 8 8 3 1", 1, "write WN 3 C 8 8 3 1"),
        ("WN 3", 1, "the layer to wrap"),
        ("TDS 1 4 8", 1, "even kernel"),
        ("CFR 8 8 2 0 4 0", 1, "must be odd"),
        ("ACT rellu", 1, "closest"),
        ("ACT relu 1", 1, "takes none"),
        ("RES 2 1\nR\nR\nSKIP 1 2", 4, "at least one layer"),
        ("RES 2 2\nR\nR\nSKIP 0 3 0.5\nSKIP 1 3 0.5", 5, "already has a scale"),
        ("RES 2 1\nR\nR\nR", 1, "hold 3 layers and 0 skips"),
        ("My network\nR", 1, "no installed plugin has My"),
        ("# nothing\n", 1, "no layers"),
    ],
)
def test_bad_lines(text, line, says):
    first = errors(text)[0]
    assert first.line == line
    assert says in str(first)


@pytest.mark.parametrize(
    "text",
    [
        "RES 1 0 999999999\nR",
        "RES 1 0 50000\nRES 1 0 50000\nR",
        "RES 1 0\n" * 500 + "R",
        "WN 3 " * 500 + "R",
        "R\n" * 100_001,
        "RO 1 0\nL 8 1000000\nL 1000000 1000000",
        "PD 0" + " 1" * 10_000,
    ],
    ids=["repeats", "nested repeats", "nesting", "wrapping", "lines", "parameters", "long line"],
)
def test_limits(text):
    assert any(word in errors(text)[0].message for word in ("limit", "at most"))


def test_a_block_inside_a_block_counts_as_one_layer():
    text = "RO 1 0\nRES 2 1 2\nRES 1 1\nL 8 8\nSKIP 0 2\nT\nSKIP 0 3\nL 8 3"
    report = layerline.check(layerline.parse(text, nfeat=8))
    assert [(step.line, step.params) for step in report.layers] == [(1, 0), (2, 144), (8, 27)]


def test_an_unknown_dialect_lists_the_known():
    with pytest.raises(layerline.Error, match="cpc, flashlight and rasr"):
        layerline.parse("R", dialect="vox")
