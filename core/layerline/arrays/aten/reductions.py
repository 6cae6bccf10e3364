"""Sums, extremes, statistics and sorting."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .elementwise import power, where
from .table import Array, Ops, implement_all, implements, index_on

Dims = int | Sequence[int] | None


def _axes(x: Array, dims: Dims) -> tuple[int, ...]:
    rank = len(x.shape)
    listed = [dims] if isinstance(dims, int) else dims or range(rank)
    return tuple(dim % rank for dim in listed) if rank else ()


def _count(x: Array, dims: Dims) -> int:
    return math.prod(x.shape[axis] for axis in _axes(x, dims))


def _in_sum_dtype(ops: Ops, x: Array, dtype: torch.dtype | None = None) -> Array:
    """`x` in the dtype in which PyTorch adds it up."""
    x = ops.cast(x, dtype) if dtype else x
    own = ops.dtype_of(x)
    return ops.cast(
        x, torch.promote_types(own, torch.float32) if own.is_floating_point or own.is_complex else torch.int64
    )


def _reduction(name: str, widens: bool) -> Callable[..., Array]:
    def function(ops: Ops, x: Array, dims: Dims = None, keepdim: bool = False, dtype: Any = None) -> Array:
        return getattr(ops.xp, name)(
            _in_sum_dtype(ops, x, dtype) if widens else x, axis=_axes(x, dims), keepdims=keepdim
        )

    return function


total = implements("sum sum.dim_IntList")(_reduction("sum", widens=True))
largest = implements("max amax")(_reduction("max", widens=False))
smallest = implements("min amin")(_reduction("min", widens=False))
implements("prod prod.dim_int")(_reduction("prod", widens=True))


@implements("mean mean.dim")
def mean(ops: Ops, x: Array, dims: Dims = None, keepdim: bool = False, dtype: Any = None) -> Array:
    return total(ops, x, dims, keepdim, dtype) / _count(x, dims)


@implements("var.correction")
def variance(ops: Ops, x: Array, dims: Dims = None, correction: float | None = None, keepdim: bool = False) -> Array:
    centred = x - mean(ops, x, dims, True)
    freedom = max(_count(x, dims) - (1 if correction is None else correction), 0)
    return total(ops, centred * centred, dims, keepdim) * (1 / freedom if freedom else math.inf)


@implements("linalg_vector_norm")
def vector_norm(ops: Ops, x: Array, order: float, dims: Dims, keepdim: bool, dtype: Any = None) -> Array:
    size = _in_sum_dtype(ops, ops.xp.abs(x), dtype)
    if math.isinf(order):
        return (largest if order > 0 else smallest)(ops, size, dims, keepdim)
    if order == 0:
        return total(ops, size != 0, dims, keepdim)
    return power(ops, total(ops, power(ops, size, order), dims, keepdim), 1 / order)


def _less_maximum(ops: Ops, x: Array, dim: int, dtype: Any) -> Array:
    x = _in_sum_dtype(ops, x, dtype if isinstance(dtype, torch.dtype) else None)
    return x - largest(ops, x, dim, True)


@implements("softmax.int _softmax")
def softmax(ops: Ops, x: Array, dim: int, dtype: Any = None) -> Array:
    raised = ops.xp.exp(_less_maximum(ops, x, dim, dtype))
    return raised / total(ops, raised, dim, True)


@implements("log_softmax.int _log_softmax")
def log_softmax(ops: Ops, x: Array, dim: int, dtype: Any = None) -> Array:
    shifted = _less_maximum(ops, x, dim, dtype)
    return shifted - ops.xp.log(total(ops, ops.xp.exp(shifted), dim, True))


@implements("argmax")
def argmax(ops: Ops, x: Array, dim: int | None, keepdim: bool) -> Array:
    if dim is None:
        return ops.view(ops.max(ops.view(x, -1), 0).indices, [1] * len(x.shape) if keepdim else [])
    return ops.max(x, dim, keepdim).indices


def _negated(ops: Ops, x: Array) -> Array:
    return -_in_sum_dtype(ops, x)


@implements("sort sort.stable")
def sort(ops: Ops, x: Array, dim: int, descending: bool, stable: bool | None = None) -> tuple[Array, Array]:
    axis = dim % len(x.shape)
    keys = _negated(ops, x) if descending else x
    if descending and ops.dtype_of(x).is_floating_point:
        keys = where(ops, ops.xp.isnan(keys), -math.inf, keys)
    order = ops.xp.argsort(keys, axis=axis, stable=True)
    return ops.xp.take_along_axis(x, order, axis=axis), order


@implements("median.dim")
def median(ops: Ops, x: Array, dim: int, keepdim: bool) -> list[Array]:
    middle = (x.shape[dim] - 1) // 2
    values, places = (index_on(part, dim, slice(middle, middle + 1)) for part in sort(ops, x, dim, False))
    top = ops.max(x, dim, True)
    is_nan = ops.xp.isnan(top.values)
    found = [where(ops, is_nan, top.values, values), where(ops, is_nan, top.indices, ops.cast(places, torch.int64))]
    return found if keepdim else [index_on(part, dim, 0) for part in found]


@implements("bucketize.Tensor")
def bucketize(ops: Ops, x: Array, edges: Array, out_int32: bool, right: bool) -> Array:
    x = ops.view(x, *x.shape, 1)
    return edges.shape[0] - total(ops, x < edges if right else x <= edges, -1)


@implements("topk")
def topk(ops: Ops, x: Array, count: int, dim: int, descending: bool, _sorted: bool) -> list[Array]:
    return [index_on(part, dim, slice(count)) for part in sort(ops, x, dim, descending)]


implement_all(
    {
        "max.dim": lambda ops, x, dim, keepdim: ops.max(x, dim, keepdim),
        "min.dim": lambda ops, x, dim, keep: (smallest(ops, x, dim, keep), argmax(ops, _negated(ops, x), dim, keep)),
        "argmin": lambda ops, x, dim, keepdim: argmax(ops, _negated(ops, x), dim, keepdim),
        "any any.dim any.dims": lambda ops, x, dims=None, keep=False: (
            total(ops, ops.cast(x, torch.bool), dims, keep) > 0
        ),
        "var_mean.correction": lambda ops, x, dims, correction, keepdim: (
            variance(ops, x, dims, correction, keepdim),
            mean(ops, x, dims, keepdim),
        ),
        "var.dim": lambda ops, x, dims, unbiased, keepdim: variance(ops, x, dims, int(unbiased), keepdim),
        "cumsum": lambda ops, x, dim, dtype: ops.xp.cumsum(_in_sum_dtype(ops, x, dtype), axis=dim % len(x.shape)),
        "cumprod": lambda ops, x, dim, dtype: ops.xp.cumprod(_in_sum_dtype(ops, x, dtype), axis=dim % len(x.shape)),
    }
)
