"""MindSpore."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from layerline import ArrayBackend, Error, Program
from layerline.extras import import_extra

mindspore = import_extra("mindspore", "mindspore")
ops = mindspore.ops
Tensor = Any


def _is_float(x: Tensor) -> bool:
    return bool(x.is_floating_point())


def _booleans_as_integers(x: Tensor) -> Tensor:
    return x.astype(mindspore.int32) if x.dtype == mindspore.bool_ else x


def _pairwise(function: Callable[..., Tensor]) -> Any:
    """Wraps MindSpore's maximum or minimum, which skip NaN, to keep it as PyTorch's do."""

    def keeping_nan(a: Tensor, b: Tensor) -> Tensor:
        y = function(a, b)
        return ops.where(ops.isnan(a), a, ops.where(ops.isnan(b), b, y)) if _is_float(a) else y

    return staticmethod(keeping_nan)


def _extreme(function: Callable[..., Tensor]) -> Any:
    def keeping_nan(x: Tensor, axis: Any, keepdims: bool = False) -> Tensor:
        y = function(_booleans_as_integers(x), axis, keepdims).astype(x.dtype)
        if not _is_float(x):
            return y
        return ops.where(ops.any(ops.isnan(x), axis, keepdims), ops.full((), np.nan, dtype=x.dtype), y)

    return staticmethod(keeping_nan)


def _only_on_floats(function: Callable[[Tensor], Tensor]) -> Any:
    return staticmethod(lambda x: function(x) if _is_float(x) else x)


class _Namespace:
    """`mindspore.ops` under NumPy's names, and with the dtypes that its kernels for the CPU lack."""

    maximum, minimum = _pairwise(ops.maximum), _pairwise(ops.minimum)
    max, min = _extreme(ops.amax), _extreme(ops.amin)
    floor, ceil, round = _only_on_floats(ops.floor), _only_on_floats(ops.ceil), _only_on_floats(ops.round)
    power = staticmethod(ops.pow)
    concatenate = staticmethod(ops.cat)

    def __getattr__(self, name: str) -> Any:
        return getattr(ops, name.replace("arc", "a"))

    def arange(self, count: int) -> Tensor:
        return mindspore.Tensor(np.arange(count, dtype=np.int64))

    def full(self, shape: tuple[int, ...], value: Any, dtype: Any) -> Tensor:
        # `ops.full` passes its value through a float, which large integers do not survive.
        return mindspore.Tensor(np.full(shape, value, str(dtype).lower()))

    def sign(self, x: Tensor) -> Tensor:
        return (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype)

    def take(self, x: Tensor, index: Tensor, axis: int) -> Tensor:
        return ops.gather(x, index, axis)

    def take_along_axis(self, x: Tensor, index: Tensor, axis: int) -> Tensor:
        return ops.gather_elements(x, axis, index)

    def sum(self, x: Tensor, axis: Any, keepdims: bool = False) -> Tensor:
        return ops.sum(x, axis, keepdims)

    def prod(self, x: Tensor, axis: Any, keepdims: bool = False) -> Tensor:
        return ops.prod(x, axis, keepdims)

    def cumprod(self, x: Tensor, axis: int) -> Tensor:
        return ops.cumprod(x, axis)

    def argmax(self, x: Tensor, axis: int) -> Tensor:
        best = x == self.max(x, axis, True)
        return ops.argmax(_booleans_as_integers(ops.logical_or(best, ops.isnan(x))), axis)

    def argsort(self, x: Tensor, axis: int, stable: bool) -> Tensor:
        return ops.sort(_booleans_as_integers(x), axis)[1]


class MindSporeBackend(ArrayBackend):
    name = "mindspore"
    xp = _Namespace()

    def __init__(self) -> None:
        # On the CPU, queueing small operations for another thread costs many times more than running them.
        if mindspore.get_current_device().device_target == "CPU":
            mindspore.runtime.launch_blocking()

    def prepare(self, program: Program, precision: str) -> Callable[..., NDArray[Any]]:
        if np.lib.NumpyVersion(np.__version__) >= "2.0.0":
            raise Error(
                f"MindSpore's matrix product fails under NumPy {np.__version__}; "
                'in an environment of its own, run: pip install mindspore "numpy<2"'
            )
        return super().prepare(program, precision)

    def from_numpy(self, array: NDArray[Any]) -> Tensor:
        return mindspore.Tensor(np.asarray(array, order="C"))

    def to_numpy(self, x: Tensor) -> NDArray[Any]:
        return np.asarray(x.asnumpy())

    def native_dtype(self, dtype: torch.dtype) -> Any:
        return getattr(mindspore, "bool_" if dtype == torch.bool else str(dtype).removeprefix("torch."))

    def computing(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def convolve(
        self, x: Tensor, weight: Tensor, stride: Sequence[int], dilation: Sequence[int], groups: int
    ) -> Tensor:
        if x.ndim != 4 or x.dtype != mindspore.float32:
            return super().convolve(x, weight, stride, dilation, groups)
        return ops.conv2d(x, weight, stride=tuple(stride), dilation=tuple(dilation), groups=groups)

    def erf(self, x: Tensor) -> Tensor:
        return ops.erf(x)
