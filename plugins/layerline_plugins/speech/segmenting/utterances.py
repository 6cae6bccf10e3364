"""From the chance of speech in each step of 32 ms to the spans of steps that a model should hear as utterances.

A model drops a quiet speaker who shares a piece with a loud one, and Whisper drops a second language. So each pause
ends a piece, and a change of level does so at the shortest one. But a word or two alone is often misheard, so that
joins its nearest neighbour.
"""

import itertools
from collections.abc import Iterator

import attrs
import numpy as np

from ..arrays import Samples
from .detector import RATE, STEP
from .segmenter import SegmenterSettings

Span = tuple[int, int]

STEPS_A_SECOND = RATE / STEP

# Speech goes on while its chance is over the first, and must pass the second somewhere, as in Silero's own rules.
_GOES_ON, _STARTS = 0.35, 0.5
# Music sets the detector off for a step or two. The shortest word lasts longer, and is more certain.
_FEWEST_STEPS, _LEAST_PEAK_CHANCE = 4, 0.7
# These count steps. A model with a decoder may be Whisper, and is cut at shorter pauses.
_SHORTEST_GAP, _PAUSE_WITH_DECODER, _PAUSE, _LONG_PAUSE = 3, 10, 16, 25
_SHORT_PIECE = 47
_MARGIN_BEFORE, _MARGIN_AFTER = 5, 14
_QUIET_STEPS = 5
# Speech whose peaks differ by more than this factor is another speaker's.
_OTHER_LEVEL = 4


@attrs.frozen
class Detection:
    """The chance of speech and the peak level in each step."""

    chances: Samples
    peaks: Samples
    settings: SegmenterSettings

    def utterances(self, longest: int) -> list[Span]:
        """Spans of at most `longest` steps, with their margins."""
        spans = self._speech()
        while pairs := [pair for pair in itertools.pairwise(spans) if self._belong_together(*pair)]:
            before, after = min(pairs, key=lambda pair: pair[1][0] - pair[0][1])
            index = spans.index(before)
            spans[index : index + 2] = [(before[0], after[1])]
        kept = self._with_margins([span for span in spans if not self._is_weak(span)])
        return [part for span in kept for part in self._parts(span, longest)]

    def _speech(self) -> list[Span]:
        edges = np.flatnonzero(np.diff(self.chances > _GOES_ON, prepend=False, append=False)).reshape(-1, 2).tolist()
        return [(first, end) for first, end in edges if self.chances[first:end].max() > _STARTS]

    def _is_weak(self, span: Span) -> bool:
        chances = self.chances[slice(*span)]
        return bool((chances > _STARTS).sum() < _FEWEST_STEPS or chances.max() < _LEAST_PEAK_CHANCE)

    def _belong_together(self, before: Span, after: Span) -> bool:
        gap, pause = after[0] - before[1], _PAUSE if self.settings.may_overlap else _PAUSE_WITH_DECODER
        if self.settings.pause:
            return gap < self.settings.pause * STEPS_A_SECOND
        if gap >= _LONG_PAUSE:
            return False
        quieter, louder = sorted(self.peaks[slice(*span)].max() for span in (before, after))
        if louder > _OTHER_LEVEL * quieter:
            return gap < _SHORTEST_GAP or (gap < pause and (self._is_weak(before) or self._is_weak(after)))
        return gap < pause or min(before[1] - before[0], after[1] - after[0]) < _SHORT_PIECE

    def _with_margins(self, spans: list[Span]) -> Iterator[Span]:
        """The detector is late at the start of speech and early at its end. Neighbours share the pause between them.

        Less than a long pause is never cut from the ends, so that a recording of one sentence stays as it is.
        """
        steps = len(self.chances)
        limits = [0, *((before[1] + after[0] + 1) // 2 for before, after in itertools.pairwise(spans)), steps]
        for (first, end), (earliest, latest) in zip(spans, itertools.pairwise(limits), strict=False):
            first = earliest if first < _LONG_PAUSE else max(first - _MARGIN_BEFORE, earliest)
            yield first, latest if steps - end < _LONG_PAUSE else min(end + _MARGIN_AFTER, latest)

    def _parts(self, span: Span, longest: int) -> Iterator[Span]:
        """A span that is too long is cut where speech is least likely. If that is within speech, the parts overlap."""
        first, end = span
        while end - first > longest:
            earliest, latest = max(1, longest // 4), min(longest * 9 // 10, end - first - longest // 10)
            places = slice(first + earliest, first + max(earliest + 1, latest))
            scores = self.chances[places] + self.peaks[places] / max(self.peaks[places].max(), 1e-9)
            smoothed = np.convolve(np.pad(scores, _QUIET_STEPS // 2, "edge"), np.ones(_QUIET_STEPS), "valid")
            cut = places.start + int(smoothed.argmin())
            beyond = longest // 10 if self.settings.may_overlap and self.chances[cut] > _GOES_ON else 0
            yield first, cut + beyond
            first = cut - beyond
        yield first, end
