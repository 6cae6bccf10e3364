"""A laid-out network as SVG. It has a background of its own, so it reads the same on a light and a dark page."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..analysis.report import Report
from ..contract.joins import Add, Multiply
from ..text import counted, printable, shortened
from .items import Box, Junction
from .layout import BOX_HEIGHT, GAP, JOIN_HEIGHT, Layout, Placed
from .sections import MAIN_INPUT, items_of

_MARGIN = 16
_INDENT = 20
_LANE = 12
_FRAME_STEP = 6
_TOP = 112
_STYLE = """
    text { font: 12px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; fill: #1f2328 }
    .title { font-weight: bold } .quiet { fill: #59636e } .right { text-anchor: end }
    .page, .rule { fill: #fff; stroke: #d1d9e0 } .frame { fill: #8250df; fill-opacity: .06; stroke: #8250df }
    .times { fill: #6639ba; font-weight: bold } .path { fill: none; stroke: #59636e }
    .skip { fill: none; stroke: #bc4c00; stroke-width: 1.5 } .join { fill: #fff; stroke: #bc4c00; stroke-width: 1.5 }
    .head { fill: #bc4c00 } .plain { fill: #f6f8fa; stroke: #afb8c1 }
    .reshapes { fill: #fff8c5; stroke: #bf8700 } .weighted { fill: #ddf4ff; stroke: #0969da }
    @media (prefers-color-scheme: dark) {
      text { fill: #f0f6fc } .quiet { fill: #9198a1 } .times { fill: #d2a8ff } .path { stroke: #9198a1 }
      .page, .rule { fill: #0d1117; stroke: #3d444d } .skip, .join { stroke: #f0883e } .join { fill: #0d1117 }
      .head { fill: #f0883e } .plain { fill: #151b23; stroke: #656c76 }
      .reshapes { fill: #2e2610; stroke: #bb8009 } .weighted { fill: #11284a; stroke: #4493f8 }
    }
  """


def svg_of(report: Report) -> str:
    picture = _Picture(report)
    indent(picture.root)
    return tostring(picture.root, encoding="unicode") + "\n"


class _Picture:
    """The columns are: line number, repeat count, box, lanes of skips, output shape and parameter count."""

    def __init__(self, report: Report) -> None:
        layout = self._layout = Layout(items_of(report), _TOP, {MAIN_INPUT: _TOP - 22})
        boxes = [(placed.item, placed.depth) for placed in layout.placed if isinstance(placed.item, Box)]
        title, figures = shortened(Path(report.architecture.name).name, 60), _summary(report)
        levels = max((frame.level + 1 for frame in layout.frames), default=0)
        self._lines = _MARGIN + _text_width("line", *(str(box.line) for box, _ in boxes))
        self._left = self._lines + 10 + _FRAME_STEP * levels
        self._right = self._left + max(
            160, *(_text_width(_label(box)) + 16 + _INDENT * (depth + (box.remark == "loop")) for box, depth in boxes)
        )
        self._counts = self._right + _LANE * (max(layout.lanes.values(), default=-1) + 1) + 4
        self._count_width = _text_width(*(_repeat_label(frame.times) for frame in layout.frames)) + 10
        self._shapes = self._counts + self._count_width * levels + 10
        shapes = _text_width("output", str(report.input), *(placed.item.shape for placed in layout.placed))
        params = _text_width("parameters", f"{report.params:,}")
        self._end = max(self._shapes + shapes + 16 + params, _MARGIN + _text_width(title, figures))

        width, height = self._end + _MARGIN, layout.bottom + _MARGIN - GAP
        self.root = Element("svg", xmlns="http://www.w3.org/2000/svg", role="img")
        self.root.attrib |= {"width": str(width), "height": str(height), "viewBox": f"0 0 {width} {height}"}
        SubElement(self.root, "title").text = printable(f"{title}: {figures}")
        SubElement(self.root, "style").text = _STYLE
        self._add("rect", "page", x=0.5, y=0.5, width=width - 1, height=height - 1, rx=8)
        self._text(title, _MARGIN, 22, "title")
        self._text(figures, _MARGIN, 40, "quiet")
        if layout.links:
            self._port(_TOP - 22)
        self._heading(str(report.input))
        self._frames()
        self._connections()
        for placed in layout.placed:
            if isinstance(placed.item, Box):
                self._box(placed.item, placed)
            else:
                self._join(placed.item, placed)

    def _heading(self, input: str) -> None:
        self._text("line", self._lines, _TOP - 44, "quiet right")
        self._text("layer", self._left + 8, _TOP - 44, "quiet")
        self._text("output", self._shapes, _TOP - 44, "quiet")
        self._text("parameters", self._end, _TOP - 44, "quiet right")
        self._text("input", self._left + 8, _TOP - 22)
        self._text(input, self._shapes, _TOP - 22)

    def _frames(self) -> None:
        for frame in self._layout.frames:
            left = self._left - _FRAME_STEP * (frame.level + 1)
            right = self._counts + self._count_width * (frame.level + 1)
            self._add("rect", "frame", x=left, y=frame.top, width=right - left, height=frame.bottom - frame.top, rx=6)
            self._text(_repeat_label(frame.times), right - 5, frame.top + 16, "times right")

    def _connections(self) -> None:
        layout = self._layout
        self._main_path()
        for link in layout.links:
            lane = self._right + _LANE * (layout.lanes[link] + 1)
            ends = "".join(f"M{self._right} {y}H{lane}" for y in (link.source, *link.targets))
            self._add("path", "skip", d=f"M{lane} {link.top}V{link.bottom}{ends}")
            self._add("circle", "head", cx=self._right + 3, cy=link.source, r=2.5)
            for y in link.targets:
                self._add("path", "head", d=f"M{self._right + 1} {y}l7 -3.5v7z")
        for stem in layout.stems:
            end = self._path_x(stem.depth - 1) + JOIN_HEIGHT // 2
            self._add("path", "skip", d=f"M{self._path_x(stem.depth)} {stem.top}V{stem.bottom}H{end}")
        for skip in layout.skips:
            start, lane = self._path_x(skip.depth), self._right + _LANE * (layout.lanes[skip] + 1)
            end = self._path_x(skip.depth + 1) if skip.to_branch else start + JOIN_HEIGHT // 2
            turns = f"H{lane - 6}q6 0 6 6V{skip.bottom - 6}q0 6 -6 6"
            self._add("path", "skip", d=f"M{start} {skip.top}{turns}H{end}")
            self._add("circle", "head", cx=start, cy=skip.top, r=2.5)
            if not skip.to_branch:
                self._add("path", "head", d=f"M{end + 1} {skip.bottom}l7 -3.5v7z")

    def _main_path(self) -> None:
        """The line from each box to the next, which is broken above one that starts a branch."""
        top, bottom, pieces = _TOP - 12, _TOP - 12, []
        for placed in self._layout.placed:
            box = placed.item if isinstance(placed.item, Box) else None
            if box and box.detached and not placed.depth:
                pieces.append((top, bottom))
                top = bottom = placed.y + (BOX_HEIGHT // 2 if box.remark else 0)
            elif not (box and box.remark):
                bottom = placed.y
        stretches = [f"M{self._path_x(0)} {start}V{end}" for start, end in [*pieces, (top, bottom)] if end > start]
        self._add("path", "path", d="".join(stretches))

    def _port(self, y: int) -> None:
        self._add(
            "rect",
            "rule",
            x=self._left,
            y=y - BOX_HEIGHT // 2,
            width=self._right - self._left,
            height=BOX_HEIGHT,
            rx=10,
        )

    def _remark(self, box: Box, y: int) -> None:
        if box.remark == "heading":
            self._add("path", "rule", d=f"M{_MARGIN} {y - BOX_HEIGHT}H{self._end}")
        if box.remark == "port":
            self._port(y)
        if box.remark == "loop":
            self._text(str(box.line), self._lines, y, "quiet right")
        kind = {"heading": "title", "loop": "times"}.get(box.remark or "", "")
        self._text(_label(box), self._left + (_INDENT if box.remark == "loop" else 8), y, kind)
        if box.shape:
            self._text(box.shape, self._shapes, y, "" if box.remark == "port" else "quiet")

    def _box(self, box: Box, at: Placed) -> None:
        if box.remark:
            self._remark(box, at.y)
            return
        left = self._left + _INDENT * at.depth
        kind = "weighted" if box.params or box.is_tied else "reshapes" if box.reshapes else "plain"
        self._add("rect", kind, x=left, y=at.y - BOX_HEIGHT // 2, width=self._right - left, height=BOX_HEIGHT, rx=4)
        self._text(str(box.line), self._lines, at.y, "quiet right")
        self._text(_label(box), left + 8, at.y)
        self._text(box.shape, self._shapes, at.y, "" if box.reshapes else "quiet")
        if box.params:
            self._text(f"{box.params:,}", self._end, at.y, "right")

    def _join(self, join: Junction, at: Placed) -> None:
        x = self._path_x(at.depth)
        self._add("circle", "join", cx=x, cy=at.y, r=JOIN_HEIGHT // 2)
        strokes = {Add.symbol: f"M{x - 4} {at.y}h8m-4 -4v8", Multiply.symbol: f"M{x - 3} {at.y - 3}l6 6m0 -6l-6 6"}
        if join.symbol in strokes:
            self._add("path", "skip", d=strokes[join.symbol])
        else:
            self._text(join.symbol[:1], x - 4, at.y, "head")
        if join.caption:
            self._text(shortened(join.caption, 16), x + _INDENT + 6, at.y - 9 * join.has_skip, "quiet")
        if join.shape:
            self._text(join.shape, self._shapes, at.y)
        if join.params:
            self._text(f"{join.params:,}", self._end, at.y, "right")

    def _path_x(self, depth: int) -> int:
        return self._left + 12 + _INDENT * depth

    def _add(self, tag: str, kind: str, **attributes: object) -> Element:
        classes = {"class": kind} if kind else {}
        return SubElement(self.root, tag, classes | {name: str(value) for name, value in attributes.items()})

    def _text(self, text: str, x: int, middle: int, kind: str = "") -> None:
        self._add("text", kind, x=x, y=middle + 4).text = printable(text)


def _summary(report: Report) -> str:
    figures = [counted(report.params, "parameter")]
    if report.stride:
        figures.append(f"stride {report.stride:g}")
    if report.streamable:
        figures.append(f"streams with a look-ahead of {counted(report.lookahead or 0, 'frame')}")
    return ", ".join(figures)


def _label(box: Box) -> str:
    return shortened(box.text, 56)


def _repeat_label(times: int) -> str:
    return f"\N{MULTIPLICATION SIGN}{times:,}"


def _text_width(*texts: str) -> int:
    """In pixels, for any common monospace font."""
    return round(7.3 * max((len(printable(text)) for text in texts), default=0))
