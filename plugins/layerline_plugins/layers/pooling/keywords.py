"""Pooling over axes 0 and 1."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, ClassVar

import attrs

from layerline import TIME, WIDTH, LayerError, LayerWarning, Padding, Positive, Reach, Shape, Stride, Window

from ..reshaping.keywords import Weightless

if TYPE_CHECKING:
    import torch


@attrs.frozen
class Pool(Weightless):
    takes = "floats"
    fill: ClassVar[float]
    wx: Annotated[Positive, "window on axis 0"]
    wy: Annotated[Positive, "window on axis 1"]
    sx: Annotated[Stride, "stride on axis 0"]
    sy: Annotated[Stride, "stride on axis 1"]
    px: Annotated[Padding, "padding on axis 0"] = 0
    py: Annotated[Padding, "padding on axis 1"] = 0

    def windows(self) -> dict[int, Window]:
        return {
            TIME: Window(self.wx, self.sx, self.px, fill=self.fill),
            WIDTH: Window(self.wy, self.sy, self.py, fill=self.fill),
        }

    def output(self, x: Shape) -> Shape:
        for axis, window in self.windows().items():
            x = x.windowed(axis, window)
        return x

    def reach(self, x: Shape) -> Reach:
        return x.reach_along(self.windows())

    def cautions(self, x: Shape) -> Iterator[LayerWarning]:
        if self.wx == self.wy == 1 and self.sx > 1:
            kept = "every second frame" if self.sx == 2 else f"one frame in {self.sx}"
            message = f"with a window of 1, {self.token} keeps {kept} and pools nothing"
            yield LayerWarning(message, argument="wx", suggest=self.sx)


@attrs.frozen
class MaxPool(Pool):
    """Max pooling over axes 0 and 1.

    It takes (time, width, channels, batch). Arguments that end in x are for axis 0, and those in y for axis 1.
    """

    token = "M"
    examples = ("M 2 1 2 1", "M 3 3 2 2 1 1", "M 4 1 2 1 -1")
    fill = -math.inf

    def __attrs_post_init__(self) -> None:
        for name, pad, window in (("px", self.px, self.wx), ("py", self.py, self.wy)):
            if pad >= window:
                message = f"{name} must be less than the window of {window}, or a window would hold padding alone"
                raise LayerError(message, argument=name)

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.MaxPool(*self.windows().values())


@attrs.frozen
class AveragePool(Pool):
    """Average pooling over axes 0 and 1. The average counts the padding.

    It takes (time, width, channels, batch). Arguments that end in x are for axis 0, and those in y for axis 1.
    """

    token = "A"
    examples = ("A 2 1 2 1", "A 3 3 2 2 1 1", "A 4 1 2 1 -1")
    fill = 0.0

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.AveragePool(*self.windows().values())
