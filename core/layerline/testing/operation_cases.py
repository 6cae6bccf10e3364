"""Seeded arguments for the tensor operations: every dtype, values at the edges, and calls that must be refused."""

import math
import random
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

Arguments = tuple[Any, ...]

FLOATS = ("float32", "float64", "float16")
_DTYPES = (*FLOATS, "float32", "int64", "int32", "int16", "uint8", "bool")
_SHAPES = ((), (1,), (4,), (2, 3), (3, 1), (2, 3, 4), (1, 4, 1), (2, 1, 3, 4), (2, 0))
_EDGES = (math.nan, math.inf, -math.inf, 0.0, 100.0, -100.0, 1e-4, 1.0, 1.0)
_NUMBERS = (0, 1, -2, 3, 300, 0.1, -1.5, 2.5, math.inf, math.nan, True, np.float32(1.5), np.int64(2), 2**53 + 1)


def array(draw: random.Random, dtypes: tuple[str, ...] = _DTYPES, shapes: Any = _SHAPES) -> NDArray[Any]:
    dtype, shape = np.dtype(draw.choice(dtypes)), draw.choice(shapes)

    def value() -> float:
        if dtype.kind == "f":
            return draw.choice(_EDGES) if draw.random() < 0.25 else draw.gauss(0, 3)
        if dtype.kind == "b":
            return draw.random() < 0.5
        low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
        return draw.choice((low, high, high - 1)) if draw.random() < 0.25 else draw.randint(max(low, -4), 4)

    return np.array([value() for _ in range(math.prod(shape))], dtype).reshape(shape)


def _sizes_apart_or_together(draw: random.Random, x: NDArray[Any], sizes: list[int]) -> Arguments:
    return (x, *sizes) if sizes and draw.random() < 0.5 else (x, draw.choice((list, tuple))(sizes))


def _repeat(draw: random.Random) -> Arguments:
    x = array(draw)
    count = max(1, x.ndim + draw.choice((-1, 0, 0, 0, 1)))
    return _sizes_apart_or_together(draw, x, draw.choices((-1, 0, 1, 2, 3), (x.size > 0, 1, 8, 8, 4), k=count))


def _view(draw: random.Random) -> Arguments:
    x = array(draw)
    sizes = draw.sample([*x.shape, 1], x.ndim + 1)
    return _sizes_apart_or_together(draw, x, [draw.choices((size, -1, -2, 5), (12, 5, 1, 1))[0] for size in sizes])


def _expand(draw: random.Random) -> Arguments:
    x = array(draw)
    sizes = [draw.choices((size, -1, 3, 1), (3, 3, 6 if size == 1 else 1, 1))[0] for size in x.shape]
    return _sizes_apart_or_together(
        draw, x, draw.choices((sizes, [2, *sizes], [-1, *sizes], sizes[1:]), (5, 5, 1, 1))[0]
    )


def _max(draw: random.Random) -> Arguments:
    x = array(draw)
    return (x,) if draw.random() < 0.2 else (x, draw.randint(-x.ndim - 1, x.ndim), draw.random() < 0.5)


def _linspace(draw: random.Random) -> Arguments:
    ends = draw.choices((0, 1, -7, 10, 0.1, -2.5, 1000.5), k=2)
    dtype = draw.choice((None, None, torch.float64, torch.int64, torch.int32))
    return *ends, draw.choice((-1, 0, 1, 2, 7, 7, 100)), dtype


def _pad(draw: random.Random) -> Arguments:
    mode = draw.choice(("constant", "constant", "reflect", "replicate", "circular"))
    x = array(draw, shapes=_SHAPES[2:-1])
    pairs = draw.choice((1, 1, 2)) if mode == "constant" else max(1, x.ndim - draw.choice((1, 2)))
    amounts = draw.choices((-1, 0, 1, 2, 4), (2, 3, 5, 3, 1), k=2 * pairs - (draw.random() < 0.05))
    if mode != "constant" and min(amounts) < 0:
        # Where a crop leaves less than is to be copied, PyTorch's result is an accident of its kernels.
        amounts = [min(amount, 1) if min(x.shape[-pairs:]) > 2 else 0 for amount in amounts]
    return x, amounts, mode, draw.choice((0, 1.5, 3)) if mode == "constant" else 0


def _uniform(draw: random.Random) -> Arguments:
    ends = draw.choice(((0, 1), (-3, 5.5), (1, 1.001), (0.1, 0.3), (2, 2), (2, 1)))
    return array(draw, (*FLOATS, *FLOATS, "int32"), ((), (40, 50))), *ends


CASES: dict[str, Callable[[random.Random], Arguments]] = {
    "fill": lambda draw: (array(draw), draw.choice((*_NUMBERS, "1", None, [1]))),
    "zeros": lambda draw: (array(draw),),
    "uniform": _uniform,
    "repeat": _repeat,
    "view": _view,
    "expand": _expand,
    "clamp": lambda draw: (array(draw, _DTYPES[:-1]), *draw.choices((*_NUMBERS, *[None] * 6), k=2)),
    "sigmoid": lambda draw: (array(draw),),
    "max": _max,
    "linspace": _linspace,
    "pad": _pad,
}

ORACLES: dict[str, Callable[..., Any]] = {
    "fill": lambda x, value: x.new_empty(2).fill_(value)[0].expand(x.shape),
    "zeros": torch.zeros_like,
    "uniform": lambda x, a, b: x.clone().uniform_(a, b),
    "repeat": torch.Tensor.repeat,
    "view": torch.Tensor.view,
    "expand": torch.Tensor.expand,
    "clamp": torch.clamp,
    "sigmoid": torch.sigmoid,
    "max": torch.max,
    "linspace": lambda start, end, steps, dtype: torch.linspace(start, end, steps, dtype=dtype),
    "pad": torch.nn.functional.pad,
}
