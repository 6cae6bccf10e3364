"""Samples and emissions as NumPy arrays, which is how they travel where torch may not be imported."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch

Samples = NDArray[np.float32]
Emissions = NDArray[np.floating[Any]]


def head_of(blocks: Iterable[Samples], most: int) -> tuple[Samples, Iterator[Samples] | None]:
    """The first blocks as one array, and the rest. If all of them hold at most `most` samples, the rest is None."""
    rest, head, count = iter(blocks), [np.zeros(0, np.float32)], 0
    for block in rest:
        head.append(block)
        if (count := count + len(block)) > most:
            return np.concatenate(head), rest
    return np.concatenate(head), None


def as_array(emissions: "torch.Tensor | Emissions") -> Emissions:
    if isinstance(emissions, np.ndarray):
        return emissions
    return (emissions if emissions.element_size() >= 4 else emissions.float()).numpy(force=True)


def as_tensor(emissions: "torch.Tensor | Emissions") -> "torch.Tensor":
    import torch

    return torch.as_tensor(emissions)
