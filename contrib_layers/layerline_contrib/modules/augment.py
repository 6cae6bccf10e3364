"""SpecAugment, on `(batch, any, frequency, time)`."""

import torch

from layerline import Frames


class Masking(torch.nn.Module):
    def __init__(self, bins: int, freq_masks: int, frames: int, share: float, time_masks: int, mean: bool) -> None:
        super().__init__()
        self.bins, self.freq_masks = bins, freq_masks
        self.frames, self.share, self.time_masks = frames, share, time_masks
        self.mean = mean

    def forward(self, x: torch.Tensor, frames: Frames | None = None) -> torch.Tensor:
        if not self.training:
            return x
        rows, _, bins, longest = x.shape
        lengths = frames.lengths if frames else torch.full((rows,), longest)
        widest = (self.share * lengths.double()).long().clamp(max=self.frames)
        in_time = _bands(self.time_masks, widest, lengths, longest)
        in_frequency = _bands(
            self.freq_masks, torch.full((rows,), min(self.bins, bins)), torch.full((rows,), bins), bins
        )
        masked = in_time.to(x.device)[:, None, None, :] | in_frequency.to(x.device)[:, None, :, None]
        if not self.mean:
            return x.masked_fill(masked, 0)
        sums = (frames.filled(x) if frames else x).detach().mean((1, 2)).sum(1)
        return torch.where(masked, (sums / lengths.to(x.device))[:, None, None, None], x)


def _bands(count: int, widest: torch.Tensor, sizes: torch.Tensor, places: int) -> torch.Tensor:
    """Booleans of `(rows, places)`: `count` bands a row, each from 1 to its `widest` wide and within its size."""
    draws = torch.rand(2, len(sizes), count, dtype=torch.float64)
    widths = ((draws[0] * widest[:, None]).long() + 1).minimum(widest[:, None])
    starts = (draws[1] * (sizes[:, None] - widths + 1)).long()
    offsets = torch.arange(places) - starts[..., None]
    return ((offsets >= 0) & (offsets < widths[..., None])).any(1)
