"""RMS norm over one dimension."""

import torch

from layerline_plugins.blocks import like


class RootMeanSquare(torch.nn.Module):
    def __init__(self, size: int, dim: int = 3, epsilon: float = 1e-6) -> None:
        super().__init__()
        self.dim, self.epsilon = dim, epsilon
        self.weight = torch.nn.Parameter(torch.ones(size))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        last = x.movedim(self.dim, 3)
        return torch.nn.functional.rms_norm(last, self.weight.shape, like(self.weight, x), self.epsilon).movedim(
            3, self.dim
        )
