"""The best path through emissions and transitions, for frames that come in blocks."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...search import on_host
from ..arrays import Emissions

if TYPE_CHECKING:
    import torch

# Paths that have not met after this many frames are tied for good, and memory must not grow with them.
_MOST_UNDECIDED_FRAMES = 20_000


class Viterbi:
    """Viterbi search that emits a frame's class once the best paths to all current classes agree on it."""

    def __init__(self, transitions: "torch.Tensor | Emissions") -> None:
        self._transitions = on_host(transitions).astype(np.float64)
        self._classes = np.arange(len(transitions))
        self._scores: NDArray[np.float64] | None = None
        self._backpointers: list[NDArray[np.intp]] = []

    def push(self, emissions: "torch.Tensor | Emissions", *, last: bool = False) -> list[int]:
        for frame in on_host(emissions).astype(np.float64):
            if self._scores is None:
                self._scores = frame
                continue
            candidates = self._transitions + self._scores
            self._backpointers.append(backpointers := candidates.argmax(axis=1))
            self._scores = candidates[self._classes, backpointers] + frame
        if self._scores is None:
            return []
        path = [int(self._scores.argmax())]
        for backpointers in reversed(self._backpointers):
            path.append(int(backpointers[path[-1]]))
        certain = len(path) if last else self._certain_frames()
        del self._backpointers[:certain]
        return path[::-1][:certain]

    def _certain_frames(self) -> int:
        survivors = self._classes
        for frame in reversed(range(len(self._backpointers))):
            survivors = self._backpointers[frame][survivors]
            if survivors.min() == survivors.max():
                return frame + 1
        return len(self._backpointers) if len(self._backpointers) > _MOST_UNDECIDED_FRAMES else 0
