"""Cross entropy, for networks that classify an utterance or give a token for each frame."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F

from .loss import Loss


class CrossEntropy(Loss):
    """A single label is scored on the mean of the frames. Any other target has one label for each frame.

    A frame whose label is one past the last class is not scored.
    """

    spells = False
    classifies = True

    def unscaled(
        self, emissions: torch.Tensor, lengths: torch.Tensor, targets: torch.Tensor, target_lengths: torch.Tensor
    ) -> torch.Tensor:
        frames = emissions.shape[1]
        inside = torch.arange(frames, device=emissions.device) < lengths[:, None]
        labels = F.pad(targets, (0, frames - targets.shape[1]))
        pooled = (emissions * inside[:, :, None]).sum(dim=1) / lengths[:, None]
        whole = F.cross_entropy(pooled, labels[:, 0], ignore_index=self.classes, reduction="none")
        each = F.cross_entropy(
            emissions.flatten(0, 1), labels.flatten(), ignore_index=self.classes, reduction="none"
        ).view_as(labels)
        by_frame = torch.where(target_lengths == lengths, (each * inside).sum(dim=1), torch.inf)
        return torch.where(target_lengths == 1, whole, by_frame)

    def frames_needed(self, target: Sequence[int]) -> int:
        return max(1, len(target))

    def best_path(self, emissions: torch.Tensor) -> list[int]:
        """The utterance's one label, on every frame."""
        return [int(emissions.mean(dim=0).argmax())] * len(emissions)
