"""Pooling over the last two dimensions."""

import torch
from torch.nn import functional

from layerline import Window


class Pool(torch.nn.Module):
    def __init__(self, along: Window, across: Window) -> None:
        super().__init__()
        self.along, self.across = along, across
        self.kernel, self.stride = (across.kernel, along.kernel), (across.stride, along.stride)
        self.pads_at_all = along.all_pads | across.all_pads != {(0, 0)}

    def padded(self, x: torch.Tensor) -> torch.Tensor:
        if not self.pads_at_all:
            return x
        return functional.pad(x, (*self.along.pads(x.shape[3]), *self.across.pads(x.shape[2])), value=self.along.fill)

    def extra_repr(self) -> str:
        return f"kernel={self.kernel}, stride={self.stride}"


class MaxPool(Pool):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return functional.max_pool2d(self.padded(x), self.kernel, self.stride)


class AveragePool(Pool):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return functional.avg_pool2d(self.padded(x), self.kernel, self.stride)
