"""Layers that move values without changing them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

import attrs

from layerline import Axis, Layer, LayerError, LayerWarning, Many, NonNegative, Range, Reach, Shape, Window

if TYPE_CHECKING:
    import torch

Extent = Annotated[int, Range(-1, wording="a size, 0 to keep the axis's size, or -1 to infer it")]
TypeName = Literal["f16", "f32", "f64", "c32", "c64", "b8", "u8", "s16", "u16", "s32", "u32", "s64", "u64"]


@attrs.frozen
class Weightless(Layer):
    def parameter_count(self) -> int:
        return 0


@attrs.frozen
class View(Weightless):
    """Reshape. 0 keeps that axis's size, and one -1 is inferred.

    The values stay in their order, with axis 0 varying fastest. To swap axes, use RO.
    """

    token = "V"
    examples = ("V -1 1 8 0", "V 24 0 -1 1  # input 24,T,1,B")
    d0: Annotated[Extent, "the size of axis 0"]
    d1: Annotated[Extent, "the size of axis 1"] = 1
    d2: Annotated[Extent, "the size of axis 2"] = 1
    d3: Annotated[Extent, "the size of axis 3"] = 1

    def __attrs_post_init__(self) -> None:
        inferred = [axis for axis, size in enumerate(self.sizes) if size == -1]
        if len(inferred) > 1:
            raise LayerError("only one axis can be -1", argument=f"d{inferred[1]}")

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.d0, self.d1, self.d2, self.d3

    def output(self, x: Shape) -> Shape:
        return x.reshaped(None if size == -1 else size or x[axis] for axis, size in enumerate(self.sizes))

    def reach(self, x: Shape) -> Reach:
        y = self.output(x)
        if x.batch is not None and not (x.separable and y.separable):
            return Reach.unknown("merges the batch with another axis", "rows")
        if x.time is None or y.time is None:
            return Reach.frame() if _keeps_rows(x, y) else Reach.unknown("mixes the rows of the batch", "rows")
        if x.count(range(x.time + 1, 4)) != y.count(range(y.time + 1, 4)) or not _keeps_rows(x, y):
            return Reach.unknown("mixes time with another axis", "time")
        before, after = (shape.count(range(time)) for shape, time in ((x, x.time), (y, y.time)))
        if before == after:
            return Reach.frame()
        if isinstance(before, int) and isinstance(after, int) and after % before == 0:
            return Reach.windowed(Window(after // before, after // before))
        return Reach.unknown("cuts frames apart")

    def cautions(self, x: Shape) -> Iterator[LayerWarning]:
        if not x.known or x.time is None:
            return
        reach = self.reach(x)
        if reach.mixes == "time":
            message = f"V turns {x} into {self.output(x)}, which mixes time with another axis"
            yield LayerWarning(message, help="V keeps the values in their order; to swap axes, use RO")
        elif reach.window.stride > 1:
            stacked = reach.window.stride
            yield LayerWarning(f"V stacks {stacked} frames into one, so the length must be a multiple of {stacked}")

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.View(self.sizes)


def _keeps_rows(x: Shape, y: Shape) -> bool:
    return x.batch is None or y.batch is None or x.count(range(x.batch + 1, 4)) == y.count(range(y.batch + 1, 4))


@attrs.frozen
class Reorder(Weightless):
    """Permute the axes: new axis i is old axis ai."""

    token = "RO"
    examples = ("RO 2 0 3 1", "RO 1 0")
    a0: Annotated[Axis, "the old axis that becomes axis 0"]
    a1: Annotated[Axis, "the old axis that becomes axis 1"] = 1
    a2: Annotated[Axis, "the old axis that becomes axis 2"] = 2
    a3: Annotated[Axis, "the old axis that becomes axis 3"] = 3

    def __attrs_post_init__(self) -> None:
        for place, axis in enumerate(self.order):
            if axis in self.order[:place]:
                missing = min(set(range(4)) - set(self.order))
                shown = " ".join(map(str, self.order))
                message = f"{shown} is not a permutation of 0 to 3: {axis} is there twice, and {missing} is missing"
                raise LayerError(message, argument=f"a{place}")

    @property
    def order(self) -> tuple[int, ...]:
        return self.a0, self.a1, self.a2, self.a3

    def output(self, x: Shape) -> Shape:
        return x.permuted(self.order)

    def reach(self, x: Shape) -> Reach:
        return Reach.frame()

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.Reorder(self.order)


@attrs.frozen
class Pad(Weightless):
    """Pad up to four axes with a constant."""

    token = "PD"
    examples = ("PD 0 5 3", "PD -1.5 1 0 0 2")
    value: Annotated[float, Range(), "what the padding holds"]
    pads: Annotated[
        tuple[NonNegative, ...],
        Many(2, 8, usage="before0 after0 [before1 after1 ...]"),
        "how much goes before and after each axis, from axis 0 on",
    ]

    def __attrs_post_init__(self) -> None:
        if len(self.pads) % 2:
            message = f"the paddings come in pairs, and axis {len(self.pads) // 2} has only the one before it"
            raise LayerError(message, argument="pads")

    def _windows(self) -> dict[int, Window]:
        pairs = zip(self.pads[::2], self.pads[1::2], strict=True)
        return {axis: Window(1, pad=pair, fill=self.value) for axis, pair in enumerate(pairs)}

    def output(self, x: Shape) -> Shape:
        for axis, window in self._windows().items():
            x = x.windowed(axis, window)
        return x

    def reach(self, x: Shape) -> Reach:
        return x.reach_along(self._windows())

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.Pad(self.pads, self.value)


@attrs.frozen
class Cast(Weightless):
    """Cast to another type. Later layers compute in it, and their weights stay f32."""

    token = "PC"
    examples = ("PC f64",)
    type: Annotated[TypeName, "f is float, c complex, b boolean, s signed and u unsigned; then the bits"]

    def output(self, x: Shape) -> Shape:
        return x.holding("floats" if self.type[0] == "f" else "integers" if self.type[0] in "su" else "other")

    def reach(self, x: Shape) -> Reach:
        return Reach.frame()

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.Cast(self.type)


def reordering_line(x: Shape, order: tuple[int, ...]) -> str:
    """The line that permutes `x`. Where only axes of size 1 move, that is a V, as Flashlight's files have it."""
    moved = [axis for axis in order if x[axis] != 1]
    sizes = [x[old] if isinstance(x[old], int) else -1 if old == x.time else 0 for old in order]
    if moved == sorted(moved) and all(
        size != 0 or old == new for new, (old, size) in enumerate(zip(order, sizes, strict=True))
    ):
        return "V " + " ".join(map(str, sizes))
    return "RO " + " ".join(map(str, order))
