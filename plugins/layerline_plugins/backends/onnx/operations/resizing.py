"""Upsampling and adaptive pooling, one dimension at a time. ONNX's Resize rounds otherwise than PyTorch."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from ..builder import Builder, Operand
from ..values import Value
from .indexing import resized
from .products import matmul
from .shapes import counting
from .table import operation

Scales = Sequence[float] | None


def _in_float32(g: Builder, op: str, *operands: Operand) -> Value:
    return g.pointwise(op, *operands, within=torch.float32)


def _output_positions(g: Builder, dim: int) -> Value:
    return g.wrap(counting(g, g.shape[dim]), (g.shape[dim],), torch.int64)


def _input_step(g: Builder, x: Value, dim: int, scales: Scales) -> Value:
    return _in_float32(g, "Div", *((1, scales[dim - 2]) if scales else (x.shape[dim], g.shape[dim])))


def _gather_clamped(g: Builder, x: Value, dim: int, positions: Value) -> Value:
    within = _in_float32(g, "Min", positions, _in_float32(g, "Sub", x.shape[dim], 1))
    name = g.add("Gather", g.arranged(x), g.tensor(within, torch.int64), axis=x.axis(dim))
    return g.wrap(name, resized(x, dim, g.shape[dim]), x.dtype, x.order)


@operation("upsample_nearest1d.vec", "upsample_nearest2d.vec")
def nearest(g: Builder, x: Value, _: Any, scales: Scales) -> Value:
    for dim in range(2, x.rank):
        x = _gather_clamped(g, x, dim, _in_float32(g, "Mul", _output_positions(g, dim), _input_step(g, x, dim, scales)))
    return x


@operation("upsample_linear1d.vec", "upsample_bilinear2d.vec")
def linear(g: Builder, x: Value, _: Any, align_corners: bool, scales: Scales) -> Value:
    for dim in range(2, x.rank):
        if align_corners:
            gaps = _in_float32(g, "Max", _in_float32(g, "Sub", g.shape[dim], 1), 1)
            places = _in_float32(
                g, "Mul", _output_positions(g, dim), _in_float32(g, "Div", _in_float32(g, "Sub", x.shape[dim], 1), gaps)
            )
        else:
            centres = _in_float32(
                g, "Mul", _in_float32(g, "Add", _output_positions(g, dim), 0.5), _input_step(g, x, dim, scales)
            )
            places = _in_float32(g, "Max", _in_float32(g, "Sub", centres, 0.5), 0)
        before, after = (
            _gather_clamped(g, x, dim, places),
            _gather_clamped(g, x, dim, _in_float32(g, "Add", _in_float32(g, "Floor", places), 1)),
        )
        share = _in_float32(g, "Sub", places, _in_float32(g, "Floor", places))
        share = g.reshaped(share, share.shape + (1,) * (x.rank - dim - 1))
        x = g.pointwise("Add", before, g.pointwise("Mul", g.pointwise("Sub", after, before), share))
    return x


@operation("_adaptive_avg_pool2d")
def adaptive_average(g: Builder, x: Value, _: Any) -> Value:
    whole, swapped = partial(g.pointwise, within=torch.int64), [*range(x.rank - 2), -1, -2]
    for dim in (x.rank - 1, x.rank - 2):
        old, new = x.shape[-1], g.shape[dim]
        if old != new:
            # Counted in steps of 1 / (old * new), a window takes each entry that it overlaps.
            entries = whole("Mul", g.reshaped(g.wrap(counting(g, old), (old,), torch.int64), (old, 1)), new)
            ahead = whole("Sub", entries, whole("Mul", _output_positions(g, dim), old))
            sides = (
                whole("Less", ahead, old, gives=torch.bool),
                whole("Less", whole("Neg", ahead), new, gives=torch.bool),
            )
            taken = g.pointwise("Mul", *sides)
            x = matmul(g, x, g.pointwise("Div", taken, g.reduced("ReduceSum", taken, [0])))
        x = x.permuted(swapped)
    return x
