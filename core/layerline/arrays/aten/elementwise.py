"""Arithmetic, comparisons and activations."""

import math
import operator
from collections.abc import Callable
from typing import Any

import torch

from .table import Array, Ops, as_array_like, broadcastable, implement_all, implements, index_on


def _unary(name: str) -> Callable[..., Array]:
    return lambda ops, x: getattr(ops.xp, name)(x)


def _binary(name: str) -> Callable[..., Array]:
    return lambda ops, a, b: getattr(ops.xp, name)(as_array_like(ops, a, b), as_array_like(ops, b, a))


def _operator(function: Callable[[Any, Any], Any]) -> Callable[..., Array]:
    return lambda ops, a, b: function(a, b)


_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_UNARY = "abs ceil cos cosh exp expm1 floor isinf isnan log log1p logical_not round sign sin sinh sqrt tan tanh"
implement_all({name: _unary(name) for name in _UNARY.split()})
implement_all({f"a{name}": _unary(f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")})
implement_all({name: _binary(name) for name in ("logical_and", "logical_or", "logical_xor", "maximum", "minimum")})
implement_all({f"{name}.Tensor {name}.Scalar": _operator(getattr(operator, name)) for name in (*_COMPARISONS, "mul")})


def _scaled(x: Array, factor: float) -> Array:
    return x if factor == 1 else x * factor


@implements("where.self where.ScalarSelf where.ScalarOther")
def where(ops: Ops, condition: Array, a: Any, b: Any) -> Array:
    return ops.xp.where(condition, as_array_like(ops, a, b), as_array_like(ops, b, a))


@implements("div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode")
def divide(ops: Ops, a: Array, b: Any, rounding_mode: str | None = None) -> Array:
    if rounding_mode is None:
        return a / b
    b = as_array_like(ops, b, a)
    if rounding_mode == "floor":
        return ops.xp.floor_divide(a, b)
    return ops.xp.floor_divide(ops.xp.abs(a), ops.xp.abs(b)) * ops.xp.sign(a) * ops.xp.sign(b)


@implements("pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar")
def power(ops: Ops, base: Any, exponent: Any) -> Array:
    if isinstance(exponent, int | float) and exponent == 2:
        return base * base
    return ops.xp.power(as_array_like(ops, base, exponent), as_array_like(ops, exponent, base))


@implements("_to_copy")
def cast(ops: Ops, x: Array, dtype: torch.dtype) -> Array:
    return ops.cast(x, dtype)


def _complex(ops: Ops, real: Array, imaginary: Array) -> Array:
    dtype = ops.dtype_of(real).to_complex()
    return ops.cast(real, dtype) + ops.cast(imaginary, dtype) * ops.full((), 1j, dtype)


def _bitwise(name: str) -> Callable[..., Array]:
    def function(ops: Ops, a: Array, *others: Any) -> Array:
        kind = "logical" if ops.dtype_of(a) == torch.bool else "bitwise"
        function_name = "invert" if (kind, name) == ("bitwise", "not") else f"{kind}_{name}"
        return getattr(ops.xp, function_name)(a, *(as_array_like(ops, b, a) for b in others))

    return function


implement_all({f"bitwise_{n}.Tensor bitwise_{n}.Scalar __{n}__.Tensor": _bitwise(n) for n in ("and", "or", "xor")})


@implements("elu")
def elu(ops: Ops, x: Array, alpha: float, scale: float, input_scale: float) -> Array:
    return _scaled(where(ops, x > 0, x, ops.xp.expm1(_scaled(x, input_scale)) * alpha), scale)


@implements("gelu")
def gelu(ops: Ops, x: Array, approximate: str) -> Array:
    if approximate == "tanh":
        return 0.5 * x * (1 + ops.xp.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return 0.5 * x * (1 + ops.erf(x * math.sqrt(0.5)))


@implements("softplus")
def softplus(ops: Ops, x: Array, beta: float = 1, threshold: float = 20) -> Array:
    return where(ops, x * beta > threshold, x, ops.xp.log1p(ops.xp.exp(x * beta)) / beta)


@implements("prelu")
def prelu(ops: Ops, x: Array, slopes: Array) -> Array:
    rank = len(x.shape)
    return where(ops, x > 0, x, x * broadcastable(ops, ops.view(slopes, -1), min(1, rank - 1), rank))


@implements("nan_to_num")
def nan_to_num(ops: Ops, x: Array, nan: float | None, high: float | None, low: float | None) -> Array:
    most = torch.finfo(ops.dtype_of(x)).max
    x = where(ops, x == math.inf, most if high is None else high, x)
    x = where(ops, x == -math.inf, -most if low is None else low, x)
    return where(ops, ops.xp.isnan(x), nan or 0, x)


implement_all(
    {
        "add.Tensor add.Scalar": lambda ops, a, b, alpha=1: a + _scaled(b, alpha),
        "sub.Tensor sub.Scalar": lambda ops, a, b, alpha=1: a - _scaled(b, alpha),
        "rsub.Tensor rsub.Scalar": lambda ops, a, b, alpha=1: b - _scaled(a, alpha),
        "floor_divide": lambda ops, a, b: divide(ops, a, b, "floor"),
        "remainder.Tensor remainder.Scalar": _binary("remainder"),
        "fmod.Tensor fmod.Scalar": lambda ops, a, b: a - divide(ops, a, b, "trunc") * b,
        "atan2": _binary("arctan2"),
        "hypot": lambda ops, a, b: ops.xp.sqrt(a * a + b * b),
        "complex": _complex,
        "polar": lambda ops, size, angle: _complex(ops, size * ops.xp.cos(angle), size * ops.xp.sin(angle)),
        "view_as_complex": lambda ops, x: _complex(ops, index_on(x, -1, 0), index_on(x, -1, 1)),
        "view_as_real": lambda ops, x: ops.xp.stack([ops.xp.real(x), ops.xp.imag(x)], len(x.shape)),
        "neg": lambda ops, x: -x,
        "square": lambda ops, x: x * x,
        "reciprocal": lambda ops, x: 1 / x,
        "rsqrt": lambda ops, x: 1 / ops.xp.sqrt(x),
        "log2": lambda ops, x: ops.xp.log(x) / math.log(2),
        "log10": lambda ops, x: ops.xp.log(x) / math.log(10),
        "exp2": lambda ops, x: power(ops, 2, x),
        "trunc": lambda ops, x: ops.xp.sign(x) * ops.xp.floor(ops.xp.abs(x)),
        "erf": lambda ops, x: ops.erf(x),
        "erfc": lambda ops, x: 1 - ops.erf(x),
        "bitwise_not": _bitwise("not"),
        "masked_fill.Scalar masked_fill.Tensor": lambda ops, x, mask, value: where(ops, mask, value, x),
        "clamp clamp.Tensor hardtanh": lambda ops, x, low, high: ops.clamp(x, low, high),
        "clamp_min": lambda ops, x, low: ops.clamp(x, low),
        "clamp_max": lambda ops, x, high: ops.clamp(x, None, high),
        "relu": lambda ops, x: ops.clamp(x, 0),
        "relu6": lambda ops, x: ops.clamp(x, 0, 6),
        "leaky_relu": lambda ops, x, slope: where(ops, x > 0, x, x * slope),
        "sigmoid": lambda ops, x: ops.sigmoid(x),
        "silu": lambda ops, x: x * ops.sigmoid(x),
        "mish": lambda ops, x: x * ops.xp.tanh(softplus(ops, x)),
    }
)
