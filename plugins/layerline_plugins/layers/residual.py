"""Residual blocks, and the skip connections inside them."""

from typing import Annotated

import attrs

from layerline import Block, Layer, LayerError, Lines, NonNegative, Positive, Range, Wire, part_name, text

Scale = Annotated[float | None, "multiplies the whole sum at b"]


@attrs.frozen
class Connection(Layer):
    within = "RES"
    a: Annotated[NonNegative, "0 is the block's input, and i the output of its layer i"]
    b: Annotated[Positive, "the layer whose input it joins; layers + 1 is the block's output"]

    def __attrs_post_init__(self) -> None:
        if self.b - self.a < 2:
            message = f"a skip must pass over at least one layer, so one from {self.a} ends at {self.a + 2} or later"
            raise LayerError(message, argument="b")


@attrs.frozen
class Skip(Connection):
    """Inside RES: add point a to the input of layer b."""

    token = "SKIP"
    examples = ("RES 2 1\n  L 8 8\n  T\n  SKIP 0 3 0.7071",)
    scale: Scale = None


@attrs.frozen
class ProjectedSkip(Connection):
    """Inside RES: pass point a through the next n lines, and add it to the input of layer b.

    Those lines do not count among the block's layers.
    """

    token = "SKIPL"
    examples = ("RES 2 1\n  C 8 12 3 1 -1\n  T\n  SKIPL 0 3 1\n    C 8 12 1 1",)
    n: Annotated[Positive, "lines of the projection"]
    scale: Scale = None
    projection: Annotated[tuple[Layer, ...], Lines("n"), "the layers that the skip passes through"] = ()


@attrs.frozen
class Residual(Block):
    """Residual block: the next lines are its layers and its SKIP or SKIPL lines, in any order.

    A RES inside it counts as one layer, with all its lines.
    """

    token = "RES"
    examples = ("RES 2 1 3\n  C 8 8 3 1 -1\n  T\n  SKIP 0 3",)
    layers: Annotated[Positive, "layers on the main path"]
    skips: Annotated[NonNegative, "SKIP and SKIPL lines"]
    repeats: Annotated[int, Range(1, 100_000), "each repeat has weights of its own"] = 1
    lines: Annotated[tuple[Layer, ...], Lines("layers", "skips"), "its layers and skips"] = ()

    def __attrs_post_init__(self) -> None:
        skips = self._skips()
        if (len(self.lines) - len(skips), len(skips)) != (self.layers, self.skips):
            found = "the file ends after" if len(self.lines) < self.layers + self.skips else "its lines hold"
            held = _counts(len(self.lines) - len(skips), len(skips))
            raise LayerError(f"the block declares {_counts(self.layers, self.skips)}, and {found} {held}")
        joined, scaled = set(), set()
        for skip in skips:
            if skip.b > self.layers + 1:
                message = f"the block ends at {self.layers + 1}, so a skip cannot end at {skip.b}"
                raise LayerError(message, layer=skip, argument="b", suggest=self.layers + 1)
            if (skip.a, skip.b) in joined:
                raise LayerError(f"the block already has a skip from {skip.a} to {skip.b}", layer=skip)
            if skip.scale is not None and skip.b in scaled:
                message = f"the sum at {skip.b} already has a scale, which multiplies all of it"
                raise LayerError(message, layer=skip, argument="scale")
            joined.add((skip.a, skip.b))
            scaled |= set() if skip.scale is None else {skip.b}

    def _skips(self) -> list[Skip | ProjectedSkip]:
        return [line for line in self.lines if isinstance(line, Skip | ProjectedSkip)]

    def wire(self, x: Wire) -> Wire:
        if self.repeats > 1:
            once = attrs.evolve(self, repeats=1)
            for repeat in range(self.repeats):
                x = x.through(once, f"repeat_{repeat}")
            return x
        arriving: dict[int, list[Skip | ProjectedSkip]] = {}
        for skip in self._skips():
            arriving.setdefault(skip.b, []).append(skip)
        points = [x]
        for index, layer in enumerate(line for line in self.lines if not isinstance(line, Connection)):
            points.append(_add_skips(points, arriving.get(index + 1, [])).through(layer, part_name(layer.token, index)))
        return _add_skips(points, arriving.get(self.layers + 1, []))


def _add_skips(points: list[Wire], skips: list[Skip | ProjectedSkip]) -> Wire:
    """The last point, with the skips that arrive there."""
    total, scale = points[-1], 1.0
    for skip in skips:
        side, note = points[skip.a], None
        if isinstance(skip, ProjectedSkip):
            for index, layer in enumerate(skip.projection):
                side = side.through(layer, f"skip_{skip.a}_{skip.b}_{part_name(layer.token, index)}")
            first, last = skip.projection[0].line_number, skip.projection[-1].line_number
            note = f"the projection is line {first}" if first == last else f"the projection is lines {first} to {last}"
        total = total.plus(side, broadcast=False, by=skip, note=note)
        scale = scale if skip.scale is None else skip.scale
    return total * scale


def _counts(layers: int, skips: int) -> str:
    return f"{text.counted(layers, 'layer')} and {text.counted(skips, 'skip')}"
