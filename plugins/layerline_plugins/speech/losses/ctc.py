"""Connectionist temporal classification."""

import itertools
from collections.abc import Sequence

import torch
import torch.nn.functional as F

from ...training import Loss


class CTC(Loss):
    has_blank = True
    _blank = -1

    def move_blank(self, index: int) -> None:
        self._blank = index

    def unscaled(
        self, emissions: torch.Tensor, lengths: torch.Tensor, targets: torch.Tensor, target_lengths: torch.Tensor
    ) -> torch.Tensor:
        scores = emissions.log_softmax(dim=2).transpose(0, 1)
        # The kernel refuses a batch of targets with no columns, which is what empty transcripts alone give.
        return F.ctc_loss(scores, F.pad(targets, (0, 1)), lengths, target_lengths, self._blank % self.classes, "none")

    def frames_needed(self, target: Sequence[int]) -> int:
        return len(target) + sum(one == other for one, other in itertools.pairwise(target))
