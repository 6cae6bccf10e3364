"""`core draw`."""

import re
import subprocess
import sys
from typing import Annotated
from xml.etree import ElementTree

import attrs
import pytest

import layerline
from layerline.drawing.svg import svg_of
from support import ROOT, SHARED, core_here, index, needs_shared, options_of

SVG = "{http://www.w3.org/2000/svg}"
TIMES = "\N{MULTIPLICATION SIGN}"


def drawn(text, **options):
    return ElementTree.fromstring(svg_of(layerline.check(layerline.parse(text, input="8,T,B,1", **options))))


def texts(svg):
    return [element.text for element in svg.iter(f"{SVG}text")]


def of_class(svg, name):
    return [element for element in svg.iter() if name in element.get("class", "").split()]


def counts(svg):
    return [element.text for element in of_class(svg, "times")]


def drawn_parameters(svg):
    """The sum of the last column, with each figure counted as often as the frames around it say."""
    frames = [
        (int(frame.get("y")), int(frame.get("y")) + int(frame.get("height")), int(times[1:].replace(",", "")))
        for frame, times in zip(of_class(svg, "frame"), counts(svg), strict=True)
    ]
    total = 0
    for figure in svg.findall(f"{SVG}text[@class='right']"):
        value = int(figure.text.replace(",", ""))
        for top, bottom, times in frames:
            value *= times if top < int(figure.get("y")) < bottom else 1
        total += value
    return total


def test_each_line_has_its_shape_and_parameters():
    assert texts(drawn("L 8 16  # wider\nR"))[-7:] == ["1", "L 8 16", "(16, T, B, 1)", "144", "2", "R", "(16, T, B, 1)"]


def test_skips_scales_and_projections():
    svg = drawn("RES 3 2\nL 8 4\nT\nL 4 4\nSKIP 1 4 0.5\nSKIPL 0 3 1\nL 8 4 0")
    assert len(of_class(svg, "join")) == 2
    assert "scale 0.5" in texts(svg)
    lefts = [int(box.get("x")) for box in of_class(svg, "weighted")]
    assert lefts[0] == lefts[2] < lefts[1]
    lanes = re.findall(r"H(\d+)q", " ".join(path.get("d") for path in of_class(svg, "skip")))
    assert len(set(lanes)) == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("RES 1 1 1000\nL 8 8\nSKIP 0 2", ["1,000"]),
        ("L 8 8\nR\n" * 4 + "L 8 2", ["4"]),
        ("RES 1 1 2\nL 8 8\nSKIP 0 2\n" * 3, ["6"]),
        ("RES 2 1 2\nRES 1 1 3\nL 8 8\nSKIP 0 2\nR\nSKIP 0 3", ["3", "2"]),
        ("RES 3 1\nL 8 8\nL 8 8\nL 8 8\nSKIP 0 4", ["3"]),
        ("RES 3 1\nL 8 8\nL 8 8\nL 8 8\nSKIP 1 4", ["2"]),
        ("RES 4 1\nL 8 8\nT\nL 8 8\nT\nSKIP 1 5", []),
        ("GLU 0\nGLU 0", []),
    ],
)
def test_repeats_are_folded_unless_that_would_hide_something(text, expected):
    svg = drawn(text)
    assert counts(svg) == [TIMES + count for count in expected]
    assert drawn_parameters(svg) == layerline.check(layerline.parse(text, input="8,T,B,1")).params


def test_a_loop_is_folded_and_its_block_is_drawn_once():
    text = ".def X d\n@a L d d\nFROM @in\nT\nMUL @a\n.end\n.for i 5\n@x X 8\n.end\n.output @x[4]\nADD @in"
    svg = drawn(text)
    assert counts(svg) == [TIMES + "5", ".for i 5"]
    assert [own for own in texts(svg) if "L " in own] == ["@a L d d", "MUL @a"]
    assert {"X d=8", "output @x[4]"} <= set(texts(svg))


def test_a_plugins_block_shows_its_skip():
    @attrs.frozen
    class Around(layerline.Block):
        """Add the input to the next line's output."""

        token = "AROUND"
        count: int
        lines: Annotated[tuple[layerline.Layer, ...], layerline.Lines("count")] = ()

        def wire(self, x):
            return 2 * (x + x.through(self.lines[0]))

    plugins = layerline.Plugins()
    plugins.register(Around)
    svg = drawn("AROUND 1\nL 8 8", plugins=plugins)
    assert {"L 8 8", "scale 2"} <= set(texts(svg)) and len(of_class(svg, "join")) == 1


def test_markup_in_a_file_name_stays_text(tmp_path):
    arch = tmp_path / "<script>&é\x1b.arch"
    arch.write_text("R\n")
    core_here("draw", arch, "--nfeat", 8, "-o", tmp_path / "out.svg")
    svg = ElementTree.parse(tmp_path / "out.svg").getroot()
    assert texts(svg)[0] == "<script>&é\\x1b.arch"
    assert not list(svg.iter(f"{SVG}script"))


def test_nothing_is_written_for_a_faulty_network_or_over_a_file(tmp_path):
    arch, out = tmp_path / "net.arch", tmp_path / "out.svg"
    arch.write_text("L 8 8\n")
    assert "net.arch:1:3: error" in core_here("draw", arch, "--nfeat", 8, "-o", out, status=1).stderr
    assert not out.exists()
    out.write_text("mine")
    assert "--overwrite" in core_here("draw", arch, "--input", "8,T,B", "-o", out, status=1).stderr
    assert out.read_text() == "mine"
    assert "must end in .svg" in core_here("draw", arch, "--input", "8,T,B", "-o", "out.png", status=2).stderr


def test_the_readmes_drawing_is_current_and_needs_no_torch(tmp_path):
    code = "import sys; sys.modules['torch'] = None; from layerline.cli.main import main; main()"
    arguments = ["draw", "docs/examples/residual.arch", "--nfeat=80", "--nlabel=29", "-o", tmp_path / "new.svg"]
    subprocess.run([sys.executable, "-c", code, *arguments], cwd=ROOT, check=True)
    assert (tmp_path / "new.svg").read_bytes() == (ROOT / "docs" / "images" / "network.svg").read_bytes()


@needs_shared
@pytest.mark.parametrize(("name", "entry"), index(SHARED / "published").items())
def test_published_networks_lose_nothing_by_folding(name, entry):
    report = layerline.check(SHARED / "published" / f"{name}.arch", **options_of(entry))
    svg = ElementTree.fromstring(svg_of(report))
    assert drawn_parameters(svg) == entry["params"]
    assert int(svg.get("width")) < 800
    if name == "sota-am_resnet_ctc":
        assert len(svg.findall(f"{SVG}text[@class='quiet right']")) < len(report.architecture.text.splitlines()) / 2
