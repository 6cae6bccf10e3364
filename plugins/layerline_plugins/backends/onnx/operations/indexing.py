"""Slices, gathers and scatters."""

from collections.abc import Sequence
from typing import Any

import torch

from layerline import Formula

from ..builder import Builder, Operand
from ..graph import Unsupported
from ..sizes import Dim, Dims, is_symbolic, product
from ..values import Value
from .shapes import counting
from .table import operation

_END = 2**63 - 1


@operation("slice")
def sliced(g: Builder, x: Operand, dim: int = 0, start: Dim = None, end: Dim = None, step: Dim = 1) -> Value:
    return _slice(g, g.value(x), g.shape, dim, start or 0, _END if end is None else end, step)


@operation("narrow")
def narrow(g: Builder, x: Operand, dim: int, start: Dim, length: Dim) -> Value:
    x = g.value(x)
    start = Formula("mod", start, x.shape[dim]) if is_symbolic(start) or start < 0 else start
    return sliced(g, x, dim, start, Formula("add", start, length))


def _slice(g: Builder, x: Value, shape: Dims, dim: int, start: Dim, end: Dim, step: Dim = 1) -> Value:
    if (start, step) == (0, 1) and end in (_END, x.shape[dim]):
        return x
    bounds = (g.sizes.one(size) for size in (start, end, x.axis(dim), step))
    return g.wrap(g.add("Slice", g.arranged(x), *bounds), shape, x.dtype, x.order)


@operation("split_with_sizes")
def split(g: Builder, x: Operand, sizes: Sequence[Dim], dim: int = 0) -> list[Value]:
    x = g.value(x)
    names = g.graph.add_many("Split", len(sizes), g.arranged(x), g.sizes.vector(sizes), axis=x.axis(dim))
    return [g.wrap(name, resized(x, dim, size), x.dtype, x.order) for name, size in zip(names, sizes, strict=True)]


def resized(x: Value, dim: int, size: Dim) -> Dims:
    return tuple(size if own == dim % x.rank else old for own, old in enumerate(x.shape))


@operation("flip")
def flip(g: Builder, x: Value, dims: Sequence[int]) -> Value:
    for dim in dims:
        x = _slice(g, x, x.shape, dim, -1, -_END, -1)
    return x


@operation("select")
def select(g: Builder, x: Operand, dim: int, index: Dim) -> Value:
    return gathered(g, x, dim, g.value(index, torch.int64))


@operation("index_select")
def gathered(g: Builder, x: Operand, dim: int, index: Operand) -> Value:
    return g.result(g.add("Gather", g.tensor(x), g.tensor(index, torch.int64), axis=dim))


@operation("embedding")
def embedding(g: Builder, weight: Operand, ids: Operand, *_: Any, **__: Any) -> Value:
    # Gather would count a negative id from the end. Moved past the end, it is refused as PyTorch refuses it.
    negative = g.pointwise("Less", ids, 0, within=torch.int64, gives=torch.bool)
    return gathered(g, weight, 0, g.pointwise("Where", negative, _END, ids, within=torch.int64))


@operation("gather")
def gather(g: Builder, x: Operand, dim: int, index: Operand, **_: Any) -> Value:
    return g.result(g.add("GatherElements", g.tensor(x), g.tensor(index), axis=dim))


@operation("unfold")
def unfold(g: Builder, x: Value, dim: int, size: int, step: int) -> Value:
    dim %= x.rank
    name = g.add("Gather", g.tensor(x), window_positions(g, g.shape[dim], size, step), axis=dim)
    return g.result(name, [*range(dim + 1), x.rank, *range(dim + 1, x.rank)])


def window_positions(g: Builder, count: Dim, size: int, step: int, dilation: int = 1) -> str:
    """`(count, size)` positions: those that each window reads."""
    starts = g.add("Unsqueeze", counting(g, count, step), g.graph.integers(1))
    return g.add("Add", starts, g.graph.integers(*range(0, size * dilation, dilation)))


@operation("index", "_unsafe_index")
def indexed(g: Builder, x: Operand, indices: Sequence[Operand]) -> Value:
    x = g.value(x)
    dims = [dim for dim, index in enumerate(indices) if index is not None]
    if any(indices[dim].dtype in (torch.bool, torch.uint8) for dim in dims):
        raise Unsupported("with a mask, which makes a size that depends on values")
    if len(dims) == 1:
        return gathered(g, x, dims[0], indices[dims[0]])
    flat: Operand = 0
    for dim in dims:
        position = g.pointwise("Mod", indices[dim], x.shape[dim], within=torch.int64)
        flat = g.pointwise(
            "Add", g.pointwise("Mul", flat, x.shape[dim], within=torch.int64), position, within=torch.int64
        )
    # As in NumPy, indexed dimensions that are not adjacent go to the front.
    before = list(range(dims[0])) if dims[-1] - dims[0] < len(dims) else []
    after = [dim for dim in range(x.rank) if dim not in before + dims]
    merged = g.arranged(x, before + dims + after, (*x.sizes(before), product(x.sizes(dims)), *x.sizes(after)))
    return g.result(g.add("Gather", merged, g.tensor(flat), axis=len(before)))


@operation("diagonal")
def diagonal(g: Builder, x: Value, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Value:
    dims = [dim1 % x.rank, dim2 % x.rank]
    x = x.permuted([*(dim for dim in range(x.rank) if dim not in dims), *dims])
    along = g.wrap(counting(g, g.shape[-1]), g.shape[-1:], torch.int64)
    positions = (g.pointwise("Add", along, max(0, shift), within=torch.int64) for shift in (-offset, offset))
    return indexed(g, x, [*[None] * (x.rank - 2), *positions])


@operation("index_put", "_unsafe_index_put")
def put(g: Builder, x: Operand, indices: Sequence[Operand], values: Operand, accumulate: bool = False) -> Value:
    x, values = g.value(x), g.value(values, g.dtype)
    if len(indices) == 1 and indices[0].dtype == torch.bool and not values.nesting:
        mask = g.value(indices[0])
        mask = g.reshaped(mask, mask.shape + (1,) * (x.rank - mask.rank))
        return g.pointwise("Where", mask, g.pointwise("Add", x, values) if accumulate else values, x)
    given = [(dim, g.value(index)) for dim, index in enumerate(indices) if index is not None]
    if len(given) > 1 or given[0][1].rank != 1 or given[0][1].dtype == torch.bool:
        raise Unsupported("with a mask, or with more than one list of indices")
    return _scatter_along(g, x, *given[0], values, "add" if accumulate else "none")


@operation("slice_scatter")
def write_slice(
    g: Builder, x: Operand, source: Operand, dim: int = 0, start: Dim = None, end: Dim = None, step: Dim = 1
) -> Value:
    x, source = g.value(x), g.value(source)
    everywhere = g.wrap(counting(g, x.shape[dim]), (x.shape[dim],), torch.int64)
    positions = _slice(g, everywhere, (source.shape[dim],), 0, start or 0, _END if end is None else end, step)
    return _scatter_along(g, x, dim, positions, source)


@operation("select_scatter")
def write_one(g: Builder, x: Operand, source: Operand, dim: int, index: Dim) -> Value:
    x = g.value(x)
    position = g.wrap(g.sizes.one(index), (1,), torch.int64)
    return _scatter_along(g, x, dim, position, g.reshaped(g.value(source), resized(x, dim, 1)))


def _scatter_along(g: Builder, x: Value, dim: int, positions: Value, source: Value, reduction: str = "none") -> Value:
    shape, count = g.sizes.vector(resized(x, dim, positions.shape[0])), positions.shape[0]
    along = g.reshaped(positions, tuple(count if own == dim % x.rank else 1 for own in range(x.rank)))
    index, values = (
        g.add("Expand", g.tensor(along, torch.int64), shape),
        g.add("Expand", g.tensor(source, g.dtype), shape),
    )
    return g.result(g.add("ScatterElements", g.tensor(x), index, values, axis=dim, reduction=reduction))


@operation("scatter")
def scatter(g: Builder, x: Operand, dim: int, index: Operand, source: Operand, reduction: str = "none") -> Value:
    index, source = g.value(index), g.value(source, g.dtype)
    shape = g.sizes.vector(index.shape)
    if source.rank:
        values = g.add("Slice", g.tensor(source), g.graph.integers(*[0] * index.rank), shape)
    else:
        values = g.add("Expand", source.name, shape)
    return g.result(g.add("ScatterElements", g.tensor(x), g.tensor(index), values, axis=dim, reduction=reduction))


@operation("scatter_add")
def scatter_add(g: Builder, x: Operand, dim: int, index: Operand, source: Operand) -> Value:
    return scatter(g, x, dim, index, source, "add")
