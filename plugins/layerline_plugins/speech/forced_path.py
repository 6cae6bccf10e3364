"""The best path through a given row of states, for frames that come in blocks, in bounded memory."""

from collections.abc import Iterator

import attrs
import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float32]

_BAND = 4096
_HELD_BYTES = 2**26
_FEWEST_HELD_FRAMES = 2000


@attrs.frozen
class States:
    """A path goes through these in order, from one up to `last_start` to one from `first_end` on.

    A frame in a state scores its column of the emissions. `moves[n]` scores arriving from `n` states before.
    """

    columns: NDArray[np.intp]
    moves: Scores
    last_start: int
    first_end: int


class ForcedPath:
    """Viterbi search among the states near the best one. The older half of the frames is settled now and then."""

    def __init__(self, states: States) -> None:
        self._states = states
        self._width = min(_BAND, len(states.columns))
        self._first = 0
        self._scores: Scores | None = None
        self._held: list[tuple[int, NDArray[np.int8], Scores]] = []

    def push(self, emissions: Scores) -> Iterator[tuple[int, Scores]]:
        """Take the next frames, and give the state and the emissions of each frame that is settled by them."""
        most = max(_FEWEST_HELD_FRAMES, _HELD_BYTES // (self._width + 4 * emissions.shape[1]))
        for row in emissions:
            self._advance(row.copy())
            if len(self._held) > most:
                yield from self._settle(most // 2)

    @property
    def best_state(self) -> int:
        return 0 if self._scores is None else self._first + int(self._scores.argmax())

    def finish(self) -> list[tuple[int, Scores]] | None:
        """The remaining frames, or None if no path has come to the end."""
        skipped = max(0, self._states.first_end - self._first)
        if self._scores is None or not (self._scores[skipped:] > -np.inf).any():
            return None
        return self._traced(self._first + skipped + int(self._scores[skipped:].argmax()), self._held)

    def _advance(self, row: Scores) -> None:
        states, width, steps = self._states, self._width, np.zeros(self._width, np.int8)
        if self._scores is None:
            best = np.where(np.arange(width) <= states.last_start, 0, -np.inf).astype(np.float32)
        else:
            peak = int(self._scores.argmax())
            shift = max(0, min(peak - width // 2, len(states.columns) - width - self._first))
            before = np.full(width + 2 + shift, -np.inf, np.float32)
            np.subtract(self._scores, self._scores[peak], out=before[2 : width + 2])
            self._first += shift
            before, moves = before[shift:], states.moves[:, self._first : self._first + width]
            best = before[2:] + moves[0]
            for step in (1, 2):
                arriving = before[2 - step : -step] + moves[step]
                np.copyto(steps, step, where=arriving > best)
                np.maximum(best, arriving, out=best)
        self._scores = best + row.take(states.columns[self._first : self._first + width])
        self._held.append((self._first, steps, row))

    def _settle(self, count: int) -> list[tuple[int, Scores]]:
        """Settle the oldest frames as the best path has them, and drop every path that has them otherwise."""
        assert self._scores is not None
        alive = np.flatnonzero(self._scores > -np.inf)
        origins = alive + self._first
        for first, steps, _ in reversed(self._held[count:]):
            origins -= steps[origins - first]
        origin = int(origins[self._scores[alive].argmax()])
        self._scores[alive[origins != origin]] = -np.inf
        settled, self._held = self._held[:count], self._held[count:]
        return self._traced(origin, settled)

    @staticmethod
    def _traced(state: int, frames: list[tuple[int, NDArray[np.int8], Scores]]) -> list[tuple[int, Scores]]:
        path = []
        for first, steps, row in reversed(frames):
            path.append((state, row))
            state -= int(steps[state - first])
        return path[::-1]
