"""A checked network as text: a row for each line, and then its figures."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import attrs

from ..contract.layer import source_of
from ..language.architecture import Architecture
from ..language.definitions import Use
from ..text import aligned, counted, printable, shortened
from .loops import Loop, Round, with_loops
from .steps import Step
from .timing import Timing, by_reason
from .walk import Walk

_WIDEST = 48


@attrs.frozen
class _Row:
    line: str
    text: str
    shape: str = ""
    params: int = attrs.field(default=0, eq=False)


def table_of(walk: Walk, timing: Timing, architecture: Architecture, *, expand: bool) -> str:
    rows = [_Row("", "input", str(walk.input))]
    rows += [_Row("", f"input @{name}", str(shape)) for name, shape in walk.inputs.items()]
    rows += _rows(with_loops(walk.steps.values()), "", expand)
    rows += [
        _Row("", f"output @{path}", str(walk.shapes[path])) for path in architecture.outputs if path in walk.shapes
    ]
    cells = [(row.line, row.text, row.shape, f"{row.params:,}" if row.params else "") for row in rows]
    lines = aligned([("line", "layer", "output", "parameters"), *cells], right=(0, 3))
    return printable("\n".join([*lines, "", *_figures(sum(step.params for step in walk.steps.values()), timing)]))


def _rows(entries: Iterable[Step | Loop], indent: str, expand: bool) -> Iterator[_Row]:
    for entry in entries:
        if isinstance(entry, Loop):
            yield from _loop_rows(entry, indent, expand)
            continue
        yield _Row(str(entry.line), indent + _text_of(entry, expand), str(entry.shape), entry.params)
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
        yield from (attrs.evolve(own[0], params=sum(row.params for row in own)) for own in zip(*tables, strict=True))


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
