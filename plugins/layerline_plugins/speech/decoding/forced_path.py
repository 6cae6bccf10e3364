"""The best path through a given row of states, for frames that come in blocks, in bounded memory."""

from collections.abc import Iterator

import attrs
import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float32]

_BAND = 4096
_HELD_BYTES = 2**26
_FEWEST_HELD_FRAMES = 2000
# A step says how many states back a path came from, or that it jumped. Its top bit marks where jumps start.
_JUMP, _JUMPED_FROM = 0x7F, 0x80


@attrs.frozen
class States:
    """A path goes through these in order, from one up to `last_start` to one from `first_end` on.

    A frame in a state scores its column of the emissions. `moves[n]` scores arriving from `n` states before. With
    `jumps`, a path may also go from any state `i` to any later one `j`, for `jumps[0, i] + jumps[1, j]`. It may then
    begin as if it had jumped from the first state, and end as if it jumped to the last.
    """

    columns: NDArray[np.intp]
    moves: Scores
    last_start: int
    first_end: int
    jumps: Scores | None = None


class ForcedPath:
    """Viterbi search among the states near the best one. The older half of the frames is settled now and then."""

    def __init__(self, states: States) -> None:
        self._states = states
        self._width = min(_BAND, len(states.columns))
        self._first = 0
        self._scores: Scores | None = None
        self._held: list[tuple[int, NDArray[np.uint8], Scores]] = []

    def push(self, emissions: Scores) -> Iterator[tuple[int, Scores]]:
        """Take the next frames, and give the state and the emissions of each frame that is settled by them."""
        most = max(_FEWEST_HELD_FRAMES, _HELD_BYTES // (self._width + 4 * emissions.shape[1]))
        for row in emissions:
            self._advance(row.copy())
            if len(self._held) > most:
                yield from self._settle(most // 2)

    def finish(self) -> list[tuple[int, Scores]] | None:
        """The remaining frames, or None if no path has come to the end."""
        if self._scores is None:
            return None
        states, band = self._states, slice(self._first, self._first + self._width)
        ending = -np.inf if states.jumps is None else states.jumps[0, band] + states.jumps[1, -1]
        scores = self._scores + np.where(np.arange(band.start, band.stop) >= states.first_end, 0, ending)
        return self._traced(self._first + int(scores.argmax()), self._held) if scores.max() > -np.inf else None

    def _advance(self, row: Scores) -> None:
        states, width, steps = self._states, self._width, np.zeros(self._width, np.uint8)
        if self._scores is None:
            beginning = -np.inf if states.jumps is None else states.jumps[0, 0] + states.jumps[1, :width]
            best = np.where(np.arange(width) <= states.last_start, 0, beginning).astype(np.float32)
        else:
            peak, reach = int(self._scores.argmax()), len(states.moves) - 1
            shift = max(0, min(peak - width // 2, len(states.columns) - width - self._first))
            before = np.full(width + reach + shift, -np.inf, np.float32)
            np.subtract(self._scores, self._scores[peak], out=before[reach : width + reach])
            self._first += shift
            before, band = before[shift:], slice(self._first, self._first + width)
            best = before[reach:] + states.moves[0, band]
            for step in range(1, reach + 1):
                arriving = before[reach - step : -step] + states.moves[step, band]
                np.copyto(steps, step, where=arriving > best)
                np.maximum(best, arriving, out=best)
            if states.jumps is not None:
                leaving = before[reach:] + states.jumps[0, band]
                best_so_far = np.maximum.accumulate(leaving)
                arriving = best_so_far[:-1] + states.jumps[1, band][1:]
                np.copyto(steps[1:], _JUMP, where=arriving > best[1:])
                np.maximum(best[1:], arriving, out=best[1:])
                steps |= (leaving == best_so_far).view(np.uint8) << 7
        self._scores = best + row.take(states.columns[self._first : self._first + width])
        self._held.append((self._first, steps, row))

    def _settle(self, count: int) -> list[tuple[int, Scores]]:
        """Settle the oldest frames as the best path has them, and drop every path that has them otherwise."""
        assert self._scores is not None
        alive = np.flatnonzero(self._scores > -np.inf)
        origins = alive + self._first
        for first, steps, _ in reversed(self._held[count:]):
            origins = first + _sources(steps)[origins - first]
        origin = int(origins[self._scores[alive].argmax()])
        self._scores[alive[origins != origin]] = -np.inf
        settled, self._held = self._held[:count], self._held[count:]
        return self._traced(origin, settled)

    @staticmethod
    def _traced(state: int, frames: list[tuple[int, NDArray[np.uint8], Scores]]) -> list[tuple[int, Scores]]:
        path = []
        for first, steps, row in reversed(frames):
            path.append((state, row))
            step = int(steps[state - first]) & _JUMP
            state = first + int(_sources(steps)[state - first]) if step == _JUMP else state - step
        return path[::-1]


def _sources(steps: NDArray[np.uint8]) -> NDArray[np.intp]:
    """The place in the band that each state was reached from. A jump comes from the last marked state before it."""
    places = np.arange(len(steps))
    marked = np.maximum.accumulate(np.where(steps & _JUMPED_FROM, places, 0))
    return np.where(steps & _JUMP == _JUMP, np.roll(marked, 1), places - (steps & _JUMP))
