"""The eleven tensor operations, with PyTorch's semantics, on any backend's own arrays. None changes its input."""

import builtins
import contextlib
import functools
import math
import numbers
import operator
from collections.abc import Callable, Collection, Sequence
from typing import Any, ClassVar, Concatenate, NamedTuple, ParamSpec, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from ..errors import DtypeError, InputError

Array = Any
P = ParamSpec("P")
R = TypeVar("R")
Self = TypeVar("Self", bound="TensorOperations")


class OperationError(InputError, RuntimeError):
    """The arguments do not suit the operation. It is a `RuntimeError` as in PyTorch."""


class DimensionError(OperationError, IndexError):
    pass


class OperationDtypeError(OperationError, DtypeError):
    pass


class Maximum(NamedTuple):
    values: Array
    indices: Array


@functools.cache
def dtype_named(dtype: Any) -> torch.dtype:
    """PyTorch's dtype for a name, or for a dtype of any array library."""
    name = getattr(dtype, "__name__", None) or str(dtype)
    name = {"float": "float64", "int": "int64"}.get(name, name)
    found = getattr(torch, name.rpartition(".")[2].lower().rstrip("_"), None)
    if not isinstance(found, torch.dtype):
        raise OperationDtypeError(f"{dtype} is not a dtype of numbers")
    return found


def _in_backend_context(method: Callable[Concatenate[Self, P], R]) -> Callable[Concatenate[Self, P], R]:
    @functools.wraps(method)
    def in_context(self: Self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        with self.computing():
            return method(self, *args, **kwargs)

    return in_context


class TensorOperations:
    """The tensor operations of `ArrayBackend`. `ArrayPrimitives` supplies the methods that are only declared here."""

    xp: Any
    dtypes: ClassVar[Collection[torch.dtype]]

    def from_numpy(self, array: NDArray[Any]) -> Array:
        raise NotImplementedError

    def native_dtype(self, dtype: torch.dtype) -> Any:
        raise NotImplementedError

    def cast(self, x: Array, dtype: torch.dtype) -> Array:
        raise NotImplementedError

    def computing(self) -> contextlib.AbstractContextManager[Any]:
        raise NotImplementedError

    def dtype_of(self, x: Array) -> torch.dtype:
        return dtype_named(x.dtype)

    @_in_backend_context
    def asarray(self, a: ArrayLike) -> Array:
        """The backend's array with the values and dtype of `a`. The two may share memory."""
        return self.from_numpy(a.numpy(force=True) if isinstance(a, torch.Tensor) else np.asarray(a))

    @_in_backend_context
    def full(self, shape: Sequence[int], value: Any, dtype: torch.dtype) -> Array:
        return self.xp.full(tuple(shape), _converted(value, dtype), dtype=self.native_dtype(dtype))

    def fill(self, x: Array, value: Any) -> Array:
        """A new array of `x`'s shape and dtype that holds `value`."""
        return self.full(x.shape, _number(value, "value"), self.dtype_of(x))

    def zeros(self, x: Array) -> Array:
        """A new array of `x`'s shape and dtype that holds zeros."""
        return self.fill(x, 0)

    @_in_backend_context
    def uniform(self, x: Array, a: float = 0, b: float = 1, *, seed: int | None = None) -> Array:
        """A new array like `x`, drawn from `[a, b)`. Without a `seed` it follows `torch.manual_seed`."""
        dtype, a, b = self.dtype_of(x), _number(a, "a"), _number(b, "b")
        if not dtype.is_floating_point:
            raise OperationDtypeError(f"uniform draws floats, and x({dtype}) does not hold them")
        if not -torch.finfo(dtype).max <= a <= b <= torch.finfo(dtype).max:
            raise OperationError(f"uniform needs a <= b within the range of {dtype}, and got a={a}, b={b}")
        generator = np.random.default_rng(int(torch.randint(2**62, ())) if seed is None else seed)
        fractions = generator.random(tuple(x.shape))
        drawn = self.cast(self.from_numpy(np.asarray(a * (1 - fractions) + b * fractions)), dtype)
        # Rounding to the dtype can carry a value to b, or below a.
        low, high = (torch.tensor(end, dtype=dtype) for end in (a, b))
        lowest = low.nextafter(high).item() if low.item() < a else low.item()
        highest = high.nextafter(low).item() if high.item() >= b else high.item()
        return self.clamp(drawn, lowest, highest)

    @_in_backend_context
    def repeat(self, x: Array, *sizes: int | Sequence[int]) -> Array:
        """`x` tiled. More sizes than dimensions add leading ones."""
        counts = _sizes(sizes)
        if len(counts) < len(x.shape) or any(count < 0 for count in counts):
            raise OperationError(f"repeat needs a count of 0 or more for each dimension of {_shape(x)}, not {counts}")
        padded = (1,) * (len(counts) - len(x.shape)) + _shape(x)
        if 0 in (*counts, *padded):
            return self.full(list(map(operator.mul, counts, padded)), 0, self.dtype_of(x))
        return self.xp.tile(self.xp.reshape(x, padded), counts)

    @_in_backend_context
    def view(self, x: Array, *shape: int | Sequence[int]) -> Array:
        """`x` in another shape, of which one size may be -1."""
        asked, total = _sizes(shape), math.prod(x.shape)
        known = math.prod(size for size in asked if size != -1)
        sizes = tuple(total // known if size == -1 and known else size for size in asked)
        if asked.count(-1) > 1 or any(size < 0 for size in sizes) or math.prod(sizes) != total:
            raise OperationError(f"the shape {asked} is invalid for an array of shape {_shape(x)}")
        return self.xp.reshape(x, sizes)

    @_in_backend_context
    def expand(self, x: Array, *sizes: int | Sequence[int]) -> Array:
        """`x` broadcast. -1 keeps a size."""
        asked = _sizes(sizes)
        new = len(asked) - len(x.shape)
        if new >= 0:
            pairs = list(zip(x.shape, asked[new:], strict=True))
            shape = (*asked[:new], *(own if size == -1 else size for own, size in pairs))
            if all(own == 1 or size in (own, -1) for own, size in pairs) and all(size >= 0 for size in shape):
                return self.xp.broadcast_to(x, shape)
        raise OperationError(f"an array of shape {_shape(x)} cannot expand to {asked}")

    @_in_backend_context
    def clamp(self, x: Array, min: Any = None, max: Any = None) -> Array:
        """`x` within the bounds, which are numbers or arrays. Where `min > max` the result is `max`."""
        bounds = [
            (bound, limit) for bound, limit in ((min, self.xp.maximum), (max, self.xp.minimum)) if bound is not None
        ]
        if not bounds:
            raise OperationError("clamp needs min or max")
        dtype = self.dtype_of(x)
        for bound, _ in bounds:
            other = (
                self._meta_tensor_like(bound, self.dtype_of(bound)) if _is_array(bound) else _number(bound, "a bound")
            )
            dtype = torch.result_type(self._meta_tensor_like(x, dtype), other)
        limits = [(self.cast(b, dtype) if _is_array(b) else self.full((), b, dtype), limit) for b, limit in bounds]
        if 0 in x.shape:
            return self.full(x.shape, 0, dtype)
        y = self.cast(x, dtype)
        for bound, limit in limits:
            y = limit(y, bound)
        return y

    def _meta_tensor_like(self, x: Array, dtype: torch.dtype) -> torch.Tensor:
        return torch.empty((1,) * len(x.shape), dtype=dtype, device="meta")

    @_in_backend_context
    def sigmoid(self, x: Array) -> Array:
        dtype = own if (own := self.dtype_of(x)).is_floating_point else torch.float32
        if 0 in x.shape:
            return self.full(x.shape, 0, dtype)
        x = self.cast(x, torch.promote_types(dtype, torch.float32))
        small = self.xp.exp(-self.xp.abs(x))
        return self.cast(self.xp.where(x >= 0, self.full((), 1, self.dtype_of(x)), small) / (1 + small), dtype)

    @_in_backend_context
    def max(self, x: Array, dim: int | None = None, keepdim: bool = False) -> Any:
        """The largest value or, with `dim`, `(values, indices)`. NaN is the largest, and the first of equals wins."""
        shape = _shape(x)
        if dim is None:
            if 0 in shape:
                raise OperationError("max of an empty array needs a dim")
            return self.max(self.xp.reshape(x, (-1,)), 0).values
        rank = builtins.max(len(shape), 1)
        if not -rank <= dim < rank:
            raise DimensionError(f"dim must be from {-rank} to {rank - 1} for the shape {shape}, and is {dim}")
        if not shape:
            return self.max(self.xp.reshape(x, (1,)), 0)
        if shape[dim] == 0:
            raise DimensionError(f"max needs entries along dim {dim}, and the shape is {shape}")
        if 0 in shape:
            rest = (*shape[: dim % rank], *([1] if keepdim else []), *shape[dim % rank + 1 :])
            return Maximum(self.full(rest, 0, self.dtype_of(x)), self.full(rest, 0, torch.int64))
        values = self.xp.max(x, axis=dim % rank, keepdims=keepdim)
        indices = self.xp.reshape(self.xp.argmax(x, axis=dim % rank), _shape(values))
        return Maximum(self.xp.reshape(values, _shape(values)), self.cast(indices, torch.int64))

    @_in_backend_context
    def linspace(self, start: float, end: float, steps: int, dtype: Any = None) -> Array:
        """`steps` evenly spaced values, in float32 by default. `dtype` may be PyTorch's, NumPy's or the backend's."""
        wanted, steps = dtype_named(dtype or torch.float32), _sizes([steps])[0]
        if steps < 0:
            raise OperationError(f"linspace needs 0 or more steps, not {steps}")
        start, end = (_converted(_number(value, "each end"), wanted) for value in (start, end))
        if steps < 2:
            return self.full((steps,), start, wanted)
        # Each half counts from its own end, so that both ends are exact.
        index = self.cast(self.xp.arange(steps), torch.float64)
        first, step, last = (self.full((), n, torch.float64) for n in (start, (end - start) / (steps - 1), end))
        values = self.xp.where(index < steps // 2, first + step * index, last - step * (steps - 1 - index))
        return self.cast(values, wanted)

    @_in_backend_context
    def pad(self, x: Array, pad: Sequence[int], mode: str = "constant", value: Any = 0) -> Array:
        """`pad` holds `before, after` for the last dimension, then for the one before it. A negative number crops."""
        amounts, rank, value = _sizes([pad]), len(x.shape), 0 if value is None else _number(value, "value")
        pairs = list(zip(amounts[::2], amounts[1::2], strict=False))
        if len(amounts) % 2 or len(pairs) > rank:
            raise OperationError(f"pad needs two numbers for each of up to {rank} dimensions, not {amounts}")
        if mode != "constant":
            if mode not in _SOURCES:
                raise OperationError(f"the mode of pad is constant, reflect, replicate or circular, not {mode!r}")
            if value != 0 or not 1 <= len(pairs) <= 3 or rank - len(pairs) not in (1, 2):
                raise OperationError(
                    f"{mode} padding takes no value, and pads up to three dimensions after the first one or two"
                )
        for dim, (before, after) in zip(range(rank - 1, -1, -1), pairs, strict=False):
            if mode == "constant":
                x = self._pad_with_constant(x, dim, before, after, value)
            else:
                x = self.xp.take(x, self.from_numpy(_source_indices(mode, x.shape[dim], before, after)), axis=dim)
        return x

    def _pad_with_constant(self, x: Array, dim: int, before: int, after: int, value: Any) -> Array:
        start, stop = builtins.max(-before, 0), x.shape[dim] + min(after, 0)
        if stop < start:
            raise OperationError(f"pad cannot crop {(before, after)} from a size of {x.shape[dim]}")
        kept = x[(*[slice(None)] * dim, slice(start, stop))] if stop - start < x.shape[dim] else x
        left, right = (
            [self.full((*x.shape[:dim], n, *x.shape[dim + 1 :]), value, self.dtype_of(x))] if n > 0 else []
            for n in (before, after)
        )
        return self.xp.concatenate([*left, kept, *right], axis=dim) if left or right else kept


_SOURCES = ("reflect", "replicate", "circular")


def _source_indices(mode: str, size: int, before: int, after: int) -> Any:
    """For each entry of the padded dimension, the entry that it copies."""
    most = {"reflect": size - 1, "circular": size}.get(mode, math.inf)
    least = 0 if mode == "circular" else 1
    if size == 0 or max(before, after) > most or size + before + after < least:
        raise OperationError(f"{mode} padding of {(before, after)} does not suit a size of {size}")
    places = np.arange(-before, size + after, dtype=np.int64)
    if mode == "replicate":
        return places.clip(0, size - 1)
    if mode == "reflect":
        return size - 1 - np.abs(size - 1 - np.abs(places))
    start, kept = max(-before, 0), size + min(before, 0) + min(after, 0)
    if max(before, after) > kept:
        raise OperationError(f"circular padding of {(before, after)} would wrap around more than once")
    return start + (places - start) % max(kept, 1)


def _shape(x: Array) -> tuple[int, ...]:
    return tuple(x.shape)


def _is_array(value: Any) -> bool:
    return hasattr(value, "shape") and not isinstance(value, np.generic)


def _sizes(sizes: Sequence[Any]) -> tuple[int, ...]:
    """Separate sizes, or one sequence of them."""
    try:
        return tuple(map(operator.index, sizes[0] if len(sizes) == 1 and np.ndim(sizes[0]) else sizes))
    except TypeError:
        raise OperationDtypeError(f"sizes must be integers, and got {sizes}") from None


def _number(value: Any, name: str) -> Any:
    if not isinstance(value, numbers.Number | np.bool_):
        raise OperationDtypeError(f"{name} must be a number, not a {type(value).__name__}")
    return value.item() if isinstance(value, np.generic) else value


def _converted(value: Any, dtype: torch.dtype) -> Any:
    """`value` as `dtype` holds it: rounded, or refused where it does not fit."""
    try:
        # PyTorch checks less for a single entry.
        return torch.empty(2, dtype=dtype).fill_(value)[0].item()
    except (RuntimeError, OverflowError, ValueError):
        raise OperationError(f"the value {value} does not fit into {dtype}") from None
