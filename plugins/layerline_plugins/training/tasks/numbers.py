"""Targets that are numbers: one frame of them for the row, or one for each output frame."""

import math
import random
from collections.abc import Sequence

import torch

from layerline.text import counted

from ...readers import Row
from ...readers.tables.rows import cell_error
from ..criteria.loss import Loss
from .inputs import Inputs
from .labels import PREDICTION, Cell, Labels

ERRORS = ("mae", "rmse")

_CACHE_BYTES = 2**28


class Numbers(Labels):
    """`source` reads the column. `lines` names each value of a frame, and a target only counts the frames."""

    measures = ERRORS

    def __init__(self, source: Inputs, lines: list[str]) -> None:
        self.source = source
        self.lines = self.classes = lines
        self._cache: dict[int, tuple[Row, torch.Tensor]] = {}
        self._cached_bytes = 0

    def values(self, row: Row) -> torch.Tensor:
        """The row's target, `(frames, NLABEL)`."""
        if cached := self._cache.get(id(row)):
            return cached[1]
        y, name = frames_of(self.source, row), self.source.columns[0].name
        if y.shape[1] != len(self.lines):
            raise cell_error(
                name, f"a frame has {counted(y.shape[1], 'value')}, and the network gives {len(self.lines)}"
            )
        if self._cached_bytes > _CACHE_BYTES:
            self._cache, self._cached_bytes = {}, 0
        self._cache[id(row)], self._cached_bytes = (row, y), self._cached_bytes + y.nbytes
        return y

    def encode(self, row: Row, rng: random.Random | None = None) -> Sequence[int]:
        frames = len(self.values(row))
        self.by_frame |= frames > 1
        return range(frames)

    def prepare(self, row: Row) -> None:
        self.values(row)

    def padded(self, rows: Sequence[Row], targets: Sequence[Sequence[int]]) -> torch.Tensor:
        return torch.nn.utils.rnn.pad_sequence(list(map(self.values, rows)), batch_first=True, padding_value=math.nan)

    def misfit(self, target: Sequence[int], frames: int, loss: Loss) -> str | None:
        if len(target) in (1, frames):
            return None
        lengths = f"the target has {counted(len(target), 'frame')}, and the network gives {frames:,}"
        return f"{lengths}; an array of several values for the whole row has the shape (1, values)"

    def errors(self, row: Row, target: Sequence[int], emissions: torch.Tensor, loss: Loss) -> list[float]:
        wanted, found = self.values(row).double(), emissions.cpu().double()
        found = found.mean(dim=0, keepdim=True) if len(wanted) == 1 else found
        # A frame that the network does not give counts as zeros.
        gaps = wanted - torch.nn.functional.pad(found, (0, 0, 0, len(wanted) - len(found)))
        return [float(gaps.abs().sum()), gaps.numel(), float(gaps.square().sum()), gaps.numel()]

    def figures(self, counts: Sequence[float]) -> dict[str, float]:
        absolute, values, squared, _ = counts
        return dict(zip(ERRORS, (absolute / max(1, values), math.sqrt(squared / max(1, values))), strict=True))

    def prediction(self, emissions: torch.Tensor, loss: Loss) -> dict[str, Cell]:
        frames = emissions.float() if self.by_frame else emissions.float().mean(dim=0, keepdim=True)
        rows = [[float(f"{value:.7g}") for value in frame] for frame in frames.tolist()]
        if self.by_frame:
            return {PREDICTION: rows if len(self.lines) > 1 else [row[0] for row in rows]}
        names = [f"{PREDICTION}_{index}" for index in range(len(self.lines))] if self.lines[1:] else [PREDICTION]
        return dict(zip(names, rows[0], strict=True))


def frames_of(source: Inputs, row: Row) -> torch.Tensor:
    """The numbers that a target's column gives, as `(frames, values)`."""
    y = source.load(row).float()
    if source.has_deep_frames or not len(y):
        raise cell_error(source.columns[0].name, "a target must be a number, or an array of (frames, values)")
    return y[:, None] if y.dim() == 1 else y
