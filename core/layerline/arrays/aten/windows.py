"""Convolutions and pooling."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import torch

from .elementwise import where
from .indexing import arange, cat, flip, gather, take
from .table import Array, Ops, broadcastable, implement_all, implements, index_on, move_dim, resized

Sizes = Sequence[int]


def _per_dimension(sizes: Sizes | int, count: int) -> list[int]:
    listed = [sizes] if isinstance(sizes, int) else list(sizes)
    return listed * count if len(listed) == 1 else listed


def _padded(ops: Ops, x: Array, before: Sizes, after: Sizes, value: float = 0) -> Array:
    return ops.pad(x, [n for pair in zip(before[::-1], after[::-1], strict=True) for n in pair], value=value)


def _add_bias(ops: Ops, y: Array, bias: Array | None) -> Array:
    return y if bias is None else y + broadcastable(ops, bias, 1, len(y.shape))


@implements("conv1d conv2d conv3d")
def convolve(ops: Ops, x: Array, weight: Array, bias: Array | None, *settings: Any) -> Array:
    if len(x.shape) < len(weight.shape):
        return convolve(ops, ops.view(x, 1, *x.shape), weight, bias, *settings)[0]
    stride, padding, dilation = (_per_dimension(sizes, len(weight.shape) - 2) for sizes in settings[:3])
    return _add_bias(ops, ops.convolve(_padded(ops, x, padding, padding), weight, stride, dilation, settings[3]), bias)


@implements("convolution")
def convolution(ops: Ops, x: Array, weight: Array, bias: Array | None, *settings: Any) -> Array:
    stride, padding, dilation, transposed, extra, groups = settings
    if not transposed:
        return convolve(ops, x, weight, bias, stride, padding, dilation, groups)
    # The same as a plain convolution, with a mirrored kernel, of the input spread out by zeros.
    inputs, outputs, *kernel = weight.shape
    stride, padding, dilation, extra = (
        _per_dimension(sizes, len(kernel)) for sizes in (stride, padding, dilation, extra)
    )
    for dim, step in enumerate(stride, 2):
        spread = ops.xp.stack([x, *[ops.zeros(x)] * (step - 1)], dim + 1)
        x = index_on(ops.view(spread, resized(x.shape, dim, -1)), dim, slice((x.shape[dim] - 1) * step + 1))
    weight = move_dim(ops, ops.view(weight, groups, inputs // groups, outputs, *kernel), 2, 1)
    weight = flip(ops, ops.view(weight, groups * outputs, inputs // groups, *kernel), range(2, 2 + len(kernel)))
    reach = [(k - 1) * d for k, d in zip(kernel, dilation, strict=True)]
    x = _padded(ops, x, reach, list(map(operator.add, reach, extra)))
    y = ops.convolve(x, weight, [1] * len(kernel), dilation, groups)
    return _add_bias(ops, _padded(ops, y, [-p for p in padding], [-p for p in padding]), bias)


class _Pool:
    """A window over the last `count` dimensions of arrays of one shape."""

    def __init__(self, ops: Ops, shape: Sizes, count: int, settings: Sequence[Any], ceil_mode: bool) -> None:
        kernel, stride, padding, dilation = (_per_dimension(sizes, count) for sizes in settings)
        self._ops, self.kernel, self._stride, self._padding = ops, kernel, stride or kernel, padding
        self._dilation, self._overhang = dilation, [0] * count
        for dim, (n, k, s, p, d) in enumerate(
            zip(shape[-count:], kernel, self._stride, padding, dilation, strict=True)
        ):
            left = (n + 2 * p - (k - 1) * d - 1) % s
            if ceil_mode and left and n + 2 * p - (k - 1) * d - 1 - left + s < n + p:
                self._overhang[dim] = s - left

    def taps(self, x: Array, padding: float, overhang: float) -> list[Array]:
        x = _padded(self._ops, x, self._padding, self._padding, padding)
        x = _padded(self._ops, x, [0] * len(self.kernel), self._overhang, overhang)
        return self._ops.windows(x, self.kernel, self._stride, self._dilation)


def _max_pool(count: int, with_indices: bool, ops: Ops, x: Array, *settings: Any) -> Any:
    pool, dtype = _Pool(ops, x.shape, count, settings[:4], settings[4]), ops.dtype_of(x)
    lowest = -math.inf if dtype.is_floating_point else torch.iinfo(dtype).min
    taps = pool.taps(x, lowest, lowest)
    if not with_indices:
        return functools.reduce(ops.xp.maximum, taps)
    values, best = ops.max(ops.xp.stack(taps, 0), 0)
    places = pool.taps(ops.view(arange(ops, 0, math.prod(x.shape[-count:])), tuple(x.shape[-count:])), 0, 0)
    return values, sum(where(ops, best == tap, own, 0) for tap, own in enumerate(places))


def _average_pool(count: int, ops: Ops, x: Array, *settings: Any) -> Array:
    kernel, stride, padding, ceil_mode, counts_padding, *divisor = settings
    pool = _Pool(ops, x.shape, count, (kernel, stride, padding, 1), ceil_mode)
    total = functools.reduce(operator.add, pool.taps(x, 0, 0))
    if any(divisor):
        return total / divisor[0]
    if counts_padding and not ceil_mode:
        return total / math.prod(pool.kernel)
    return total / sum(pool.taps(ops.full(x.shape[-count:], 1, ops.dtype_of(x)), int(counts_padding), 0))


@implements("adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d")
def adaptive_average_pool(ops: Ops, x: Array, sizes: Sizes) -> Array:
    for dim, size in enumerate(sizes, -len(sizes)):
        length = x.shape[dim]
        places, bins = ops.view(arange(ops, 0, length), length, 1), arange(ops, 0, size)
        inside = ops.xp.logical_and((places + 1) * size > bins * length, places * size < (bins + 1) * length)
        shares = ops.cast(inside, ops.dtype_of(x))
        x = move_dim(ops, ops.xp.matmul(move_dim(ops, x, dim, -1), shares / ops.xp.sum(shares, axis=0)), -1, dim)
    return x


@implements("adaptive_max_pool2d adaptive_max_pool3d")
def adaptive_max_pool(ops: Ops, x: Array, sizes: Sizes) -> tuple[Array, Array]:
    area = tuple(x.shape[-len(sizes) :])
    places = ops.expand(ops.view(arange(ops, 0, math.prod(area)), area), tuple(x.shape))
    for dim, size in enumerate(sizes[::-1], 1):
        length = x.shape[-dim]
        bins = [slice(n * length // size, -(-(n + 1) * length // size)) for n in range(size)]
        best = cat(ops, [ops.max(index_on(x, -dim, own), -dim, True).indices + own.start for own in bins], -dim)
        x, places = gather(ops, x, -dim, best), gather(ops, places, -dim, best)
    return x, places


def _resampled(
    ops: Ops, x: Array, sizes: Sizes | None, scales: Sequence[float] | None, linear: bool, corners: bool
) -> Array:
    for dim, length in list(enumerate(x.shape))[2:]:
        size = int(length * scales[dim - 2]) if scales else (sizes or ())[dim - 2]
        step = 1 / scales[dim - 2] if scales else length / size
        places = ops.cast(arange(ops, 0, size), torch.float32)
        if corners:
            places = places * ((length - 1) / max(size - 1, 1))
        else:
            places = ops.clamp((places + 0.5) * step - 0.5, 0) if linear else places * step
        below = ops.clamp(ops.cast(places, torch.int64), 0, length - 1)
        y = take(ops, x, dim, below)
        if linear:
            share = broadcastable(ops, places - ops.cast(below, torch.float32), dim, len(x.shape))
            y = y + (take(ops, x, dim, ops.clamp(below + 1, 0, length - 1)) - y) * share
        x = y
    return x


@implements("upsample_nearest1d.vec upsample_nearest2d.vec upsample_nearest3d.vec")
def upsample_nearest(ops: Ops, x: Array, sizes: Sizes | None, scales: Sequence[float] | None) -> Array:
    return _resampled(ops, x, sizes, scales, linear=False, corners=False)


@implements("upsample_linear1d.vec upsample_bilinear2d.vec upsample_trilinear3d.vec")
def upsample_linear(ops: Ops, x: Array, sizes: Sizes | None, corners: bool, scales: Sequence[float] | None) -> Array:
    return _resampled(ops, x, sizes, scales, linear=True, corners=corners)


for _count in (1, 2, 3):
    implement_all(
        {
            f"max_pool{_count}d": functools.partial(_max_pool, _count, False),
            f"max_pool{_count}d_with_indices": functools.partial(_max_pool, _count, True),
            f"avg_pool{_count}d": functools.partial(_average_pool, _count),
        }
    )
