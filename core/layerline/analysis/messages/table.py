"""A checked network as a table: a row for each line, and then its figures."""

import html
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby

import attrs

from ...contract.layer import source_of
from ...language.architecture import Architecture
from ...language.expansion.definitions import Use
from ...text import aligned, counted, printable, shortened
from ..steps import Step
from ..timing import Timing, by_reason
from ..walk import Walk
from .loops import Loop, Round, with_loops

_WIDEST = 48
# Notebooks typeset what stands between dollar signs, except inside these classes.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"


Column = Callable[[Sequence[Step]], str]
"""The cell of a row, from the steps that the row stands for."""


@attrs.frozen
class Table:
    """The first of `rows` is the header. All columns but the layer and its output hold numbers."""

    rows: Sequence[Sequence[str]]
    footer: Sequence[str]

    def __str__(self) -> str:
        return printable("\n".join([*aligned(self.rows, right=(0, *range(3, len(self.rows[0])))), "", *self.footer]))

    def html(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            styles = ["text-align: left; white-space: pre; font-family: monospace"] * len(cells)
            styles[0], styles[3:] = "text-align: right", ["text-align: right"] * len(cells[3:])
            texts = (html.escape(printable(cell)) for cell in cells)
            return "".join(f'<{tag} style="{style}">{text}</{tag}>' for style, text in zip(styles, texts, strict=True))

        body = "".join(f"<tr>{row(own, 'td')}</tr>" for own in self.rows[1:])
        table = f"<table><thead><tr>{row(self.rows[0], 'th')}</tr></thead><tbody>{body}</tbody></table>"
        return f'<div class="{_NO_MATHS}">{table}</div>{preformatted(self.footer)}'


def preformatted(lines: Iterable[str]) -> str:
    text = html.escape(printable("\n".join(lines)))
    return f"<pre>{text}</pre>" if text else ""


@attrs.frozen
class _Row:
    line: str
    text: str
    shape: str = ""
    steps: Sequence[Step] = attrs.field(default=(), eq=False)


def table_of(
    walk: Walk, timing: Timing, architecture: Architecture, *, expand: bool, more: Mapping[str, Column] | None = None
) -> Table:
    rows = [_Row("", "input", str(walk.input))]
    rows += [_Row("", f"input @{name}", str(shape)) for name, shape in walk.inputs.items()]
    rows += _rows(with_loops(walk.steps.values()), "", expand)
    rows += [
        _Row("", f"output @{path}", str(walk.shapes[path])) for path in architecture.outputs if path in walk.shapes
    ]
    columns = {"parameters": _parameters, **(more or {})}
    cells = [(row.line, row.text, row.shape, *(cell(row.steps) for cell in columns.values())) for row in rows]
    figures = _figures(sum(step.params for step in walk.steps.values()), timing)
    return Table([("line", "layer", "output", *columns), *cells], list(figures))


def _parameters(steps: Sequence[Step]) -> str:
    count = sum(own.params for own in steps)
    return f"{count:,}" if count else ""


def _rows(entries: Iterable[Step | Loop], indent: str, expand: bool) -> Iterator[_Row]:
    for entry in entries:
        if isinstance(entry, Loop):
            yield from _loop_rows(entry, indent, expand)
            continue
        yield _Row(str(entry.line), indent + _text_of(entry, expand), str(entry.shape), [entry])
        if expand and (lines := _lines_within(entry)):
            yield from _rows(with_loops(lines, entry.context), f"{indent}  ", expand)


def _text_of(step: Step, expand: bool) -> str:
    source = source_of(step.layer)
    place = source.definition if source and source.definition else step.place
    text = place.rewritten(place.word)
    if expand and source and source.key and text.startswith("@"):
        text = f"@{source.key.rpartition('.')[2]} {text.partition(' ')[2]}"
    inner = next(iter(step.children.values()), None) if expand and isinstance(step.layer, Use) else None
    use = next((own for own in inner.context.outwards() if own.block), None) if inner and inner.context else None
    values = f"  ({' '.join(f'{name}={value}' for name, value in use.values)})" if use and use.values else ""
    return shortened(text, _WIDEST) + shortened(values, _WIDEST)


def _lines_within(step: Step) -> list[Step]:
    """The steps inside a block that have lines of their own."""
    nested = [[own] if source_of(own.layer) else _lines_within(own) for own in step.children.values()]
    return [own for steps in nested for own in steps if own.place != step.place or isinstance(step.layer, Use)]


def _loop_rows(loop: Loop, indent: str, expand: bool) -> Iterator[_Row]:
    """Rounds that look alike are shown once, with the parameters of all of them."""
    shown = [(own, list(_rows(own.entries, f"{indent}  ", expand))) for own in loop.rounds]
    for _, group in groupby(shown, lambda pair: pair[0].index if expand else pair[1]):
        rounds, tables = zip(*group, strict=True)
        yield _Row(str(loop.place.line), indent + _heading(loop, rounds))
        for alike in zip(*tables, strict=True):
            yield attrs.evolve(alike[0], steps=[step for row in alike for step in row.steps])


def _heading(loop: Loop, rounds: Sequence[Round]) -> str:
    first, last, text = rounds[0].index, rounds[-1].index, shortened(loop.place.rewritten(loop.place.word), _WIDEST)
    if len(rounds) == 1:
        return f"{text}  ({loop.variable}={first})"
    which = "" if len(rounds) == len(loop.rounds) else f"{loop.variable}={first} to {last}, "
    return f"{text}  ({which}{len(rounds):,} rounds)"


def _figures(params: int, timing: Timing) -> Iterator[str]:
    def frames(count: int | None) -> str:
        return "unknown" if count is None else counted(count, "frame")

    is_partial = timing.receptive_field and (timing.obstacles or timing.unbounded_past)
    whole = " (through the windowed layers)" if is_partial else ""
    yield f"parameters       {params:,}"
    yield f"stride           {timing.stride or 'unknown'}"
    yield f"receptive field  {frames(timing.receptive_field)}{whole}"
    yield f"look-ahead       {frames(timing.lookahead)}{whole}"
    yield f"shortest input   {frames(timing.shortest)}"
    if timing.longest is not None:
        yield f"longest input    {frames(timing.longest)}"
    yield f"streamable       {'yes' if timing.streamable else 'no'}" + (
        ", with a past that has no bound" if timing.streamable and timing.unbounded_past else ""
    )
    yield from (f"  {line}" for line in by_reason(timing.unbounded_past if timing.streamable else timing.obstacles))
