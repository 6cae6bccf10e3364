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
    moving = [step for step in walk.needed if not all(step.constant)]
    obstacles = _unique_remarks([(step, reason) for step in moving if (reason := step.reach.obstacle)])
    past = _unique_remarks([(step, step.reach.reason) for step in moving if step.reach.kind == "past"])
    shortest, longest = length_limits(walk, "T")
    frames = walk.output[walk.output.time or 0] if walk.output.follows_input else None
    stride = _int_if_whole(1 / frames.slope) if isinstance(frames, Size) and frames.slope else None
    span = walk.span if stride else None
    return Timing(
        stride,
        span.width if span else None,
        span.lookahead if span else None,
        shortest,
        longest,
        span is not None and not obstacles,
        obstacles,
        past,
    )


def length_limits(walk: Walk, symbol: str) -> tuple[int, int | None]:
    """The least and the greatest value that the length "T" or "S" may have."""
    shortest = max((size.always_reaching(1) for size in walk.symbolic_sizes() if symbol in size.symbols), default=1)
    limited = [(step.input[step.input.time or 0], step.reach.longest) for step in walk.leaves if step.reach.longest]
    limits = [
        size.first_reaching(most + 1) - 1 for size, most in limited if isinstance(size, Size) and symbol in size.symbols
    ]
    return shortest, min(limits, default=None)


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
