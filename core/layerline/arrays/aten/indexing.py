"""Making, cutting, joining and rearranging arrays."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch

from .elementwise import where
from .reductions import total
from .table import Array, Ops, broadcastable, implement_all, implements, index_on, move_dim, resized


def _full(ops: Ops, shape: Sequence[int], value: Any, dtype: torch.dtype | None) -> Array:
    kinds = {bool: torch.bool, int: torch.int64}
    return ops.full(shape, value, dtype or kinds.get(type(value), torch.float32))


@implements("arange.start arange.start_step")
def arange(ops: Ops, start: float, end: float, step: float = 1, dtype: torch.dtype | None = None) -> Array:
    whole = all(isinstance(number, int) for number in (start, end, step))
    steps = ops.xp.arange(max(math.ceil((end - start) / step), 0))
    return ops.cast(steps, torch.int64 if whole else torch.float64) * step + start


@implements("slice.Tensor")
def sliced(ops: Ops, x: Array, dim: int, start: int | None, end: int | None, step: int) -> Array:
    return index_on(x, dim, slice(*slice(start, end, step).indices(x.shape[dim])))


@implements("narrow")
def narrow(ops: Ops, x: Array, dim: int, start: int, length: int) -> Array:
    start += x.shape[dim] if start < 0 else 0
    return index_on(x, dim, slice(start, start + length))


@implements("split_with_sizes")
def split_with_sizes(ops: Ops, x: Array, sizes: Sequence[int], dim: int) -> list[Array]:
    return [index_on(x, dim, slice(*ends)) for ends in itertools.pairwise([0, *itertools.accumulate(sizes)])]


@implements("split.Tensor")
def split(ops: Ops, x: Array, size: int, dim: int) -> list[Array]:
    return [sliced(ops, x, dim, start, start + size, 1) for start in range(0, x.shape[dim], size)]


@implements("cat")
def cat(ops: Ops, parts: list[Array], dim: int) -> Array:
    filled = [part for part in parts if 0 not in part.shape] or parts
    return ops.xp.concatenate(filled, axis=dim % len(filled[0].shape))


@implements("index_select")
def take(ops: Ops, x: Array, dim: int, index: Array) -> Array:
    return ops.xp.take(x, ops.view(index, -1) if not index.shape else index, axis=dim % len(x.shape))


@implements("flip")
def flip(ops: Ops, x: Array, dims: Sequence[int]) -> Array:
    for dim in dims:
        x = take(ops, x, dim, arange(ops, x.shape[dim] - 1, -1, -1))
    return x


@implements("gather")
def gather(ops: Ops, x: Array, dim: int, index: Array, sparse_grad: bool = False) -> Array:
    dim %= len(x.shape)
    covered = x[tuple(slice(None if own == dim else size) for own, size in enumerate(index.shape))]
    return ops.xp.take_along_axis(covered, index, axis=dim)


@implements("unfold")
def unfold(ops: Ops, x: Array, dim: int, size: int, step: int) -> Array:
    starts = arange(ops, 0, x.shape[dim] - size + 1, step)
    return move_dim(ops, take(ops, x, dim, ops.view(starts, -1, 1) + arange(ops, 0, size)), dim % len(x.shape) + 1, -1)


@implements("diagonal")
def diagonal(ops: Ops, x: Array, offset: int, first: int, second: int) -> Array:
    rank = len(x.shape)
    first, second = first % rank, second % rank
    x = ops.xp.transpose(x, (*(dim for dim in range(rank) if dim not in (first, second)), first, second))
    (rows, columns), row, column = x.shape[-2:], max(-offset, 0), max(offset, 0)
    places = arange(ops, 0, min(rows - row, columns - column)) * (columns + 1) + (row * columns + column)
    return take(ops, ops.view(x, *x.shape[:-2], rows * columns), -1, places)


@implements("index.Tensor _unsafe_index.Tensor")
def index(ops: Ops, x: Array, indices: Sequence[Array | None]) -> Array:
    dims = [dim for dim, own in enumerate(indices) if own is not None]
    others = [dim for dim in range(len(x.shape)) if dim not in dims]
    flat: Any = 0
    for dim, places in ((dim, own) for dim, own in enumerate(indices) if own is not None):
        if ops.dtype_of(places) == torch.bool:
            raise NotImplementedError("with a mask")
        places = ops.cast(places, torch.int64)
        flat = flat * x.shape[dim] + where(ops, places < 0, places + x.shape[dim], places)
    # Adjacent indices leave their result in their own place, and others put it first.
    before = dims[0] if dims[-1] - dims[0] < len(dims) else 0
    sizes = [x.shape[dim] for dim in others]
    x = ops.xp.transpose(x, (*others[:before], *dims, *others[before:]))
    return ops.xp.take(ops.view(x, *sizes[:before], -1, *sizes[before:]), flat, axis=before)


@implements("index_put")
def index_put(ops: Ops, x: Array, indices: Sequence[Array | None], values: Array, accumulate: bool) -> Array:
    given = [(dim, own) for dim, own in enumerate(indices) if own is not None]
    dim, places = given[0]
    is_mask = ops.dtype_of(places) == torch.bool
    if len(given) > 1 or (math.prod(values.shape) > 1 if is_mask else len(places.shape) > 1):
        raise NotImplementedError("with anything but one list of places, or one mask and one value")
    if is_mask:
        mask = ops.view(places, *places.shape, *[1] * (len(x.shape) - dim - len(places.shape)))
        value = ops.cast(ops.view(values, ()), ops.dtype_of(x))
        return where(ops, mask, x + value if accumulate else value, x)
    places = broadcastable(ops, ops.view(where(ops, places < 0, places + x.shape[dim], places), -1), dim, len(x.shape))
    shape = resized(x.shape, dim, places.shape[dim])
    return _scatter(ops, x, dim, ops.expand(places, shape), ops.expand(values, shape), accumulate)


def _scatter(ops: Ops, x: Array, dim: int, places: Array, source: Any, adds: bool) -> Array:
    """Scatter by comparing each index with every possible one, since immutable arrays have no common scatter."""
    rank = len(x.shape)
    dim %= rank
    if isinstance(source, int | float):
        source = ops.full(places.shape, source, ops.dtype_of(x))
    source = ops.cast(source[tuple(map(slice, places.shape))], ops.dtype_of(x))
    spare = [n for own in reversed(range(rank)) for n in (0, 0 if own == dim else x.shape[own] - places.shape[own])]
    places, source = ops.pad(places, spare, value=-1), ops.pad(source, spare)
    apart = resized(places.shape, dim, 1, places.shape[dim])
    hits = ops.view(places, apart) == broadcastable(ops, arange(ops, 0, x.shape[dim]), dim, rank + 1)
    if adds:
        return x + total(ops, where(ops, hits, ops.view(source, apart), 0), dim + 1)
    last = ops.max(
        where(ops, hits, broadcastable(ops, arange(ops, 0, places.shape[dim]), dim + 1, rank + 1), -1), dim + 1
    ).values
    return where(ops, last >= 0, gather(ops, source, dim, ops.clamp(last, 0)), x)


@implements("slice_scatter")
def slice_scatter(ops: Ops, x: Array, source: Array, dim: int, start: int | None, end: int | None, step: int) -> Array:
    places = list(range(x.shape[dim]))
    places[start:end:step] = range(x.shape[dim], x.shape[dim] + source.shape[dim])
    return take(ops, cat(ops, [x, ops.cast(source, ops.dtype_of(x))], dim), dim, ops.asarray(places))


@implements("select_scatter")
def select_scatter(ops: Ops, x: Array, source: Array, dim: int, place: int) -> Array:
    place %= x.shape[dim]
    return slice_scatter(ops, x, ops.view(source, resized(x.shape, dim, 1)), dim, place, place + 1, 1)


def above_diagonal(ops: Ops, rows: int, columns: int) -> Array:
    """For each entry of a matrix, how far it lies above the diagonal."""
    return arange(ops, 0, columns) - ops.view(arange(ops, 0, rows), rows, 1)


def _filled_like(ops: Ops, x: Array, shape: Sequence[int] | None, value: Any, dtype: torch.dtype | None) -> Array:
    return ops.full(x.shape if shape is None else shape, value, dtype or ops.dtype_of(x))


implement_all(
    {
        "alias": lambda ops, x: x,
        "view": lambda ops, x, shape: ops.view(x, shape),
        "permute": lambda ops, x, order: ops.xp.transpose(x, tuple(order)),
        "expand": lambda ops, x, sizes, implicit=False: ops.expand(x, sizes),
        "expand_as": lambda ops, x, other: ops.expand(x, tuple(other.shape)),
        "copy": lambda ops, x, source, non_blocking=False: ops.expand(source, tuple(x.shape)),
        "repeat": lambda ops, x, counts: ops.repeat(x, counts),
        "select.int": lambda ops, x, dim, place: index_on(x, dim, range(x.shape[dim])[place]),
        "chunk": lambda ops, x, count, dim: split(ops, x, -(-x.shape[dim] // count), dim),
        "stack": lambda ops, parts, dim: ops.xp.stack(parts, dim % (len(parts[0].shape) + 1)),
        "embedding": lambda ops, table, ids, *_: ops.xp.take(table, ids, axis=0),
        "scatter.src scatter.value": lambda ops, x, dim, places, source: _scatter(ops, x, dim, places, source, False),
        "scatter_add": lambda ops, x, dim, places, source: _scatter(ops, x, dim, places, source, True),
        "triu": lambda ops, x, offset: where(ops, above_diagonal(ops, *x.shape[-2:]) >= offset, x, 0),
        "tril": lambda ops, x, offset: where(ops, above_diagonal(ops, *x.shape[-2:]) <= offset, x, 0),
        "pad": lambda ops, x, amounts, mode, value: ops.pad(x, amounts, mode, value),
        "constant_pad_nd": lambda ops, x, amounts, value: ops.pad(x, amounts, value=value),
        "arange": lambda ops, end, dtype: arange(ops, 0, end),
        "linspace": lambda ops, start, end, steps, dtype: ops.linspace(start, end, steps, dtype),
        "scalar_tensor": lambda ops, value, dtype: ops.full((), value, dtype or torch.float32),
        "full": _full,
        "zeros empty.memory_format": lambda ops, shape, dtype: _full(ops, shape, 0.0, dtype),
        "ones": lambda ops, shape, dtype: _full(ops, shape, 1.0, dtype),
        "fill.Scalar": lambda ops, x, value: ops.fill(x, value),
        "full_like": lambda ops, x, value, dtype: _filled_like(ops, x, None, value, dtype),
        "zeros_like empty_like": lambda ops, x, dtype: _filled_like(ops, x, None, 0, dtype),
        "ones_like": lambda ops, x, dtype: _filled_like(ops, x, None, 1, dtype),
        "new_full": _filled_like,
        "new_zeros new_empty": lambda ops, x, shape, dtype: _filled_like(ops, x, shape, 0, dtype),
        "new_ones": lambda ops, x, shape, dtype: _filled_like(ops, x, shape, 1, dtype),
    }
)
