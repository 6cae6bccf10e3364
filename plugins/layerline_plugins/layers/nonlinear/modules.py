"""The activations that `torch.nn` lacks, or has in another form."""

import torch

from layerline import Frames

from ..weighted.modules import like


class Log(torch.nn.Module):
    def forward(self, x: torch.Tensor, frames: Frames | None = None) -> torch.Tensor:
        # The log of zero padding would put NaN into the gradients.
        return torch.log(frames.filled(x, 1) if frames else x)


class Exp(torch.nn.Module):
    def forward(self, x: torch.Tensor, frames: Frames | None = None) -> torch.Tensor:
        # Padding may hold any finite value, and must stay finite.
        return torch.exp(frames.filled(x) if frames else x)


class SquaredReLU(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.relu() ** 2


class PReLU(torch.nn.Module):
    """PReLU with its slopes on the last dimension, where PyTorch's has them on dimension 1."""

    def __init__(self, count: int, slope: float) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.full((count,), float(slope)))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.where(x >= 0, x, x * like(self.weight, x))


class Swish(torch.nn.Module):
    def __init__(self, beta: float) -> None:
        super().__init__()
        self.beta = beta

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.silu(x) if self.beta == 1 else x * torch.sigmoid(self.beta * x)


class TanhGELU(torch.nn.GELU):
    def __init__(self) -> None:
        super().__init__("tanh")


class Softmax(torch.nn.Softmax):
    """Softmax over the last dimension by default, where PyTorch's guesses another."""

    def __init__(self, dim: int = -1) -> None:
        super().__init__(dim)
