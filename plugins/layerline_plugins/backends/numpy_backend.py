"""NumPy."""

from typing import Any

import numpy as np
import torch

from layerline import ArrayBackend


class _Namespace:
    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)

    def argsort(self, x: Any, axis: int, stable: bool) -> Any:
        """NumPy 1 has no `stable`."""
        return np.argsort(x, axis, "stable")


class NumpyBackend(ArrayBackend):
    name = "numpy"
    xp = _Namespace()

    def cast(self, x: Any, dtype: torch.dtype) -> Any:
        # Arithmetic on an array without dimensions gives a scalar.
        return np.asarray(x).astype(self.native_dtype(dtype), copy=False)
