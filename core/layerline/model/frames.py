"""Which frames of a padded batch are real."""

import inspect
from functools import cache
from typing import Any

import torch


class Frames:
    """Given to a module whose `forward` has a parameter `frames`, when its input is a padded batch.

    Padding lies at the end of each row and may hold any finite values. What the module writes there is ignored.
    """

    def __init__(self, lengths: torch.Tensor, time_dim: int, batch_dim: int, device: torch.device) -> None:
        self.lengths = lengths
        """Each row's number of real frames, on the CPU."""
        self.time_dim = time_dim
        self.batch_dim = batch_dim
        self.real = (torch.arange(int(lengths.max())) < lengths[:, None]).to(device)
        """Booleans of shape (batch, time)."""
        self.mask = self.real[:, :, None, None].movedim((0, 1), (batch_dim, time_dim))
        """`real` in four dimensions, so that it broadcasts against the input."""

    def filled(self, x: torch.Tensor, value: float = 0) -> torch.Tensor:
        """`x` with its padding set to `value`."""
        return torch.where(self.mask, x, value)


def accepts(module: Any, parameter: str) -> bool:
    """Whether the module's `forward` has this parameter."""
    return parameter in _parameters(type(module).forward)


@cache
def _parameters(forward: Any) -> frozenset[str]:
    return frozenset(inspect.signature(forward).parameters)
