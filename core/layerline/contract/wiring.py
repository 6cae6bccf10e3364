"""Layers that are made of other layers. One description serves checking, running, masking, streaming and drawing."""

import re
from collections.abc import Callable, Iterable
from functools import reduce
from typing import TypeVar

import attrs

from ..limits import MAX_LAYERS
from .faults import LayerError
from .join import Join
from .joins import Add, Concatenate, Multiply, Scale
from .layer import Layer, references_of, source_of, token_of
from .names import INPUT, Kept, Reference
from .shape import Shape

V = TypeVar("V")

Point = int | str


@attrs.frozen
class Part:
    """One layer of a block, and the points that it reads. Point 0 is the block's input, and part `i` gives point `i`.

    A point that is a string is the key of a named line, and the output is kept under `key`.
    Errors of a join point at the line `by`, if there is one, and add `note`.
    """

    sources: tuple[Point, ...]
    layer: Layer
    name: str
    by: Layer | None = None
    note: str | None = None
    key: str | None = None


class Wire:
    """Stands for a tensor while a block says how its layers are connected."""

    def __init__(self, parts: list[Part], point: Point) -> None:
        self._parts = parts
        self._point = point

    def _extended(self, part: Part) -> "Wire":
        if len(self._parts) >= 2 * MAX_LAYERS:
            raise too_many_layers()
        self._parts.append(part)
        return Wire(self._parts, len(self._parts))

    def through(self, layer: Layer, name: str | None = None) -> "Wire":
        """The output of `layer`. Each call gets weights of its own, under `name` in the block's module."""
        source, others = source_of(layer), () if isinstance(layer, Wired) else references_of(layer)
        name = (source and source.module) or name or part_name(token_of(layer), len(self._parts))
        sources = self._point, *(reference.key for reference in others)
        return self._extended(Part(sources, layer, name, key=source.key if source else None))

    def named(self, reference: Reference) -> "Wire":
        """The output of the line that a field of the block names."""
        return Wire(self._parts, reference.key)

    def join(
        self, join: Join, *others: "Wire", name: str | None = None, by: Layer | None = None, note: str | None = None
    ) -> "Wire":
        """The output of `join` for this wire and `others`. Its errors point at the line `by`, and add `note`."""
        if not isinstance(join, Join) or not all(isinstance(w, Wire) and w._parts is self._parts for w in others):
            raise TypeError("a wire is joined by a layerline.Join, and only with other wires of its own block")
        sources = tuple(wire._point for wire in (self, *others))
        # Without an underscore, this name is never one that `part_name` gives.
        return self._extended(Part(sources, join, name or f"join{len(self._parts)}", by, note))

    def plus(
        self,
        other: "Wire",
        *others: "Wire",
        crop: bool = False,
        broadcast: bool = True,
        by: Layer | None = None,
        note: str | None = None,
    ) -> "Wire":
        """The sum. `crop` first cuts each to the shortest in time, and with `broadcast` a fixed size of 1 repeats.

        If the shapes differ, the error points at the line `by` and adds `note`.
        """
        return self.join(Add(crop=crop, broadcast=broadcast), other, *others, by=by, note=note)

    def times(self, other: "Wire", *others: "Wire", crop: bool = False, broadcast: bool = True) -> "Wire":
        """The product, with the options of `plus`."""
        return self.join(Multiply(crop=crop, broadcast=broadcast), other, *others)

    def cat(self, axis: int, other: "Wire", *others: "Wire", crop: bool = False) -> "Wire":
        """This wire and then the others, along `axis`."""
        return self.join(Concatenate(axis, crop=crop), other, *others)

    def __add__(self, other: "Wire") -> "Wire":
        return self.plus(other)

    def __mul__(self, other: "Wire | float") -> "Wire":
        if isinstance(other, Wire):
            return self.times(other)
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

    def __init__(self, wire: Callable[[Wire], Wire], input_key: str | None = None) -> None:
        parts: list[Part] = []
        self.output = wire(Wire(parts, 0))._point
        self.parts, self.input_key = _giving_way_to_named(parts), input_key
        if len({part.name for part in self.parts}) < len(self.parts):
            raise LayerError("two of the block's parts have the same name")
        self._last_use = {point: index for index, part in enumerate(self.parts, 1) for point in part.sources}
        self._last_use[self.output] = -1

    @classmethod
    def of(cls, block: Wired) -> "Wiring":
        source = source_of(block)
        return cls(block.wire, source.input_key if source else None)

    @classmethod
    def chain(cls, layers: Iterable[Layer]) -> "Wiring":
        return cls(lambda x: reduce(Wire.through, layers, x), INPUT)

    def run(self, x: V, apply: Callable[[Part, list[V]], V], kept: Kept[V] | None = None) -> V:
        """Pass a value of any kind, such as a shape or a tensor, through the parts. Each is freed once unneeded.

        `kept` holds the outputs of named lines, and is the same for all the blocks of one run.
        """
        named: Kept[V] = Kept() if kept is None else kept
        if self.input_key is not None:
            named.put(self.input_key, x)
        points: dict[Point, V] = {0: x}
        for index, part in enumerate(self.parts, 1):
            inputs = [named.take(point) if isinstance(point, str) else points[point] for point in part.sources]
            points[index] = apply(part, inputs)
            if part.key is not None:
                named.put(part.key, points[index])
            for point in part.sources:
                if self._last_use[point] == index:
                    points.pop(point, None)
        return named.take(self.output) if isinstance(self.output, str) else points[self.output]


def _giving_way_to_named(parts: list[Part]) -> list[Part]:
    """The parts, where one whose numbered name is that of a named line, as `l_3` is of `@l[3]`, has another."""
    fixed = {index for index, part in enumerate(parts) if (source := source_of(part.layer)) and source.module}
    taken = {parts[index].name for index in fixed}
    return [
        attrs.evolve(part, name=f"_{part.name}") if part.name in taken and index not in fixed else part
        for index, part in enumerate(parts)
    ]


def part_name(token: str, index: int) -> str:
    """The name of a layer's module: `gain_3` for the keyword `GAIN` when it is layer 3, counting from 0."""
    return f"{re.sub(r'[^a-z0-9]', '_', token.lower())}_{index}"


def too_many_layers() -> LayerError:
    return LayerError(f"the network has more than the limit of {MAX_LAYERS:,} layers, counting every repeat")
