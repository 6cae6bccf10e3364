"""What the network as a whole does to time."""

from collections.abc import Sequence
from fractions import Fraction

import attrs

from ..contract.sizes import Size
from ..text import listed
from .steps import Step
from .walk import Walk


@attrs.frozen
class Remark:
    """A line, and what it does that matters for streaming, such as "normalises over time"."""

    line: int
    token: str
    reason: str


@attrs.frozen
class Timing:
    """All figures count input frames. None means that a figure is unknown or, for `longest`, that there is none."""

    stride: int | float | None = None
    receptive_field: int | None = None
    lookahead: int | None = None
    shortest: int | None = None
    longest: int | None = None
    streamable: bool = False
    obstacles: tuple[Remark, ...] = ()
    unbounded_past: tuple[Remark, ...] = ()


def timing_of(walk: Walk) -> Timing:
    if walk.errors or walk.input.time is None:
        return Timing()
    obstacles = _unique_remarks([(step, reason) for step in walk.leaves if (reason := step.reach.obstacle)])
    past = _unique_remarks([(step, step.reach.reason) for step in walk.leaves if step.reach.kind == "past"])
    shortest = max((size.always_reaching(1) for size in walk.symbolic_sizes() if "T" in size.symbols), default=1)
    limits = [
        size.first_reaching(step.reach.longest + 1) - 1
        for step in walk.leaves
        if step.reach.longest and step.input.time is not None and isinstance(size := step.input[step.input.time], Size)
    ]
    frames = None if walk.output.time is None else walk.output[walk.output.time]
    stride = _int_if_whole(1 / frames.slope) if isinstance(frames, Size) and frames.slope else None
    span = walk.span if stride else None
    return Timing(
        stride,
        span.before + span.after + 1 if span else None,
        max(0, span.after - span.stride + 1) if span else None,
        shortest,
        min(limits, default=None),
        span is not None and not obstacles,
        obstacles,
        past,
    )


def by_reason(remarks: Sequence[Remark]) -> list[str]:
    """One line of text for each keyword and reason, with the numbers of the lines that have them."""
    lines: dict[str, list[int]] = {}
    for remark in remarks:
        lines.setdefault(f"{remark.token} {remark.reason}", []).append(remark.line)
    return [f"{reason}: line{'s' if len(numbers) > 1 else ''} {listed(numbers)}" for reason, numbers in lines.items()]


def _unique_remarks(steps: list[tuple[Step, str]]) -> tuple[Remark, ...]:
    return tuple(dict.fromkeys(Remark(step.line, step.token, reason) for step, reason in steps))


def _int_if_whole(value: Fraction) -> int | float:
    return value.numerator if value.denominator == 1 else float(value)
