"""Squeeze-and-excitation, on `(batch, channels, width, time)`."""

import torch

from layerline import Frames
from layerline_plugins.blocks import Linear


class ChannelGate(torch.nn.Module):
    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.squeeze = Linear(channels, hidden)
        self.excite = Linear(hidden, channels)

    def forward(self, x: torch.Tensor, frames: Frames | None = None) -> torch.Tensor:
        if frames and frames.time_dim > 1:
            means = frames.filled(x).mean((2, 3)) / frames.mask.to(x.dtype).mean((2, 3))
        else:
            means = x.mean((2, 3))
        return x * torch.sigmoid(self.excite(torch.relu(self.squeeze(means))))[:, :, None, None]
