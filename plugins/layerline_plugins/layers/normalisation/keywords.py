"""Batch, layer and group norm."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, ClassVar

import attrs

from layerline import (
    CHANNELS,
    TIME,
    WIDTH,
    Axis,
    Layer,
    LayerError,
    LayerWarning,
    Many,
    Pointwise,
    Positive,
    Range,
    Reach,
    Shape,
    text,
)

if TYPE_CHECKING:
    import torch

Axes = Annotated[tuple[Axis, ...], Many(1, 3, usage="axis [axis [axis]]")]
Epsilon = Annotated[float, Range(0), "added to the variance"]


def refuse_repeats(axes: tuple[int, ...]) -> None:
    if len(set(axes)) < len(axes):
        raise LayerError(f"axis {max(axes, key=axes.count)} is listed twice", argument="axes")


def _expect_count(x: Shape, axes: tuple[int, ...], size: int) -> Shape:
    if len(axes) == 1:
        return x.expect(axes[0], size, "size")
    if all(x.fixed(axis) for axis in axes) and (count := x.count(axes)) != size:
        message = f"axes {text.listed(axes)} hold {count} features between them, not {size}"
        raise LayerError(message, argument="size", suggest=count, is_certain=True)
    return x


def _ascending(axes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted(axes))


def _normalised_axes(axes: tuple[int, ...]) -> tuple[int, ...]:
    return (0, 1, 2) if axes == (3,) else _ascending(axes)


@attrs.frozen
class BatchNorm(Layer):
    """Batch norm. The listed axes, which must be adjacent, are the features."""

    token = "BN"
    examples = ("BN 8 2", "BN 12 1 2  # input T,4,3,B")
    takes = "floats"
    size: Annotated[Positive, "the number of features on those axes together"]
    axes: Annotated[Axes, "those of the features; the statistics are over all others"] = attrs.field(eq=_ascending)
    momentum: Annotated[float, Range(0, 1), "each batch's share in the running statistics"] = attrs.field(
        default=0.1, kw_only=True
    )
    epsilon: Epsilon = attrs.field(default=1e-5, kw_only=True)
    affine: Annotated[bool, "whether there is a gain and a bias"] = attrs.field(default=True, kw_only=True)

    def __attrs_post_init__(self) -> None:
        refuse_repeats(self.axes)
        if max(self.axes) - min(self.axes) >= len(self.axes):
            raise LayerError(f"the axes must be adjacent, and {text.listed(self.axes)} are not", argument="axes")

    def output(self, x: Shape) -> Shape:
        return _expect_count(x, self.axes, self.size)

    def parameter_count(self) -> int:
        return 2 * self.size * self.affine

    def reach(self, x: Shape) -> Reach:
        return Reach.frame()

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.BatchNorm(self.size, self.axes, self.momentum, self.epsilon, self.affine)


@attrs.frozen
class LayerNorm(Layer):
    """Normalise over the listed axes, then apply one scalar gain and one scalar bias.

    `LN 3` is how files from before December 2019 say `LN 0 1 2`, and is read so with a warning.
    """

    token = "LN"
    examples = ("LN 0 1 2", "LN 1 2", "LN 0 size=8")
    takes = "floats"
    axes: Annotated[Axes, "those over which the mean and variance are taken"] = attrs.field(eq=_normalised_axes)
    size: Annotated[Positive | None, "gives each of this many features a gain and bias of its own"] = attrs.field(
        default=None, kw_only=True
    )
    epsilon: Epsilon = attrs.field(default=1e-5, kw_only=True)
    affine: Annotated[bool, "whether there is a gain and a bias"] = attrs.field(default=True, kw_only=True)

    def __attrs_post_init__(self) -> None:
        refuse_repeats(self.axes)

    def output(self, x: Shape) -> Shape:
        return _expect_count(x, _normalised_axes(self.axes), self.size) if self.size else x

    def parameter_count(self) -> int:
        return 2 * (self.size or 1) * self.affine

    def reach(self, x: Shape) -> Reach:
        return x.reach_across(_normalised_axes(self.axes), "normalises over time")

    def cautions(self, x: Shape) -> Iterator[LayerWarning]:
        axes = _normalised_axes(self.axes)
        if self.axes == (3,):
            message = "LN 3 is the old form, which listed the axes to keep; it is read as LN 0 1 2"
            yield LayerWarning(message, argument="axes", suggest="0 1 2")
        elif x.count(axes) == 1:
            message = f"LN normalises over a single value of {x}, so its output is a constant"
            yield LayerWarning(message, argument="axes", suggest=x.feature_axis)

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.LayerNorm(_normalised_axes(self.axes), self.size, self.epsilon, self.affine)


@attrs.frozen
class GroupNorm(Layer):
    """Normalise each group of channels over time and width, with a gain and a bias for each channel.

    It takes (time, width, channels, batch).
    """

    token = "GN"
    gives_way: ClassVar[bool] = True
    examples = ("GN 2 8",)
    takes = "floats"
    groups: Annotated[Positive, "it must divide the channels"]
    channels: Annotated[Positive, "the size of axis 2"]
    epsilon: Epsilon = attrs.field(default=1e-5, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if self.channels % self.groups:
            raise LayerError(f"{self.groups} groups do not divide {self.channels} channels", argument="groups")

    def output(self, x: Shape) -> Shape:
        return x.expect(CHANNELS, self.channels, "channels")

    def parameter_count(self) -> int:
        return 2 * self.channels

    def reach(self, x: Shape) -> Reach:
        return x.reach_across((TIME, WIDTH, CHANNELS), "normalises over time")

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.GroupNorm(self.groups, self.channels, self.epsilon)


@attrs.frozen
class RMSNorm(Pointwise):
    """RMS norm: divide each frame by the root of its mean square, then apply a gain per feature."""

    token = "RMS"
    gives_way: ClassVar[bool] = True
    formerly_in: ClassVar[tuple[str, ...]] = ("contrib", "layerline-contrib")
    examples = ("RMS 8", "RMS 8 2")
    size: Annotated[Positive, "features"]
    axis: Annotated[Axis, "where the features are"] = 0
    epsilon: Annotated[float, Range(0), "added to the mean square"] = attrs.field(default=1e-6, kw_only=True)

    def output(self, x: Shape) -> Shape:
        return x.expect(self.axis, self.size, "size")

    def parameter_count(self) -> int:
        return self.size

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.RMSNorm(self.size, 3 - self.axis, self.epsilon)


@attrs.frozen
class L2Norm(Pointwise):
    """Divide each vector along an axis by its length."""

    token = "L2NORM"
    gives_way: ClassVar[bool] = True
    examples = ("L2NORM", "L2NORM 2")
    axis: Annotated[Axis, "it must hold neither time nor the batch"] = 0
    epsilon: Annotated[float, Range(0), "the least length to divide by"] = attrs.field(default=1e-12, kw_only=True)

    def output(self, x: Shape) -> Shape:
        x.fixed(self.axis, "axis")
        return x

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.L2Norm(self.axis, self.epsilon)
