"""An attention block with rotary positions."""

from typing import TYPE_CHECKING, Annotated

import attrs

from layerline import LayerError, Probability, Range, Reach, Shape
from layerline_plugins.blocks import AttentionLayer

if TYPE_CHECKING:
    import torch


@attrs.frozen
class RotaryTransformer(AttentionLayer):
    """Transformer block with rotary positions, RMS norm before each branch, and GELU.

    It takes (features, time, batch, 1). Feature i of a head is rotated with feature i + half the head's size.
    """

    token = "ROPE"
    examples = ("ROPE 8 16 2", "ROPE 8 16 2 0.1 1")
    dropout: Annotated[Probability, "on the attention weights, and after each branch"] = 0.0
    causal: Annotated[bool, "attend to no later frame"] = False
    base: Annotated[float, Range(1), "of the rotations' wavelengths"] = attrs.field(default=10000.0, kw_only=True)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.head_size % 2:
            message = f"features are rotated in pairs, and each of {self.heads} heads would have {self.head_size}"
            raise LayerError(message, argument="heads")

    def parameter_count(self) -> int:
        return self.attention_parameters() + 2 * self.size * (self.mlp + 1)

    def reach(self, x: Shape) -> Reach:
        return Reach.past("attends to the past") if self.causal else Reach.utterance("attends to the whole utterance")

    def build(self) -> "torch.nn.Module":
        from .modules.rotary import RotaryBlock

        return RotaryBlock(self.size, self.mlp, self.heads, self.dropout, self.causal, self.base)
