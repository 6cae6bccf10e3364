"""Which input frames each frame of a tensor reads."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

import attrs

from ..contract.faults import LayerError
from ..contract.reach import Reach
from ..limits import MAX_PERIOD


@attrs.frozen
class Span:
    """Frame `j` reads the input frames from `firsts[j]` to `lasts[j]`, and the pattern repeats `advance` frames on.

    Without upsampling, the pattern is one frame long.
    """

    advance: int = 1
    firsts: tuple[int, ...] = (0,)
    lasts: tuple[int, ...] = (0,)

    @property
    def stride(self) -> Fraction:
        return Fraction(self.advance, len(self.firsts))

    def start_of(self, frame: int) -> int:
        """The input frame at which the stride block of `frame` starts."""
        return frame * self.advance // len(self.firsts)

    @property
    def before(self) -> int:
        return max(self.start_of(frame) - first for frame, first in enumerate(self.firsts))

    @property
    def after(self) -> int:
        return max(last - self.start_of(frame) for frame, last in enumerate(self.lasts))

    @property
    def width(self) -> int:
        return max(last - first + 1 for first, last in zip(self.firsts, self.lasts, strict=True))

    @property
    def lookahead(self) -> int:
        """How far any frame reads past the end of its stride block."""
        return max(0, *(last + 1 + self.start_of(-frame - 1) for frame, last in enumerate(self.lasts)))

    def then(self, reach: Reach) -> "Span | None":
        """The span after one more layer, or None if that layer's reach is unknown."""
        if reach.kind == "unknown":
            return None
        window, period, repeats = reach.window, len(self.firsts), reach.repeats
        if repeats > 1:
            return self._sampled(period * repeats, self.advance, lambda frame: frame // repeats, 1)
        # The least padding in front is the case that reads furthest ahead.
        pad, common = min(before for before, _ in window.all_pads), math.gcd(period, window.stride)
        if (window.span, window.stride, pad) == (1, 1, 0):
            return self
        advance = self.advance * window.stride // common
        return self._sampled(period // common, advance, lambda frame: frame * window.stride - pad, window.span)

    @staticmethod
    def union(spans: "Sequence[Span | None]") -> "Span | None":
        """All that any of several branches reads, or None if that is unknown for one or their strides differ."""
        known = [span for span in spans if span]
        if len(known) < len(spans) or len({span.stride for span in known}) != 1:
            return None
        period = math.lcm(*(len(span.firsts) for span in known))
        alike = [span._sampled(period, int(period * span.stride), lambda frame: frame, 1) for span in known]
        firsts, lasts = zip(*(span.firsts for span in alike), strict=True), zip(*(s.lasts for s in alike), strict=True)
        return Span(alike[0].advance, tuple(map(min, firsts)), tuple(map(max, lasts)))

    def _sampled(self, period: int, advance: int, start: Callable[[int], int], count: int) -> "Span":
        """The span of frames that each read `count` of this one's, from `start(frame)` on."""
        if period > MAX_PERIOD:
            raise LayerError(f"time is stretched by more than the limit of {MAX_PERIOD:,} in all")

        def at(table: tuple[int, ...], frame: int) -> int:
            return table[frame % len(table)] + frame // len(table) * self.advance

        starts = list(map(start, range(period)))
        firsts, lasts = (at(self.firsts, own) for own in starts), (at(self.lasts, own + count - 1) for own in starts)
        return Span(advance, tuple(firsts), tuple(lasts))
