"""Which frames of a padded batch are real."""

import inspect
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch


class Frames:
    """Given to a module whose `forward` has a parameter `frames`, when its input is a padded batch.

    Padding lies at the end of each row and may hold any finite values. What the module writes there is ignored.
    """

    def __init__(
        self, counts: torch.Tensor, longest: int, time_dim: int, batch_dim: int, known: list[int] | None
    ) -> None:
        self._lengths = counts if known is None else torch.tensor(known, device="cpu")
        self.time_dim = time_dim
        self.batch_dim = batch_dim
        self.real = torch.arange(longest, device=counts.device) < counts[:, None]
        """Booleans of shape (batch, time)."""
        self.mask = self.real[:, :, None, None].movedim((0, 1), (batch_dim, time_dim))
        """`real` in four dimensions, so that it broadcasts against the input."""

    @property
    def lengths(self) -> torch.Tensor:
        """Each row's number of real frames, on the CPU."""
        return self._lengths.cpu()

    def filled(self, x: torch.Tensor, value: float = 0) -> torch.Tensor:
        """`x` with its padding set to `value`."""
        return torch.where(self.mask, x, value)


def integers_on(device: torch.device | None, values: Sequence[int]) -> torch.Tensor:
    """The values as a tensor. A GPU gets them as the arguments of kernels, since a CUDA graph can hold no copy."""
    if device is None or device.type == "cpu":
        return torch.tensor(values, device=device)
    tensor = torch.full((len(values),), values[0], device=device)
    for place, value in enumerate(values):
        if value != values[0]:
            tensor[place].fill_(value)
    return tensor


def accepts(module: Any, parameter: str) -> bool:
    """Whether the module's `forward` has this parameter."""
    return parameter in _parameters(type(module).forward)


@cache
def _parameters(forward: Any) -> frozenset[str]:
    return frozenset(inspect.signature(forward).parameters)
