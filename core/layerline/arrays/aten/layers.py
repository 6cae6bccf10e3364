"""Matrix products, norms, attention and recurrence."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from ...capturing.recurrence import RECURRENT
from .elementwise import where
from .indexing import above_diagonal, split
from .reductions import largest, mean, softmax
from .table import OPERATIONS, Array, Ops, broadcastable, implement_all, implements, move_dim, resized


@implements("linear")
def linear(ops: Ops, x: Array, weight: Array, bias: Array | None = None) -> Array:
    # One product of matrices is far quicker than a stack of small ones.
    y = ops.xp.matmul(ops.view(x, math.prod(x.shape[:-1]), x.shape[-1]), move_dim(ops, weight, 0, -1))
    return ops.view(y if bias is None else y + bias, (*x.shape[:-1], *weight.shape[:-1]))


@implements("addmm baddbmm")
def add_product(ops: Ops, x: Array, a: Array, b: Array, beta: float = 1, alpha: float = 1) -> Array:
    product = ops.xp.matmul(a, b) * alpha
    return product + x * beta if beta else product


@implements("glu")
def glu(ops: Ops, x: Array, dim: int) -> Array:
    values, gates = split(ops, x, x.shape[dim] // 2, dim)
    return values * ops.sigmoid(gates)


def _standardised(ops: Ops, x: Array, dims: Sequence[int], eps: float) -> tuple[Array, Array, Array]:
    centre = mean(ops, x, dims, True)
    centred = x - centre
    scale = 1 / ops.xp.sqrt(mean(ops, centred * centred, dims, True) + eps)
    return centred * scale, centre, scale


def _affine(x: Array, gain: Array | None, bias: Array | None) -> Array:
    x = x if gain is None else x * gain
    return x if bias is None else x + bias


def _per_channel(ops: Ops, x: Array, *vectors: Array | None) -> list[Any]:
    return [None if vector is None else broadcastable(ops, vector, 1, len(x.shape)) for vector in vectors]


@implements("native_layer_norm")
def layer_norm(ops: Ops, x: Array, shape: Sequence[int], gain: Any, bias: Any, eps: float) -> tuple[Array, ...]:
    y, centre, scale = _standardised(ops, x, range(-len(shape), 0), eps)
    return _affine(y, gain, bias), centre, scale


@implements("group_norm")
def group_norm(ops: Ops, x: Array, groups: int, gain: Any, bias: Any, eps: float, *_: Any) -> Array:
    y = _standardised(ops, ops.view(x, x.shape[0], groups, -1), [2], eps)[0]
    return _affine(ops.view(y, tuple(x.shape)), *_per_channel(ops, x, gain, bias))


@implements("batch_norm")
def batch_norm(ops: Ops, x: Array, gain: Any, bias: Any, centre: Any, variance: Any, *settings: Any) -> Array:
    from_batch, _momentum, eps = settings[:3]
    gain, bias, centre, variance = _per_channel(ops, x, gain, bias, centre, variance)
    if from_batch:
        return _affine(_standardised(ops, x, [0, *range(2, len(x.shape))], eps)[0], gain, bias)
    return _affine((x - centre) / ops.xp.sqrt(variance + eps), gain, bias)


@implements("scaled_dot_product_attention")
def attention(
    ops: Ops, q: Array, k: Array, v: Array, mask: Any, _dropout: float, causal: bool, **options: Any
) -> Array:
    if options.get("enable_gqa"):
        k, v = (_each_head_repeated(ops, x, q.shape[-3] // x.shape[-3]) for x in (k, v))
    scale = q.shape[-1] ** -0.5 if options.get("scale") is None else options["scale"]
    scores = ops.xp.matmul(q * scale, move_dim(ops, k, -2, -1))
    if causal:
        scores = where(ops, above_diagonal(ops, *scores.shape[-2:]) <= 0, scores, -math.inf)
    if mask is None:
        shares = softmax(ops, scores, -1)
    else:
        scores = where(ops, mask, scores, -math.inf) if ops.dtype_of(mask) == torch.bool else scores + mask
        sees_nothing = largest(ops, scores, -1, True) == -math.inf
        shares = where(ops, sees_nothing, 0, softmax(ops, scores, -1))
    return ops.xp.matmul(ops.cast(shares, ops.dtype_of(v)), v)


def _each_head_repeated(ops: Ops, x: Array, times: int) -> Array:
    return ops.view(ops.xp.stack([x] * times, len(x.shape) - 2), resized(x.shape, -3, -1))


def recurrent(ops: Ops, x: Array, h: Array, c: Array, *weights_and_settings: Any) -> tuple[Array, ...]:
    w_ih, w_hh, b_ih, b_hh, w_hr, kind, reverse = weights_and_settings
    tanh, sigmoid, size = ops.xp.tanh, ops.sigmoid, c.shape[-1]

    def step(state: tuple[Array, ...], new: Array) -> tuple[tuple[Array, ...], Array]:
        h, c = state
        old = linear(ops, h, w_hh, b_hh)
        if kind == "lstm":
            admit, forget, candidate, emit = split(ops, new + old, size, 1)
            c = sigmoid(forget) * c + sigmoid(admit) * tanh(candidate)
            h = sigmoid(emit) * tanh(c)
            h = h if w_hr is None else linear(ops, h, w_hr)
        elif kind == "gru":
            reset, keep = split(ops, sigmoid(new[:, : 2 * size] + old[:, : 2 * size]), size, 1)
            candidate = tanh(new[:, 2 * size :] + reset * old[:, 2 * size :])
            h = candidate + keep * (h - candidate)
        else:
            h = tanh(new + old) if kind == "tanh" else ops.clamp(new + old, 0)
        h = ops.cast(h, ops.dtype_of(x))
        return (h, c), h

    state, y = ops.scan(step, (h, c), linear(ops, x, w_ih, b_ih), reverse)
    return y, *state


OPERATIONS[RECURRENT] = recurrent
implement_all(
    {
        "matmul mm bmm mv dot": lambda ops, a, b: ops.xp.matmul(a, b),
        "layer_norm": lambda ops, x, *arguments: layer_norm(ops, x, *arguments[:4])[0],
        # Only training reads the statistics that these give beside their result.
        "native_group_norm": lambda ops, x, gain, bias, *rest: [group_norm(ops, x, rest[3], gain, bias, rest[4])],
        "_native_batch_norm_legit_no_training": lambda ops, x, *rest: [batch_norm(ops, x, *rest[:4], False, *rest[4:])],
        "_native_batch_norm_legit.no_stats": lambda ops, x, *rest: [
            batch_norm(ops, x, *rest[:2], None, None, *rest[2:])
        ],
    }
)
