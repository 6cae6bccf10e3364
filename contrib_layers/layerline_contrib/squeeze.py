"""Squeeze-and-excitation."""

from typing import TYPE_CHECKING, Annotated

import attrs

from layerline import CHANNELS, TIME, WIDTH, Layer, Positive, Reach, Shape

if TYPE_CHECKING:
    import torch


@attrs.frozen
class SqueezeExcite(Layer):
    """Squeeze-and-excitation: scale each channel by a gate that is learned from all the channels' means.

    It takes (time, width, channels, batch). The means are over time and width.
    """

    token = "SE"
    examples = ("SE 16", "SE 8 2")
    takes = "floats"
    channels: Annotated[Positive, "the size of axis 2"]
    reduction: Annotated[Positive, "the gate's hidden size is channels // reduction, and at least 1"] = 4

    @property
    def hidden(self) -> int:
        return max(1, self.channels // self.reduction)

    def output(self, x: Shape) -> Shape:
        return x.expect(CHANNELS, self.channels, "channels")

    def parameter_count(self) -> int:
        return 2 * self.channels * self.hidden + self.hidden + self.channels

    def reach(self, x: Shape) -> Reach:
        return x.reach_across([TIME, WIDTH], "averages over time")

    def build(self) -> "torch.nn.Module":
        from .modules.squeeze import ChannelGate

        return ChannelGate(self.channels, self.hidden)
