"""Layers that are made of other layers. One description serves checking, running, masking, streaming and drawing."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

import attrs

from ..limits import MAX_LAYERS
from .faults import LayerError
from .join import Add, Join, Multiply, Scale
from .layer import Layer, token_of
from .shape import Shape

V = TypeVar("V")


@attrs.frozen
class Part:
    """One layer of a block, and the points that it reads. Point 0 is the block's input, and part `i` gives point `i`.

    Errors of a join point at the line `by`, if there is one, and add `note`.
    """

    sources: tuple[int, ...]
    layer: Layer
    name: str
    by: Layer | None = None
    note: str | None = None


class Wire:
    """Stands for a tensor while a block says how its layers are connected."""

    def __init__(self, parts: list[Part], point: int) -> None:
        self._parts = parts
        self._point = point

    def _extended(self, part: Part) -> "Wire":
        if len(self._parts) >= 2 * MAX_LAYERS:
            raise too_many_layers()
        self._parts.append(part)
        return Wire(self._parts, len(self._parts))

    def through(self, layer: Layer, name: str | None = None) -> "Wire":
        """The output of `layer`. Each call gets weights of its own, under `name` in the block's module."""
        return self._extended(Part((self._point,), layer, name or part_name(token_of(layer), len(self._parts))))

    def join(
        self, join: Join, *others: "Wire", name: str | None = None, by: Layer | None = None, note: str | None = None
    ) -> "Wire":
        """The output of `join` for this wire and `others`. Its errors point at the line `by`, and add `note`."""
        if not isinstance(join, Join) or not all(isinstance(w, Wire) and w._parts is self._parts for w in others):
            raise TypeError("a wire is joined by a layerline.Join, and only with other wires of its own block")
        sources = tuple(wire._point for wire in (self, *others))
        # Without an underscore, this name is never one that `part_name` gives.
        return self._extended(Part(sources, join, name or f"join{len(self._parts)}", by, note))

    def plus(self, other: "Wire", *, by: Layer | None = None, note: str | None = None) -> "Wire":
        """The sum. If the shapes differ, the error points at the line `by` and adds `note`."""
        return self.join(Add(), other, by=by, note=note)

    def __add__(self, other: "Wire") -> "Wire":
        return self.plus(other)

    def __mul__(self, other: "Wire | float") -> "Wire":
        if isinstance(other, Wire):
            return self.join(Multiply(), other)
        return self if other == 1 else self.join(Scale(float(other)))

    __rmul__ = __mul__


@attrs.frozen
class Wired(Layer):
    """The part of `Block` that needs no torch."""

    def wire(self, x: Wire) -> Wire:
        """Connect the block's layers to its input `x`, and return its output."""
        raise NotImplementedError(f"{type(self).__name__} has no wire method")

    def expect(self, x: Shape) -> None:
        """Raise `LayerError` if `x` does not suit, where the block can say so better than its layers would."""


class Wiring:
    """The parts of a block, in the order in which they run."""

    def __init__(self, wire: Callable[[Wire], Wire]) -> None:
        self.parts: list[Part] = []
        self.output = wire(Wire(self.parts, 0))._point
        if len({part.name for part in self.parts}) < len(self.parts):
            raise LayerError("two of the block's parts have the same name")
        self._last_use = {point: index for index, part in enumerate(self.parts, 1) for point in part.sources}
        self._last_use[self.output] = -1

    @classmethod
    def chain(cls, layers: Iterable[Layer]) -> "Wiring":
        def wire(x: Wire) -> Wire:
            for layer in layers:
                x = x.through(layer)
            return x

        return cls(wire)

    def run(self, x: V, apply: Callable[[Part, list[V]], V]) -> V:
        """Pass a value of any kind, such as a shape or a tensor, through the parts. Each is freed once unneeded."""
        points = {0: x}
        for index, part in enumerate(self.parts, 1):
            points[index] = apply(part, [points[point] for point in part.sources])
            for point in part.sources:
                if self._last_use[point] == index:
                    points.pop(point, None)
        return points[self.output]


def part_name(token: str, index: int) -> str:
    """The name of a layer's module: `gain_3` for the keyword `GAIN` when it is layer 3, counting from 0."""
    return f"{re.sub(r'[^a-z0-9]', '_', token.lower())}_{index}"


def too_many_layers() -> LayerError:
    return LayerError(f"the network has more than the limit of {MAX_LAYERS:,} layers, counting every repeat")
