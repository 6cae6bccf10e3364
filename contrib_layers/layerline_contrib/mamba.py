"""A selective state-space layer."""

from typing import TYPE_CHECKING, Annotated

import attrs

from layerline import Layer, LayerError, Positive, Range, Reach, Shape

if TYPE_CHECKING:
    import torch


@attrs.frozen
class Mamba2(Layer):
    """The selective state-space layer of Mamba-2 (Dao and Gu, 2024), with no skip and no norm of its input.

    It takes (features, time, batch, 1). Each head keeps a matrix that decays by an amount which the input decides. A
    whole utterance runs in parallel, and a step takes the same time and memory at any position.
    """

    token = "MAMBA2"
    examples = ("MAMBA2 8 2 4 3", "MAMBA2 8 4 3 2 groups=2 kernel=2 bias=1")
    takes = "floats"
    size: Annotated[Positive, "features"]
    heads: Annotated[Positive, "heads, each with a rate of decay of its own"]
    head_size: Annotated[Positive, "the features of a head"] = 64
    state: Annotated[Positive, "the numbers that are kept for each of those features"] = 128
    groups: Annotated[Positive, "groups of heads that write and read their state alike"] = attrs.field(
        default=1, kw_only=True
    )
    kernel: Annotated[int, Range(2, 64), "frames in the causal convolution"] = attrs.field(default=4, kw_only=True)
    bias: Annotated[bool, "whether the maps in and out have one"] = attrs.field(default=False, kw_only=True)
    conv_bias: Annotated[bool, "whether the convolution has one"] = attrs.field(default=True, kw_only=True)
    epsilon: Annotated[float, Range(0), "that of the norm before the map out"] = attrs.field(default=1e-5, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if self.heads % self.groups:
            raise LayerError(f"{self.groups} groups do not divide {self.heads} heads", argument="groups")

    def output(self, x: Shape) -> Shape:
        return x.expect_sequence(self.size, "size")

    def parameter_count(self) -> int:
        inner = self.heads * self.head_size
        convolved = inner + 2 * self.groups * self.state
        maps = (self.size + self.bias) * (inner + convolved + self.heads) + (inner + self.bias) * self.size
        return maps + convolved * (self.kernel + self.conv_bias) + 3 * self.heads + inner

    def reach(self, x: Shape) -> Reach:
        return Reach.past("keeps a state of the past")

    def build(self) -> "torch.nn.Module":
        from .modules.mamba import SelectiveStateSpace

        return SelectiveStateSpace(**attrs.asdict(self, recurse=False, filter=lambda field, _: field.init))
