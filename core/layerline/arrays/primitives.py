"""The few primitives of an array library on which the ATen table builds."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Collection, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray

from .tensor_operations import TensorOperations, dtype_named

Array = Any
State = tuple[Array, ...]

_DTYPES = "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 float32 float64 complex64 complex128"


class ArrayPrimitives(TensorOperations):
    """The defaults suit any `xp` that is like NumPy."""

    xp: Any
    dtypes: ClassVar[Collection[torch.dtype]] = frozenset(map(dtype_named, _DTYPES.split()))

    def from_numpy(self, array: NDArray[Any]) -> Array:
        return self.xp.asarray(array)

    def to_numpy(self, x: Array) -> NDArray[Any]:
        return np.asarray(x)

    def native_dtype(self, dtype: torch.dtype) -> Any:
        """The library's own name for one of `dtypes`."""
        return np.dtype(str(dtype).removeprefix("torch."))

    def cast(self, x: Array, dtype: torch.dtype) -> Array:
        native = self.native_dtype(dtype)
        return x if x.dtype == native else x.astype(native)

    def computing(self) -> contextlib.AbstractContextManager[Any]:
        """The context in which every operation runs."""
        return np.errstate(all="ignore")

    def jit(self, function: Callable[[list[Array], Array], Array]) -> Callable[[list[Array], Array], Array]:
        """A faster form of a function of the weights and the input."""
        return function

    def convolve(self, x: Array, weight: Array, stride: Sequence[int], dilation: Sequence[int], groups: int) -> Array:
        """PyTorch's convolution in any number of dimensions, without padding or bias."""
        xp, taps = self.xp, self.windows(x, weight.shape[2:], stride, dilation)
        rows, _, *sizes = taps[0].shape
        columns = xp.reshape(xp.stack(taps, 2), (rows, groups, x.shape[1] // groups * len(taps), -1))
        y = xp.matmul(xp.reshape(weight, (groups, weight.shape[0] // groups, -1)), columns)
        return xp.reshape(y, (rows, weight.shape[0], *sizes))

    def windows(self, x: Array, kernel: Sequence[int], stride: Sequence[int], dilation: Sequence[int]) -> list[Array]:
        """For each position in a kernel that slides over the last dimensions, the slice of `x` that it reads."""
        lead = len(x.shape) - len(kernel)
        slices = [
            [slice(tap * d, size - (k - 1 - tap) * d, s) for tap in range(k)]
            for size, k, s, d in zip(x.shape[lead:], kernel, stride, dilation, strict=True)
        ]
        return [x[(*[slice(None)] * lead, *place)] for place in itertools.product(*slices)]

    def scan(
        self, step: Callable[[State, Array], tuple[State, Array]], state: State, x: Array, reverse: bool
    ) -> tuple[State, Array]:
        """Carry `state` along the first dimension of `x`. Gives the last state and the outputs, in the order of `x`."""
        outputs = []
        for index in range(x.shape[0])[:: -1 if reverse else 1]:
            state, y = step(state, x[index])
            outputs.append(y)
        return state, self.xp.stack(outputs[::-1] if reverse else outputs, 0)

    def erf(self, x: Array) -> Array:
        """Within 1.5e-7, by formula 7.1.26 of Abramowitz and Stegun."""
        t = 1 / (1 + 0.3275911 * self.xp.abs(x))
        terms = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)
        return self.xp.sign(x) * (1 - functools.reduce(lambda y, a: (y + a) * t, terms, 0.0) * self.xp.exp(-x * x))
