"""Finds the shape and parameter count of a layer that does not state them, by running its module."""

import math
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from ...contract.faults import LayerError
from ...contract.layer import Layer, token_of
from ...contract.shape import Shape, Values
from ...contract.sizes import B, Size, T
from ...errors import describe

if TYPE_CHECKING:
    import torch

_LENGTHS = (64, 1024, 16, 4)
_PERIODS = (6720, 240, 12)  # multiples of the strides that layers have
_MOST_ON_CPU = 200_000_000

Measure = Callable[[int, int], Shape]


class ModuleProbe:
    """Runs modules on meta tensors, which hold no values. torch is imported only when a layer needs this."""

    def __init__(self) -> None:
        self._modules: dict[tuple[int, str], tuple[Layer, torch.nn.Module]] = {}

    def parameter_count(self, layer: Layer) -> int:
        return sum(parameter.numel() for parameter in self._any_module(layer).parameters())

    def output(self, layer: Layer, x: Shape, *others: Shape) -> Shape:
        if all(own.time is None and own.batch is None for own in (x, *others)):
            return self._run(layer, x, *others)
        # Following the layer's own input length, where it has one, keeps the result in closed form.
        own = x[x.time] if x.time is not None and x.separable else T
        free = [Shape([T if size == own else size for size in shape], shape.values) for shape in (x, *others)]
        measure = cache(lambda time, batch: self._run(layer, *(Shape(s.at(time, batch), s.values) for s in free)))
        assert isinstance(own, Size)
        failure = None
        for start in _LENGTHS:
            try:
                return _fit_symbolic_shape(measure, own, start, grows=x.time is not None)
            except LayerError as fault:
                failure = failure or fault
        raise LayerError(str(failure))

    def _any_module(self, layer: Layer) -> "torch.nn.Module":
        try:
            return self._module(layer, "meta")
        except LayerError:
            return self._module(layer, "cpu")

    def _module(self, layer: Layer, device: str) -> "torch.nn.Module":
        import torch

        from .builder import build_module

        if (id(layer), device) not in self._modules:
            with torch.random.fork_rng([]), torch.device(device):
                self._modules[id(layer), device] = layer, build_module(layer).eval()
        return self._modules[id(layer), device][1]

    def _run(self, layer: Layer, x: Shape, *others: Shape) -> Shape:
        import torch

        # A module that looks at values cannot run on meta tensors, and one that takes ids may not say so.
        dtype, *dtypes = (torch.int64 if own.values == "integers" else torch.float32 for own in (x, *others))
        sizes, *more = (own.at(1, 1)[::-1] for own in (x, *others))
        small = self.parameter_count(layer) + math.prod(sizes) <= _MOST_ON_CPU
        failures = []
        for device, kind in [("meta", dtype), *([("cpu", dtype), ("cpu", torch.int64)] if small else [])]:
            try:
                with torch.no_grad(), torch.random.fork_rng([]):
                    inputs = zip([sizes, *more], [kind, *dtypes], strict=True)
                    y = self._module(layer, device)(*(torch.zeros(n, dtype=own, device=device) for n, own in inputs))
            except Exception as error:
                failures.append(describe(error))
                continue
            if not isinstance(y, torch.Tensor) or y.dim() != 4:
                got = f"{y.dim()} dimensions" if isinstance(y, torch.Tensor) else f"a {type(y).__name__}"
                raise LayerError(f"the module of {token_of(layer)} must return a tensor of four dimensions, not {got}")
            return Shape(tuple(y.shape)[::-1], values_of(y.dtype))
        raise LayerError(f"{token_of(layer)} fails on an input of {x}: {failures[:2][-1]}")


def values_of(dtype: "torch.dtype") -> Values:
    import torch

    return "floats" if dtype.is_floating_point else "other" if dtype.is_complex or dtype == torch.bool else "integers"


def _fit_symbolic_shape(measure: Measure, length: Size, start: int, *, grows: bool) -> Shape:
    """The output for every length and batch size, from a few of them."""
    first, second, third = (measure(start + step, 2) for step in range(3))
    linear = any(
        b - a == c - b > 0 for a, b, c in zip(*(shape.at(1, 1) for shape in (first, second, third)), strict=True)
    )
    period = 2 if linear or not grows else _longest_period(measure, start)
    sizes: list[int | Size] = []
    for axis in range(4):
        rows = 2 if measure(start, 3)[axis] != first[axis] else 1

        def size_at(time: int, axis: int = axis, rows: int = rows) -> int:
            return measure(time, 2).at(1, 1)[axis] // rows

        size = length.through(size_at, start, period)
        sizes.append(B * size if rows == 2 else size)
    return Shape(sizes, first.values)


def _longest_period(measure: Measure, start: int) -> int:
    for period in _PERIODS[:-1]:
        try:
            measure(start + period, 2)
        except LayerError:
            continue
        return period
    return _PERIODS[-1]
