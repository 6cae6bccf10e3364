"""The time-depth separable block."""

from typing import TYPE_CHECKING, Annotated, ClassVar

import attrs

from layerline import (
    CHANNELS,
    TIME,
    WIDTH,
    Block,
    Layer,
    LayerError,
    NonNegative,
    Padding,
    Positive,
    Probability,
    Reach,
    Shape,
    Window,
    Wire,
)

from ..nonlinear.keywords import Dropout, ReLU
from ..normalisation.keywords import LayerNorm
from ..weighted.convolution import ConvolutionBase

if TYPE_CHECKING:
    import torch


@attrs.frozen
class TimeDepthSeparable(Block):
    """Time-depth separable block: a convolution over time, then two linear maps, each part with a skip and a norm.

    It takes (time, width, channels, batch). The linear maps see channels * width features, the channel varying fastest.
    """

    token = "TDS"
    examples = ("TDS 3 5 4", "TDS 3 4 4 0.1 10 1 0")
    channels: Annotated[Positive, "the size of axis 2"]
    kernel: Annotated[Positive, "frames in the convolution's window"]
    width: Annotated[Positive, "the size of axis 1"]
    dropout: Annotated[Probability, "after the convolution and after each linear map"] = 0.0
    inner: Annotated[NonNegative, "features between the linear maps; 0 means channels * width"] = 0
    right_pad: Annotated[Padding, "frames of the future that the convolution reads"] = -1
    norm_over_time: Annotated[bool, "0 normalises each frame alone, as streaming needs"] = True

    def __attrs_post_init__(self) -> None:
        if self.right_pad == -1 and self.kernel % 2 == 0:
            message = "an even kernel would lengthen the input by one frame; make it odd, or give right_pad"
            raise LayerError(message, argument="kernel", suggest=self.kernel + 1)
        if self.right_pad >= self.kernel:
            raise LayerError(f"right_pad must be less than the kernel of {self.kernel}", argument="right_pad")

    def expect(self, x: Shape) -> None:
        x.expect(CHANNELS, self.channels, "channels").expect(WIDTH, self.width, "width")

    def wire(self, x: Wire) -> Wire:
        after = self.kernel // 2 if self.right_pad == -1 else self.right_pad
        window = Window(self.kernel, pad=(self.kernel - 1 - after, after))
        features = self.channels * self.width
        norm = LayerNorm((0, 1, 2) if self.norm_over_time else (1, 2))
        convolved = x.through(_Convolution(self.channels, self.channels, window), "conv")
        x = (x + convolved.through(ReLU(), "relu").through(Dropout(self.dropout), "dropout")).through(norm, "norm1")
        return (x + x.through(_FeedForward(features, self.inner or features, self.dropout), "mlp")).through(
            norm, "norm2"
        )


@attrs.frozen
class _Convolution(ConvolutionBase):
    bias: ClassVar[bool] = True
    groups: ClassVar[int] = 1
    window: Window

    def windows(self) -> dict[int, Window]:
        return {TIME: self.window}


@attrs.frozen
class _FeedForward(Layer):
    features: int
    inner: int
    dropout: float

    def output(self, x: Shape) -> Shape:
        return x

    def parameter_count(self) -> int:
        return 2 * self.features * self.inner + self.inner + self.features

    def reach(self, x: Shape) -> Reach:
        return Reach.frame()

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.FeedForward(self.features, self.inner, self.dropout)
