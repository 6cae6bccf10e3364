"""The Conformer block."""

from typing import TYPE_CHECKING, Annotated, ClassVar

import attrs

from layerline import LayerError, NonNegative, Positive, Probability, Reach, Shape, Window
from layerline_plugins.blocks import AttentionLayer

if TYPE_CHECKING:
    import torch


@attrs.frozen
class Conformer(AttentionLayer):
    """Conformer block: feed-forward, attention, depthwise convolution, feed-forward.

    It takes (features, time, batch, 1). No linear map has a bias, and each norm has a gain and bias per feature.
    """

    token = "CFR"
    examples = ("CFR 8 16 2 4 5 0.1",)
    doubles_skips: ClassVar[bool] = False
    context: Annotated[NonNegative, "relative positions reach this far each way; 0 means none"]
    kernel: Annotated[Positive, "of the depthwise convolution; odd"]
    dropout: Annotated[Probability, "on the attention weights, and within and after each part"]
    layerdrop: Annotated[Probability, "the chance that a training step skips the block's branches"] = 0.0

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.kernel % 2 == 0:
            message = "the kernel must be odd: an even one would lengthen the input by one frame"
            raise LayerError(message, argument="kernel", suggest=self.kernel + 1)

    def parameter_count(self) -> int:
        feed_forward, convolution, norms = 4 * self.mlp, 3 * self.size + self.kernel + 1, 12
        return self.attention_parameters(self.context) + self.size * (feed_forward + convolution + norms)

    def reach(self, x: Shape) -> Reach:
        return Reach.utterance("attends to the whole utterance", Window(self.kernel, pad=self.kernel // 2))

    def build(self) -> "torch.nn.Module":
        from .modules.conformer import ConformerBlock

        return ConformerBlock(
            self.size, self.mlp, self.heads, self.context, self.kernel, self.dropout, self.layerdrop, self.doubles_skips
        )


@attrs.frozen
class RasrConformer(Conformer):
    """Conformer block as it was before 2021-07-23, which the published models need.

    It takes (features, time, batch, 1). Each branch also adds its own input, and the depthwise convolution reads the
    input itself, so the first pointwise convolution and its norm hold weights that are never used.
    """

    dialect = "rasr"
    doubles_skips = True
