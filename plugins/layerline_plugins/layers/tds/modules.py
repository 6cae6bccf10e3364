"""The linear part of a time-depth separable block."""

import torch
from torch.nn import functional

from ..weighted.modules import Linear


class FeedForward(torch.nn.Module):
    def __init__(self, features: int, inner: int, dropout: float) -> None:
        super().__init__()
        self.linear1 = Linear(features, inner)
        self.linear2 = Linear(inner, features)
        self.dropout = dropout

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        frames = x.transpose(1, 3)
        hidden = functional.dropout(functional.relu(self.linear1(frames.flatten(2))), self.dropout, self.training)
        y = functional.dropout(self.linear2(hidden), self.dropout, self.training)
        return torch.unflatten(y, 2, frames.shape[2:]).transpose(1, 3)
