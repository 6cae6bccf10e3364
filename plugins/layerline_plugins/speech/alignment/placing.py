"""Times for the units that were not found: numbers, words that the model misheard, and those that were not said."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .spelling import Unit

Span = tuple[float, float]

# So many words in a row that are not found, with speech in their place, are taken to be misheard.
_MOST_MISHEARD = 3
_PAUSE_SECONDS = 0.5
# A digit counts as so many letters, and a letter takes so many seconds at the least, usually and at the most.
_LETTERS_A_DIGIT = 6
_FASTEST, _USUAL, _SLOWEST = 0.035, 0.07, 0.16


def placed(units: Sequence[Unit], before: float | None, after: float | None, speech: NDArray[np.float64]) -> list[Span]:
    """A span for each of a run of units, or none if they were not said.

    `before` and `after` are the times of the words around them, and `speech` has the start and the end of each frame
    between those in which the model heard something.
    """
    sizes = np.array([sum(1 if c.isalpha() else _LETTERS_A_DIGIT for c in unit.text) for unit in units])
    letters, misheard = float(sizes.sum()), {unit.word for unit in units if unit.classes}
    has_room = len(speech) and speech[-1, 1] - speech[0, 0] >= _FASTEST * letters / 2
    if len(misheard) > _MOST_MISHEARD or (misheard and not has_room):
        return []
    if len(speech):
        is_nearer_the_end = before is None or (after is not None and after - speech[-1, 1] < speech[0, 0] - before)
        start, end = (
            sorted(-t for t in _nearest(-speech[::-1, ::-1], letters))
            if is_nearer_the_end
            else _nearest(speech, letters)
        )
    elif before is None or after is None:
        start, end = (
            (before, before + _USUAL * letters) if before is not None else ((after or 0) - _USUAL * letters, after or 0)
        )
    else:
        start, end = before, after
    edges = (start + (end - start) * np.cumsum([0, *sizes]) / letters).tolist()
    return list(itertools.pairwise(edges))


def _nearest(speech: NDArray[np.float64], letters: float) -> Span:
    """All of the speech if it can be these letters, or else as many of its first phrases as they need."""
    breaks = np.flatnonzero(speech[1:, 0] - speech[:-1, 1] >= _PAUSE_SECONDS)
    starts, ends = speech[np.r_[0, breaks + 1], 0], speech[np.r_[breaks, -1], 1]
    totals = np.cumsum(ends - starts)
    if totals[-1] <= _SLOWEST * letters + _PAUSE_SECONDS:
        return starts[0], ends[-1]
    last = min(int(np.searchsorted(totals, _FASTEST * letters)), len(totals) - 1)
    excess = totals[last] - _USUAL * letters if totals[last] > _SLOWEST * letters else 0
    return starts[0], max(starts[last], ends[last] - excess)
