"""Emissions as NumPy arrays, which is how they travel where torch may not be imported."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch

Emissions = NDArray[np.floating[Any]]


def as_array(emissions: "torch.Tensor | Emissions") -> Emissions:
    if isinstance(emissions, np.ndarray):
        return emissions
    return (emissions if emissions.element_size() >= 4 else emissions.float()).numpy(force=True)


def as_tensor(emissions: "torch.Tensor | Emissions") -> "torch.Tensor":
    import torch

    return torch.as_tensor(emissions)
