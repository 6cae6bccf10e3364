"""Noticing that a run has diverged while its numbers are still finite."""

import math
from collections import deque
from statistics import median

from ..data.batches import Batch
from .learner import Learner

_RUNAWAY_LOSS, _FAILED_LOSS, _SUSPECT_WEIGHT = 1000, 10, 30
_RECENT_UPDATES = 100


class Divergence:
    """Compares the run with its first update in this process. A loss or a weight below 1 counts as 1 there.

    Rows differ too much for one large loss to prove anything, so a large loss or weight only leads to the first batch
    being scored again. The run has diverged if that loss is a thousand times what it was. At the end ten times is
    enough, if most recent updates agree.
    """

    def __init__(self, learner: Learner) -> None:
        self._learner, self._first_weight = learner, learner.largest_weight()
        self._first_batch: Batch | None = None
        self._first_loss = 0.0
        self._recent: deque[float] = deque(maxlen=_RECENT_UPDATES)

    def record(self, batch: Batch, loss: float) -> None:
        """Take the mean loss of an update."""
        if self._first_batch is None:
            self._first_batch, self._first_loss = batch, loss
        self._recent.append(loss)

    @property
    def has_large_loss(self) -> bool:
        """Whether the last update's loss calls for a `verdict`."""
        return bool(self._recent) and self._recent[-1] > self._loss_limit(_RUNAWAY_LOSS)

    def verdict(self, update: int, *, is_end: bool) -> str | None:
        """Why the weights are not worth saving, if they are not."""
        if not math.isfinite(weight := self._learner.largest_weight()):
            return "the weights have grown beyond all bounds"
        is_long = len(self._recent) == _RECENT_UPDATES
        has_failed = is_end and is_long and median(self._recent) > self._loss_limit(_FAILED_LOSS)
        is_suspect = has_failed or self.has_large_loss or weight > _SUSPECT_WEIGHT * max(1, self._first_weight)
        if self._first_batch is None or not is_suspect:
            return None
        loss = self._learner.mean_loss(self._first_batch, update)
        if loss <= self._loss_limit(_FAILED_LOSS if has_failed else _RUNAWAY_LOSS):
            return None
        return f"the loss has grown from {self._first_loss:.3g} to {loss:.3g} by update {update:,}"

    def _loss_limit(self, factor: float) -> float:
        return factor * max(1, abs(self._first_loss))
