"""Sums, extremes, softmax and sorting."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from ..builder import Builder
from ..graph import Unsupported
from ..sizes import Dim, product
from ..values import Value
from .indexing import resized
from .table import OPERATIONS, operation

Selection = int | Sequence[int] | None


def _dims(x: Value, dim: Selection) -> list[int]:
    chosen = [dim] if isinstance(dim, int) else dim or range(x.rank)
    return [own % x.rank for own in chosen] if x.rank else []


def _reduce(op: str, g: Builder, x: Value, dim: Selection = None, keepdim: bool = False, **_: Any) -> Value:
    """Booleans are reduced as integers, so `any` is a maximum and `all` a minimum."""
    x = g.value(g.value(x, g.dtype), torch.int32 if g.dtype == torch.bool else None)
    return g.value(g.reshaped(g.reduced_in_stages(op, x, _dims(x, dim)), g.shape), g.dtype)


def _index_of_extreme(op: str, g: Builder, x: Value, dim: int | None = None, keepdim: bool = False) -> Value:
    if dim is None:
        x, dim = g.reshaped(x, (product(x.shape),)), 0
    found = g.wrap(g.add(op, g.arranged(x), axis=x.axis(dim)), resized(x, dim, 1), torch.int64, x.order)
    return g.reshaped(found, g.shape)


def _extreme(kind: str, g: Builder, x: Value, dim: int | None = None, keepdim: bool = False) -> Value | list[Value]:
    values = _reduce(f"Reduce{kind}", g, x, dim)
    return values if dim is None else [values, _index_of_extreme(f"Arg{kind}", g, x, dim)]


def _softmax(op: str, g: Builder, x: Value, dim: int, *_: Any) -> Value:
    return g.result(g.add(op, g.arranged(g.value(x, g.dtype)), axis=x.axis(dim)), x.order)


_REDUCTIONS = {"sum": "Sum", "mean": "Mean", "prod": "Prod", "amax": "Max", "amin": "Min", "any": "Max", "all": "Min"}
OPERATIONS.update({name: partial(_reduce, f"Reduce{op}") for name, op in _REDUCTIONS.items()})
OPERATIONS.update(
    argmax=partial(_index_of_extreme, "ArgMax"),
    argmin=partial(_index_of_extreme, "ArgMin"),
    **dict.fromkeys(("max.dim", "max.default"), partial(_extreme, "Max")),
    **dict.fromkeys(("min.dim", "min.default"), partial(_extreme, "Min")),
    **dict.fromkeys(("_softmax", "softmax.int"), partial(_softmax, "Softmax")),
    **dict.fromkeys(("_log_softmax", "log_softmax.int"), partial(_softmax, "LogSoftmax")),
)


def moments(g: Builder, x: Value, dims: Sequence[int]) -> tuple[Value, Value, Value]:
    """The mean, `x` less the mean, and the biased variance."""
    mean = g.reduced_in_stages("ReduceMean", x, dims)
    centred = g.pointwise("Sub", x, mean)
    return mean, centred, g.reduced_in_stages("ReduceMean", g.pointwise("Mul", centred, centred), dims)


@operation("var_mean.correction")
def variance_and_mean(
    g: Builder, x: Value, dim: Selection = None, *, correction: float | None = None, keepdim: bool = False
) -> list[Value]:
    mean, _, spread = moments(g, x, _dims(x, dim))
    if correction != 0:
        count = product(x.sizes(_dims(x, dim)))
        freedom = g.pointwise("Sub", count, 1 if correction is None else correction)
        spread = g.pointwise("Mul", spread, g.pointwise("Div", count, freedom))
    return [g.reshaped(spread, g.shape), g.reshaped(mean, g.shape)]


@operation("var.correction")
def variance(g: Builder, *arguments: Any, **options: Any) -> Value:
    return variance_and_mean(g, *arguments, **options)[0]


@operation("linalg_vector_norm")
def vector_norm(g: Builder, x: Value, ord: float = 2, dim: Selection = None, *_: Any, **__: Any) -> Value:
    size = g.pointwise("Abs", x)
    if ord in (float("inf"), float("-inf")):
        return _reduce("ReduceMax" if ord > 0 else "ReduceMin", g, size, dim)
    if ord == 0:
        return _reduce("ReduceSum", g, g.pointwise("Sign", size), dim)
    return g.pointwise("Pow", _reduce("ReduceSum", g, g.pointwise("Pow", size, ord), dim), 1 / ord)


@operation("cumsum")
def running_sum(g: Builder, x: Value, dim: int, **_: Any) -> Value:
    # PyTorch too keeps the sum in double.
    return _cumulative_sum(g, g.value(x, torch.float64 if g.dtype.is_floating_point else torch.int64), dim)


def _cumulative_sum(g: Builder, x: Value, dim: int) -> Value:
    return g.wrap(g.add("CumSum", g.arranged(x), g.tensor(x.axis(dim))), x.shape, x.dtype, x.order)


@operation("cumprod")
def running_product(g: Builder, x: Value, dim: int, **_: Any) -> Value:
    """From the sum of the logarithms, and the number of negative factors."""
    if not g.dtype.is_floating_point:
        raise Unsupported("on integers")
    wide = partial(g.pointwise, within=torch.float64)
    negatives = _cumulative_sum(g, g.value(g.pointwise("Less", x, 0, gives=torch.bool), torch.float64), dim)
    return wide("Mul", wide("Exp", _cumulative_sum(g, wide("Log", wide("Abs", x)), dim)), wide("Pow", -1, negatives))


@operation("topk")
def top(g: Builder, x: Value, k: Dim, dim: int = -1, largest: bool = True, sorted: bool = True) -> list[Value]:
    values, indices = g.graph.add_many("TopK", 2, g.tensor(x), g.sizes.one(k), axis=dim, largest=int(largest))
    return [g.result(values), g.wrap(indices, g.shape, torch.int64)]


@operation("sort")
def sort(g: Builder, x: Value, dim: int = -1, descending: bool = False, stable: bool | None = None) -> list[Value]:
    return top(g, x, x.shape[dim], dim, descending)
