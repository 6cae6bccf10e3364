"""Convolutions, on `(time, width, channels, batch)`."""

import math
import struct
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import attrs

from layerline import CHANNELS, TIME, WIDTH, LayerError, Padding, Positive, Range, Reach, Shape, Stride, Window

from .linear import Normalisable

if TYPE_CHECKING:
    from . import modules

Inputs = Annotated[Positive, "input channels"]
Outputs = Annotated[Positive, "output channels"]
Groups = Annotated[Positive, "groups of channels that are convolved apart"]


@attrs.frozen
class ConvolutionBase(Normalisable):
    """The shape, count and reach of a convolution. A subclass has `bias` and `groups`, as fields or not."""

    weight_axis = 3
    in_: Inputs
    out: Outputs

    if TYPE_CHECKING:

        @property
        def bias(self) -> bool: ...
        @property
        def groups(self) -> int: ...

    def __attrs_post_init__(self) -> None:
        if self.in_ % self.groups or self.out % self.groups:
            message = (
                f"groups must divide both channel counts, and {self.groups} does not divide {self.in_} and {self.out}"
            )
            raise LayerError(message, argument="groups")

    def windows(self) -> dict[int, Window]:
        raise NotImplementedError

    def output(self, x: Shape) -> Shape:
        x = x.expect(CHANNELS, self.in_, "in_").sized(CHANNELS, self.out)
        for axis, window in self.windows().items():
            x = x.windowed(axis, window)
        return x

    def parameter_count(self) -> int:
        return sum(map(math.prod, self.weight_shapes().values()))

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        kernel = [self.windows().get(axis, Window(1)).kernel for axis in (WIDTH, TIME)]
        return {"weight": (self.out, self.in_ // self.groups, *kernel)} | ({"bias": (self.out,)} if self.bias else {})

    def reach(self, x: Shape) -> Reach:
        return x.reach_along(self.windows())

    def build(self) -> "modules.Convolution":
        from . import modules

        windows = self.windows()
        return modules.Convolution(self.in_, self.out, windows[TIME], windows.get(WIDTH), self.bias, self.groups)


@attrs.frozen
class Convolution(ConvolutionBase):
    """Convolution along axis 0.

    It takes (time, width, channels, batch).
    """

    token = "C"
    examples: ClassVar[tuple[str, ...]] = ("C 8 16 5 1 -1", "C 8 8 4 2 -1 groups=4", "C 8 4 3 1 2 2 0")
    kernel: Annotated[Positive, "frames in the window"]
    stride: Annotated[Stride, "frames from one window to the next"]
    pad: Annotated[Padding, "zeros at each end"] = 0
    dilation: Annotated[Positive, "frames from one tap of the window to the next"] = 1
    bias: Annotated[bool, "whether each output channel has a bias"] = True
    groups: Groups = 1

    def windows(self) -> dict[int, Window]:
        return {TIME: Window(self.kernel, self.stride, self.pad, self.dilation)}


@attrs.frozen
class Convolution1D(Convolution):
    """Another name for C."""

    token = "C1"
    examples = ("C1 8 16 5 1 -1",)


@attrs.frozen
class CpcConvolution(Convolution):
    """Convolution along axis 0, starting from the weights of the VoxPopuli recipe.

    It takes (time, width, channels, batch).
    """

    dialect = "cpc"

    def build(self) -> "modules.Convolution":
        from . import modules

        module = super().build()
        modules.draw_as_cpc(module)
        return module


@attrs.frozen
class CpcConvolution1D(CpcConvolution):
    """Another name for C."""

    token = "C1"
    examples = ("C1 8 16 5 1 -1",)


@attrs.frozen
class Convolution2D(ConvolutionBase):
    """Convolution along axes 0 and 1.

    It takes (time, width, channels, batch). Arguments that end in x are for axis 0, and those in y for axis 1.
    """

    token = "C2"
    examples = ("C2 1 4 5 3 2 1 -1 -1", "C2 1 2 3 2 1 2 2 1 2 1")
    kx: Annotated[Positive, "kernel on axis 0"]
    ky: Annotated[Positive, "kernel on axis 1"]
    sx: Annotated[Stride, "stride on axis 0"]
    sy: Annotated[Stride, "stride on axis 1"]
    px: Annotated[Padding, "padding on axis 0"] = 0
    py: Annotated[Padding, "padding on axis 1"] = 0
    dx: Annotated[Positive, "dilation on axis 0"] = 1
    dy: Annotated[Positive, "dilation on axis 1"] = 1
    bias: Annotated[bool, "whether each output channel has a bias"] = attrs.field(default=True, kw_only=True)
    groups: Groups = attrs.field(default=1, kw_only=True)

    def windows(self) -> dict[int, Window]:
        return {TIME: Window(self.kx, self.sx, self.px, self.dx), WIDTH: Window(self.ky, self.sy, self.py, self.dy)}


@attrs.frozen
class ShiftedWindow(Window):
    """A window with uneven padding, which equals Flashlight's padding both sides and dropping frames at one end."""

    future: float = 1.0

    def pads(self, length: int) -> tuple[int, int]:
        even, _ = super().pads(length)
        (future,) = struct.unpack("f", struct.pack("f", self.future))
        numerator, denominator = abs(1 - 2 * future).as_integer_ratio()
        cut = even * numerator // denominator
        long, short = even + cut, even + cut - 2 * cut * self.stride
        return (long, short) if future < 0.5 else (short, long)


@attrs.frozen
class AsymmetricConvolution(ConvolutionBase):
    """Convolution along axis 0 whose window is shifted towards the past or the future.

    It takes (time, width, channels, batch).
    """

    token = "AC"
    examples = ("AC 8 16 5 1 -1 0", "AC 8 4 9 1 -1 0.75", "AC 8 4 5 2 -1 0")
    kernel: Annotated[Positive, "frames in the window"]
    stride: Annotated[Stride, "frames from one window to the next"]
    pad: Annotated[Literal[0, -1], '-1 is "same"'] = 0
    future: Annotated[float, Range(0, 1), "the share of the padding that goes after the input; 0 is causal"] = 1.0
    dilation: Annotated[Positive, "frames from one tap of the window to the next"] = 1
    bias: Annotated[bool, "whether each output channel has a bias"] = attrs.field(default=True, kw_only=True)
    groups: Groups = attrs.field(default=1, kw_only=True)

    def windows(self) -> dict[int, Window]:
        return {TIME: ShiftedWindow(self.kernel, self.stride, self.pad, self.dilation, future=self.future)}
