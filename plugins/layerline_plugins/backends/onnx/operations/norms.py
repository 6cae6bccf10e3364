"""Layer, group and batch norm. Each gives its result first, and None for the statistics that only training needs."""

from collections.abc import Sequence
from typing import Any

import torch

from ..builder import Builder, Operand, is_short
from ..sizes import Dim, product
from ..values import Value
from .reductions import moments
from .table import operation


@operation("layer_norm")
def layer_norm(
    g: Builder, x: Value, sizes: Sequence[Dim], weight: Operand = None, bias: Operand = None, eps: float = 1e-5, *_: Any
) -> Value:
    return _affine(g, normalised(g, g.value(x), range(x.rank - len(sizes), x.rank), eps), weight, bias)


@operation("native_layer_norm")
def native_layer_norm(g: Builder, *arguments: Any) -> list[Value | None]:
    return [layer_norm(g, *arguments), None, None]


def normalised(g: Builder, x: Value, dims: Sequence[int], eps: float) -> Value:
    count = product(x.sizes(dims))
    if not is_short(count):
        # The fused kernel sums in one go: over 400,000 values its result is off by 7e-4.
        _, centred, variance = moments(g, x, dims)
        scale = g.pointwise("Reciprocal", g.pointwise("Sqrt", g.pointwise("Add", variance, eps)))
        return g.pointwise("Mul", centred, scale)
    # Only the dimensions that are in the way move, and they move to the end. That is the cheapest copy, and it takes
    # a convolution's channels to where a linear map wants them.
    kept = [dim for dim in x.order if dim not in dims]
    last_kept = max((x.axis(dim) for dim in x.nested(kept)), default=0)
    order = (*kept, *(dim for dim in x.order[last_kept:] + x.order[:last_kept] if dim in dims))
    stored = (product(x.sizes(kept)), count)
    gain, bias = (g.tensor(torch.full((count,), value), x.dtype) for value in (1, 0))
    name = g.add("LayerNormalization", g.arranged(x, order, stored), gain, bias, epsilon=eps)
    return Value(name, stored, x.shape, order, x.dtype)


def _affine(g: Builder, x: Value, weight: Operand, bias: Operand) -> Value:
    x = x if weight is None else g.pointwise("Mul", x, weight)
    return x if bias is None else g.pointwise("Add", x, bias)


def _per_channel(g: Builder, x: Value, *vectors: Operand) -> list[Value | None]:
    shape = (x.shape[1],) + (1,) * (x.rank - 2)
    return [None if vector is None else g.reshaped(g.value(vector), shape) for vector in vectors]


@operation("native_group_norm")
def group_norm(
    g: Builder, x: Value, weight: Operand, bias: Operand, rows: Dim, channels: int, rest: Dim, groups: int, eps: float
) -> list[Value | None]:
    y = g.reshaped(normalised(g, g.reshaped(x, (rows, groups, channels // groups, rest)), (2, 3), eps), x.shape)
    return [_affine(g, y, *_per_channel(g, x, weight, bias)), None, None]


@operation("batch_norm")
def batch_norm(
    g: Builder,
    x: Value,
    weight: Operand,
    bias: Operand,
    mean: Operand,
    variance: Operand,
    from_input: bool,
    momentum: float,
    eps: float,
    *_: Any,
) -> Value:
    """Instance norm too arrives as this, with statistics that come from the input."""
    if from_input:
        return _affine(g, normalised(g, x, [0, *range(2, x.rank)], eps), *_per_channel(g, x, weight, bias))
    scale = (variance.double() + eps).rsqrt() * (1 if weight is None else weight)
    shift = (0 if bias is None else bias) - mean * scale
    return _affine(g, x, *_per_channel(g, x, scale.to(g.dtype), shift.to(g.dtype)))


@operation("_native_batch_norm_legit_no_training")
def batch_norm_with_statistics(g: Builder, *arguments: Any) -> list[Value | None]:
    return [batch_norm(g, *arguments[:5], False, *arguments[5:]), None, None]


@operation("_native_batch_norm_legit.no_stats")
def batch_norm_without_statistics(g: Builder, *arguments: Any) -> list[Value | None]:
    return [batch_norm(g, *arguments[:3], None, None, *arguments[3:]), None, None]
