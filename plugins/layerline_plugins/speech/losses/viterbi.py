"""The best path through emissions and transitions, for frames that come in blocks."""

import numpy as np
import torch
from numpy.typing import NDArray

# Paths that have not met after this many frames are tied for good, and memory must not grow with them.
_LONGEST_DOUBT = 20_000


class Viterbi:
    """A frame's class is given out once the best paths to all the present classes agree on it."""

    def __init__(self, transitions: torch.Tensor) -> None:
        self._transitions = transitions.detach().cpu().double().numpy()
        self._classes = np.arange(len(transitions))
        self._scores: NDArray[np.float64] | None = None
        self._origins: list[NDArray[np.intp]] = []

    def push(self, emissions: torch.Tensor, *, last: bool = False) -> list[int]:
        for frame in emissions.detach().cpu().double().numpy():
            if self._scores is None:
                self._scores = frame
                continue
            candidates = self._transitions + self._scores
            self._origins.append(origins := candidates.argmax(axis=1))
            self._scores = candidates[self._classes, origins] + frame
        if self._scores is None:
            return []
        path = [int(self._scores.argmax())]
        for origins in reversed(self._origins):
            path.append(int(origins[path[-1]]))
        certain = len(path) if last else self._certain_frames()
        del self._origins[:certain]
        return path[::-1][:certain]

    def _certain_frames(self) -> int:
        survivors = self._classes
        for frame in reversed(range(len(self._origins))):
            survivors = self._origins[frame][survivors]
            if survivors.min() == survivors.max():
                return frame + 1
        return len(self._origins) if len(self._origins) > _LONGEST_DOUBT else 0
