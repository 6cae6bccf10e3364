"""Which frames of a padded batch are real."""

import inspect
from functools import cache, cached_property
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
        self._device = device

    @cached_property
    def real(self) -> torch.Tensor:
        """Booleans of shape (batch, time)."""
        return (torch.arange(int(self.lengths.max())) < self.lengths[:, None]).to(self._device)

    @cached_property
    def mask(self) -> torch.Tensor:
        """`real` in four dimensions, so that it broadcasts against the input."""
        return self.real[:, :, None, None].movedim((0, 1), (self.batch_dim, self.time_dim))

    def filled(self, x: torch.Tensor, value: float = 0) -> torch.Tensor:
        """`x` with its padding set to `value`."""
        return torch.where(self.mask, x, value)


def accepts(module: Any, parameter: str) -> bool:
    """Whether the module's `forward` has this parameter."""
    return parameter in _parameters(type(module).forward)


@cache
def _parameters(forward: Any) -> frozenset[str]:
    return frozenset(inspect.signature(forward).parameters)
