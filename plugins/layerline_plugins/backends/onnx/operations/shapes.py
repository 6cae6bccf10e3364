"""Views, casts, padding, joining, and tensors made from sizes."""

from collections.abc import Sequence
from typing import Any

import attrs
import torch

from ..builder import Builder, Operand
from ..sizes import Dim, is_symbolic, product
from ..values import Value
from .table import OPERATIONS, operation

_BLANK = ("zeros", "new_zeros", "empty", "empty_like", "empty_strided", "empty_permuted")
_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


@operation("alias", "_to_copy")
def cast(g: Builder, x: Operand, *_: Any, **__: Any) -> Value:
    return g.value(x, g.dtype)


@operation("view")
def reshape(g: Builder, x: Operand, *_: Any) -> Value:
    return g.reshaped(g.value(x), g.shape)


@operation("permute")
def permute(g: Builder, x: Value, dims: Sequence[int]) -> Value:
    return x.permuted(dims)


@operation("expand")
def expand(g: Builder, x: Operand, *_: Any, **__: Any) -> Value:
    x = g.value(x, g.dtype)
    x = g.reshaped(x, (1,) * (len(g.shape) - x.rank) + x.shape)
    if all(own != 1 or size == 1 for own, size in zip(x.shape, g.shape, strict=True)):
        return x  # type: ignore[no-any-return]
    return g.result(g.add("Expand", g.arranged(x), g.sizes.vector([g.shape[dim] for dim in x.order])), x.order)


OPERATIONS.update(
    copy=lambda g, _, source, *__, **___: expand(g, source),
    scalar_tensor=lambda g, value, **_: g.value(value, g.dtype),
    **dict.fromkeys(("full", "full_like", "fill"), lambda g, _, value, **__: expand(g, value)),
    **dict.fromkeys(_BLANK, lambda g, *_, **__: expand(g, 0)),
)


@operation("arange", "arange.default", "arange.start")
def arange(g: Builder, *limits: Operand, **_: Any) -> Value:
    start, step = (limits[0] if len(limits) > 1 else 0), (limits[2] if len(limits) > 2 else 1)
    y = g.wrap(counting(g, g.shape[0]), g.shape, torch.int64)
    exact = torch.float64 if g.dtype.is_floating_point else torch.int64
    y = y if step == 1 else g.pointwise("Mul", y, step, within=exact)
    return g.value(y if start == 0 else g.pointwise("Add", y, start, within=exact), g.dtype)


def counting(g: Builder, count: Dim, step: int = 1) -> str:
    """`count` integers from 0."""
    return g.add("Range", *(g.tensor(size, torch.int64) for size in (0, product([count, step]), step)))


@operation("repeat")
def repeat(g: Builder, x: Operand, repeats: Sequence[Dim]) -> Value:
    x = g.value(x)
    x = g.reshaped(x, (1,) * (len(repeats) - x.rank) + x.shape)
    return g.result(g.add("Tile", g.tensor(x), g.sizes.vector(repeats)))


@operation("cat")
def concatenate(g: Builder, tensors: Sequence[Operand], dim: int = 0) -> Value:
    values = [x for x in (g.value(x, g.dtype) for x in tensors) if x.shape != (0,)]
    lead = next((x for x in values if x.name not in g.graph.constants), values[0])
    return g.result(g.add("Concat", *(g.arranged(x, lead.order) for x in values), axis=lead.axis(dim)), lead.order)


@operation("stack")
def stack(g: Builder, tensors: Sequence[Operand], dim: int = 0) -> Value:
    shape = tuple(1 if own == dim % len(g.shape) else size for own, size in enumerate(g.shape))
    return concatenate(g, [g.reshaped(g.value(x), shape) for x in tensors], dim)


@operation("constant_pad_nd")
def pad(g: Builder, x: Operand, amounts: Sequence[Dim], value: Operand = 0, mode: str = "constant") -> Value:
    x = g.value(x)
    if all(amount == 0 for amount in amounts):
        return x  # type: ignore[no-any-return]
    last_first = list(zip(amounts[::2], amounts[1::2], strict=True))
    pads = [(0, 0)] * (x.rank - len(last_first)) + last_first[::-1]
    fill = [g.tensor(value, x.dtype)] if value != 0 else []
    name = g.add("Pad", g.arranged(x), pad_vector(g, [pads[dim] for dim in x.order]), *fill, mode=mode)
    if value != 0 or mode != "constant" or any(not is_symbolic(amount) and amount < 0 for amount in amounts):
        return g.result(name, x.order)
    return attrs.evolve(g.result(name, x.order), zero_padding_of=(x, pads))


@operation("pad")
def pad_in_mode(g: Builder, x: Operand, amounts: Sequence[Dim], mode: str, value: Operand) -> Value:
    return pad(g, x, amounts, value or 0, _PAD_MODES[mode])


def pad_vector(g: Builder, pads: Sequence[tuple[Dim, Dim]]) -> str:
    return g.sizes.vector([sides[side] for side in (0, 1) for sides in pads])


@operation("tril")
def lower_triangle(g: Builder, x: Value, diagonal: Dim = 0, upper: int = 0) -> Value:
    return g.result(g.add("Trilu", g.tensor(x), g.tensor(diagonal, torch.int64), upper=upper))


@operation("triu")
def upper_triangle(g: Builder, x: Value, diagonal: Dim = 0) -> Value:
    return lower_triangle(g, x, diagonal, upper=1)
