"""The scores of all frames of a recording, which wait in a temporary file until the whole has been heard."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray

from ...search import on_host
from ..decoding.forced_path import Scores
from ..emissions.emitting import Block, Timeline

Indices = NDArray[np.intp]

_MOST_BYTES_IN_MEMORY = 2**25
_ROWS_AT_ONCE = 4096
_LEAST_SCORE = -1e4


class FrameScores(ExitStack):
    """Keeps the log-probabilities of the sorted `classes`. A frame of silence is added after each utterance."""

    def __init__(self, classes: Indices, silence: int | None) -> None:
        super().__init__()
        self._classes, self._silence = classes, silence
        self._file = self.enter_context(tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY))  # noqa: SIM115
        self._best: list[Indices] = [np.zeros(0, np.intp)]
        self.timeline, self.count = Timeline(), 0
        self.utterance_ends: list[int] = []
        """The frames that were added."""

    def add(self, block: Block) -> None:
        emissions = on_host(block.emissions)
        shifted = emissions - emissions.max(axis=1, keepdims=True, initial=-np.inf)
        best = -np.log(np.exp(shifted).sum(axis=1))
        self._write(block, np.c_[shifted[:, self._classes].clip(_LEAST_SCORE), best], shifted.argmax(axis=1))
        if block.last and self._silence is not None:
            row = np.r_[np.where(self._classes == self._silence, 0, _LEAST_SCORE), 0][None]
            self.utterance_ends.append(self.count)
            self._write(Block(row, block.end, 0, block.end), row, np.array([self._silence]))

    def _write(self, block: Block, rows: NDArray[np.floating], best_classes: Indices) -> None:
        self.timeline.add(block)
        self._file.write(rows.astype(np.float32).tobytes())
        self._best.append(best_classes)
        self.count += len(rows)

    def best_classes(self) -> Indices:
        return np.concatenate(self._best)

    def scores(self, frames: range, classes: Indices) -> Iterator[tuple[Scores, Scores]]:
        """For runs of these frames: how far each class is below the best one, and the best one's log-probability."""
        width, columns = len(self._classes) + 1, np.searchsorted(self._classes, classes)
        for first in frames[::_ROWS_AT_ONCE]:
            self._file.seek(4 * width * first)
            data = self._file.read(4 * width * min(_ROWS_AT_ONCE, frames.stop - first))
            rows = np.frombuffer(data, np.float32).reshape(-1, width)
            yield rows[:, columns], rows[:, -1]
