"""Layers that scale values, or change the size of an axis, without weights."""

from typing import TYPE_CHECKING, Annotated, ClassVar

import attrs

from layerline import TIME, Axis, LayerError, Many, NonNegative, Pointwise, Positive, Reach, Shape, Stride

from ..normalisation.keywords import refuse_repeats
from ..reshaping.keywords import Weightless

if TYPE_CHECKING:
    import torch


@attrs.frozen
class Scale(Pointwise):
    """Multiply by a number."""

    token = "SCALE"
    gives_way: ClassVar[bool] = True
    examples = ("SCALE 0.5",)
    factor: Annotated[float, "multiplies every value"]

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.Scale(self.factor)


@attrs.frozen
class Slice(Weightless):
    """Keep part of an axis of a fixed size."""

    token = "SLICE"
    gives_way: ClassVar[bool] = True
    examples = ("SLICE 2 3 8",)
    axis: Annotated[Axis, "it must hold neither time nor the batch"]
    start: Annotated[NonNegative, "the first entry that is kept, counting from 0"]
    stop: Annotated[Positive, "the first entry after those that are kept"]

    def __attrs_post_init__(self) -> None:
        if self.stop <= self.start:
            raise LayerError(f"stop must be more than start, which is {self.start}", argument="stop")

    def output(self, x: Shape) -> Shape:
        if (size := x.fixed(self.axis, "axis")) and self.stop > size:
            message = f"axis {self.axis} has {size} entries, so a slice cannot stop at {self.stop}"
            raise LayerError(message, argument="stop", axis=self.axis)
        return x.sized(self.axis, self.stop - self.start)

    def reach(self, x: Shape) -> Reach:
        return Reach.frame()

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.Slice(self.axis, self.start, self.stop)


@attrs.frozen
class Mean(Weightless):
    """The mean over the listed axes, which stay with size 1. The padding of a batch does not count."""

    token = "MEAN"
    gives_way: ClassVar[bool] = True
    examples = ("MEAN 0 1", "MEAN 2")
    takes = "floats"
    axes: Annotated[tuple[Axis, ...], Many(1, 4), "the axes to average over"]

    def __attrs_post_init__(self) -> None:
        refuse_repeats(self.axes)

    def output(self, x: Shape) -> Shape:
        return Shape([1 if axis in self.axes else size for axis, size in enumerate(x)])

    def reach(self, x: Shape) -> Reach:
        return x.reach_across(self.axes, "averages over time")

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.Mean(self.axes)


@attrs.frozen
class Upsample(Weightless):
    """Repeat each frame along axis 0."""

    token = "UP"
    gives_way: ClassVar[bool] = True
    examples = ("UP 3  # input T,1,8,B",)
    factor: Annotated[Stride, "how many frames each one becomes"]

    def output(self, x: Shape) -> Shape:
        return x.sized(TIME, x[TIME] * self.factor)

    def reach(self, x: Shape) -> Reach:
        if x.batch == TIME and self.factor > 1:
            return Reach.unknown("repeats the rows of the batch", "rows")
        return Reach.upsampled(self.factor) if x.time == TIME else Reach.frame()

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.Upsample(self.factor)


@attrs.frozen
class EndFrame(Weightless):
    is_last: ClassVar[bool]
    axis: Annotated[Axis, "that of the frames, which stays with size 1"] = 1

    def output(self, x: Shape) -> Shape:
        if self.axis == x.batch:
            raise LayerError(f"axis {self.axis} is the batch here", argument="axis", suggest=x.time)
        return x.sized(self.axis, 1)

    def reach(self, x: Shape) -> Reach:
        return x.reach_across([self.axis], "keeps one frame of the utterance")

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.EndFrame(self.axis, self.is_last)


@attrs.frozen
class FirstFrame(EndFrame):
    """Keep the first frame, such as that of a class token."""

    token = "FIRST"
    gives_way: ClassVar[bool] = True
    examples = ("FIRST", "FIRST 0")
    is_last = False


@attrs.frozen
class LastFrame(EndFrame):
    """Keep the last frame. In a padded batch, that is each row's last real one."""

    token = "LAST"
    gives_way: ClassVar[bool] = True
    examples = ("LAST", "LAST 0")
    is_last = True
