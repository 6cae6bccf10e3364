"""Layers that are made of other layers. One description serves checking, running, masking, streaming and drawing."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

import attrs

from ..limits import MAX_LAYERS
from .faults import LayerError
from .layer import Layer, token_of
from .shape import Shape

V = TypeVar("V")


@attrs.frozen
class Part:
    """Pass point `source` through a layer. Point 0 is the block's input, and point `i` comes out of node `i`."""

    source: int
    layer: Layer
    name: str


@attrs.frozen
class Sum:
    """Add point `other` to point `source`. The line `by` asked for it."""

    source: int
    other: int
    by: Layer | None
    note: str | None


@attrs.frozen
class Scale:
    source: int
    factor: float


Node = Part | Sum | Scale


class Wire:
    """A tensor on its way through a block."""

    def __init__(self, nodes: list[Node], point: int) -> None:
        self._nodes = nodes
        self._point = point

    def _extended(self, node: Node) -> "Wire":
        if len(self._nodes) >= 2 * MAX_LAYERS:
            raise too_many_layers()
        self._nodes.append(node)
        return Wire(self._nodes, len(self._nodes))

    def through(self, layer: Layer, name: str | None = None) -> "Wire":
        """The output of `layer`. Each call gets weights of its own, under `name` in the block's module."""
        return self._extended(Part(self._point, layer, name or part_name(token_of(layer), len(self._nodes))))

    def plus(self, other: "Wire", *, by: Layer | None = None, note: str | None = None) -> "Wire":
        """The sum. If the shapes differ, the error blames the line `by` and adds `note`."""
        return self._extended(Sum(self._point, other._point, by, note))

    def __add__(self, other: "Wire") -> "Wire":
        return self.plus(other)

    def __mul__(self, factor: float) -> "Wire":
        return self if factor == 1 else self._extended(Scale(self._point, factor))

    __rmul__ = __mul__


@attrs.frozen
class Wired(Layer):
    """What checking needs to know of a `Block`."""

    def wire(self, x: Wire) -> Wire:
        """Lead the input `x` through the block's layers, and return the output."""
        raise NotImplementedError(f"{type(self).__name__} has no wire method")

    def expect(self, x: Shape) -> None:
        """Raise `LayerError` if `x` does not suit, where the block can say so better than its layers would."""


class Wiring:
    """The nodes of a block, in the order in which they run."""

    def __init__(self, wire: Callable[[Wire], Wire]) -> None:
        self.nodes: list[Node] = []
        self.output = wire(Wire(self.nodes, 0))._point
        self.parts = [node for node in self.nodes if isinstance(node, Part)]
        if len({part.name for part in self.parts}) < len(self.parts):
            raise LayerError("two of the block's parts have the same name")
        self._last_use = {point: index for index, node in enumerate(self.nodes, 1) for point in _sources(node)}
        self._last_use[self.output] = -1

    @classmethod
    def chain(cls, layers: Iterable[Layer]) -> "Wiring":
        def wire(x: Wire) -> Wire:
            for layer in layers:
                x = x.through(layer)
            return x

        return cls(wire)

    def run(
        self, x: V, apply: Callable[[Part, V], V], add: Callable[[Sum, V, V], V], scale: Callable[[V, float], V]
    ) -> V:
        """Carry a value of any kind through the nodes, keeping each only for as long as it is needed."""
        points = {0: x}
        for index, node in enumerate(self.nodes, 1):
            if isinstance(node, Part):
                points[index] = apply(node, points[node.source])
            elif isinstance(node, Sum):
                points[index] = add(node, points[node.source], points[node.other])
            else:
                points[index] = scale(points[node.source], node.factor)
            for point in _sources(node):
                if self._last_use[point] == index:
                    points.pop(point, None)
        return points[self.output]


def _sources(node: Node) -> tuple[int, ...]:
    return (node.source, node.other) if isinstance(node, Sum) else (node.source,)


def part_name(token: str, index: int) -> str:
    """The name of a layer's module: `c2_3` for a `C2` that is layer 3, counting from 0."""
    return f"{re.sub(r'[^a-z0-9]', '_', token.lower())}_{index}"


def too_many_layers() -> LayerError:
    return LayerError(f"the network has more than the limit of {MAX_LAYERS:,} layers, counting every repeat")
