"""Arithmetic, comparisons and activations."""

import math
from functools import partial
from typing import Any

import torch

from ..builder import Builder, Operand
from ..sizes import is_symbolic
from ..values import Value
from .table import OPERATIONS, operation

_SAME_NAME = (
    "abs acos acosh asin asinh atan atanh ceil cos cosh erf exp floor log neg pow reciprocal relu round sigmoid sign "
    "sin sinh sqrt tan tanh"
)
_OTHER_NAME = {"maximum": "Max", "minimum": "Min", "hardswish": "HardSwish"}
_COMPARISONS = {"eq": "Equal", "lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual"}


def _same_operator(op: str, g: Builder, *operands: Operand) -> Value:
    if op in ("Floor", "Ceil", "Round") and not g.dtype.is_floating_point:
        return g.value(operands[0])
    return g.pointwise(op, *operands)


def _compare(op: str, g: Builder, a: Operand, b: Operand) -> Value:
    common = torch.result_type(_dtype_example(g, a), _dtype_example(g, b))
    return g.pointwise(op, a, b, within=torch.int32 if common == torch.bool else common, gives=torch.bool)


def _dtype_example(g: Builder, x: Operand) -> Any:
    if isinstance(x, Value):
        return torch.empty((1,) * x.rank, dtype=x.dtype)
    return (1 if g.sizes.is_whole(x) else 1.0) if is_symbolic(x) else x


def _logical_or_bitwise(op: str, g: Builder, *operands: Operand) -> Value:
    return g.pointwise(op if g.dtype == torch.bool else f"Bitwise{op}", *operands)


OPERATIONS.update({name: partial(_same_operator, name.title()) for name in _SAME_NAME.split()})
OPERATIONS.update({name: partial(_same_operator, op) for name, op in _OTHER_NAME.items()})
OPERATIONS.update({name: partial(_compare, op) for name, op in _COMPARISONS.items()})
OPERATIONS.update(
    {
        f"{kind}_{op.lower()}": partial(_logical_or_bitwise, op)
        for kind in ("logical", "bitwise")
        for op in ("And", "Or", "Xor", "Not")
    }
)
OPERATIONS.update(
    ne=lambda g, a, b: g.pointwise("Not", _compare("Equal", g, a, b)),
    isnan=lambda g, x: g.pointwise("Not", _compare("Equal", g, x, x)),
    isinf=lambda g, x: _compare("Equal", g, g.pointwise("Abs", x, within=x.dtype), math.inf),
    rsqrt=lambda g, x: g.pointwise("Reciprocal", g.pointwise("Sqrt", x)),
    exp2=lambda g, x: g.pointwise("Pow", 2, x),
    log2=lambda g, x: g.pointwise("Mul", g.pointwise("Log", x), 1 / math.log(2)),
    log10=lambda g, x: g.pointwise("Mul", g.pointwise("Log", x), 1 / math.log(10)),
    log1p=lambda g, x: g.value(_in_double(g, "Log", _in_double(g, "Add", x, 1)), g.dtype),
    expm1=lambda g, x: g.value(_in_double(g, "Sub", _in_double(g, "Exp", x), 1), g.dtype),
    fmod=lambda g, a, b: g.pointwise("Mod", a, b, fmod=1),
    silu=lambda g, x: g.pointwise("Mul", x, g.pointwise("Sigmoid", x)),
    gelu=lambda g, x, approximate="none": g.pointwise("Gelu", x, approximate=approximate),
    leaky_relu=lambda g, x, negative_slope=0.01: g.pointwise("LeakyRelu", x, alpha=float(negative_slope)),
    erfc=lambda g, x: g.pointwise("Sub", 1, g.pointwise("Erf", x)),
)


def _in_double(g: Builder, op: str, *operands: Operand) -> Value:
    return g.pointwise(op, *operands, within=torch.float64)


@operation("add")
def add(g: Builder, a: Operand, b: Operand, alpha: float = 1) -> Value:
    return g.pointwise("Or" if g.dtype == torch.bool else "Add", a, scaled(g, b, alpha))


@operation("sub")
def subtract(g: Builder, a: Operand, b: Operand, alpha: float = 1) -> Value:
    return g.pointwise("Sub", a, scaled(g, b, alpha))


@operation("mul")
def multiply(g: Builder, a: Operand, b: Operand) -> Value:
    return g.pointwise("And" if g.dtype == torch.bool else "Mul", a, b)


def scaled(g: Builder, x: Operand, factor: Operand) -> Operand:
    return x if factor == 1 else g.pointwise("Mul", x, factor)


@operation("div")
def divide(g: Builder, a: Operand, b: Operand, rounding_mode: str | None = None) -> Value:
    if rounding_mode == "floor" and not g.dtype.is_floating_point:
        a = g.pointwise("Sub", a, g.pointwise("Mod", a, b))
    quotient = g.pointwise("Div", a, b)
    if rounding_mode is None or not g.dtype.is_floating_point:
        return quotient
    return g.pointwise("Floor", quotient) if rounding_mode == "floor" else truncate(g, quotient)


@operation("trunc")
def truncate(g: Builder, x: Value) -> Value:
    if not g.dtype.is_floating_point:
        return x
    return g.pointwise("Mul", g.pointwise("Sign", x), g.pointwise("Floor", g.pointwise("Abs", x)))


@operation("remainder")
def remainder(g: Builder, a: Operand, b: Operand) -> Value:
    if not g.dtype.is_floating_point:
        return g.pointwise("Mod", a, b)
    rest = g.pointwise("Mod", a, b, fmod=1)
    signs_differ = _compare("Less", g, g.pointwise("Mul", g.pointwise("Sign", rest), b), 0)
    return where(g, signs_differ, g.pointwise("Add", rest, b), rest)


@operation("atan2.default")
def angle(g: Builder, y: Operand, x: Operand) -> Value:
    # At the origin the quotient is 0 / 1, as the angle there is 0.
    origin = _compare("Equal", g, g.pointwise("Add", g.pointwise("Abs", x), g.pointwise("Abs", y)), 0)
    near = g.pointwise("Atan", g.pointwise("Div", y, where(g, origin, 1, x)))
    half_turn = where(g, _compare("Less", g, y, 0), -math.pi, math.pi)
    return where(g, _compare("Less", g, x, 0), g.pointwise("Add", near, half_turn), near)


@operation("where", "where.Scalar", "where.ScalarSelf", "where.ScalarOther")
def where(g: Builder, condition: Operand, a: Operand, b: Operand) -> Value:
    within = torch.int32 if g.dtype in (torch.bool, torch.int16) else g.dtype
    return g.value(g.pointwise("Where", condition, a, b, within=within), g.dtype)


@operation("masked_fill.Scalar", "masked_fill.Tensor")
def masked_fill(g: Builder, x: Operand, mask: Operand, value: Operand) -> Value:
    return where(g, mask, value, x)


@operation("clamp", "clamp_min", "hardtanh")
def clamp(g: Builder, x: Operand, min: Operand = None, max: Operand = None) -> Value:
    y = g.value(x, g.dtype)
    if all(isinstance(bound, int | float | None) for bound in (min, max)) and g.dtype.is_floating_point:
        bounds = (-math.inf if min is None else min), (math.inf if max is None else max)
        name = g.add("Clip", y.name, *(g.tensor(bound, g.dtype) for bound in bounds))
        return Value(name, y.stored, y.shape, y.order, y.dtype)
    y = y if min is None else g.pointwise("Max", y, min)
    return y if max is None else g.pointwise("Min", y, max)


@operation("clamp_max")
def clamp_from_above(g: Builder, x: Operand, max: Operand) -> Value:
    return clamp(g, x, None, max)


@operation("elu")
def elu(g: Builder, x: Value, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Operand:
    y = g.pointwise("Elu", scaled(g, x, input_scale), alpha=float(alpha))
    return scaled(g, y if input_scale == 1 else where(g, _compare("Greater", g, x, 0), x, y), scale)


@operation("glu")
def glu(g: Builder, x: Value, dim: int = -1) -> Value:
    halves = g.graph.add_many("Split", 2, g.arranged(x), axis=x.axis(dim), num_outputs=2)
    return g.result(g.add("Mul", halves[0], g.add("Sigmoid", halves[1])), x.order)
