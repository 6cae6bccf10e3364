"""Samples and emissions as NumPy arrays, which is how they travel where torch may not be imported."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..search import on_host

if TYPE_CHECKING:
    import torch

Samples = NDArray[np.float32]
Emissions = Any
"""A NumPy array or, on another device than the CPU, a tensor that stays there."""


def head_of(blocks: Iterable[Samples], most: int) -> tuple[Samples, Iterator[Samples] | None]:
    """The first blocks as one array, and the rest. If all of them hold at most `most` samples, the rest is None."""
    rest, head, count = iter(blocks), [np.zeros(0, np.float32)], 0
    for block in rest:
        head.append(block)
        if (count := count + len(block)) > most:
            return np.concatenate(head), rest
    return np.concatenate(head), None


def as_emissions(scores: "torch.Tensor") -> Emissions:
    return on_host(scores) if scores.is_cpu else scores


def as_tensor(emissions: Emissions) -> "torch.Tensor":
    import torch

    return torch.as_tensor(emissions)
