"""Blocks around self-attention, on `(features, time, batch, 1)`."""

from typing import TYPE_CHECKING, Annotated

import attrs

from layerline import Layer, LayerError, NonNegative, Positive, Probability, Reach, Shape

if TYPE_CHECKING:
    import torch

Context = Annotated[NonNegative, "relative positions reach this far each way; 0 means none"]
LayerDrop = Annotated[Probability, "the chance that a training step skips the block's branches"]


@attrs.frozen
class AttentionLayer(Layer):
    """The first three arguments, the shape rule and the counts that blocks with self-attention share."""

    takes = "floats"
    size: Annotated[Positive, "features"]
    mlp: Annotated[Positive, "hidden features of the feed-forward part"]
    heads: Annotated[Positive, "each has size // heads features"]

    def __attrs_post_init__(self) -> None:
        if self.heads > self.size:
            raise LayerError(f"{self.size} features are too few for {self.heads} heads", argument="heads")

    @property
    def head_size(self) -> int:
        return self.size // self.heads

    def attention_parameters(self, context: int = 0, *, bias: bool = False) -> int:
        """The parameter count of a `SelfAttention`."""
        inner = self.heads * self.head_size
        return 4 * self.size * inner + bias * (3 * inner + self.size) + max(0, 2 * context - 1) * self.head_size

    def output(self, x: Shape) -> Shape:
        return x.expect_sequence(self.size, "size")


@attrs.frozen
class Transformer(AttentionLayer):
    """Transformer block with relative positions.

    It takes (features, time, batch, 1). No linear map has a bias, and both norms have a scalar gain and bias.
    """

    token = "TR"
    examples = ("TR 8 16 2 4 0.1", "TR 8 16 3 0 0.1 0.1 1", "TR 8 16 2 4 0 causal=1")
    context: Context
    dropout: Annotated[Probability, "on the attention weights and the hidden features"]
    layerdrop: LayerDrop = 0.0
    pre_norm: Annotated[bool, "normalise each branch's output, not the sum"] = False
    causal: Annotated[bool, "attend to no later frame"] = False

    def parameter_count(self) -> int:
        return self.attention_parameters(self.context) + 2 * self.size * self.mlp + 4

    def reach(self, x: Shape) -> Reach:
        return Reach.past("attends to the past") if self.causal else Reach.utterance("attends to the whole utterance")

    def build(self) -> "torch.nn.Module":
        from ..attention import modules as attention
        from . import modules

        attend = attention.SelfAttention(self.size, self.heads, self.context, self.dropout, causal=self.causal)
        return modules.Transformer(attend, self.mlp, self.dropout, self.layerdrop, self.pre_norm)


@attrs.frozen
class CpcTransformer(Transformer):
    """Transformer block of the VoxPopuli recipe.

    It takes (features, time, batch, 1). Every linear map has a bias, queries are divided by the head's size itself,
    and the feed-forward part has no dropout.
    """

    dialect = "cpc"

    def parameter_count(self) -> int:
        return self.attention_parameters(self.context, bias=True) + (2 * self.size + 1) * self.mlp + self.size + 4

    def build(self) -> "torch.nn.Module":
        from ..attention import modules as attention
        from . import modules

        attend = attention.SelfAttention(
            self.size, self.heads, self.context, self.dropout, causal=self.causal, bias=True, scale=1 / self.head_size
        )
        block = modules.Transformer(attend, self.mlp, 0, self.layerdrop, self.pre_norm)
        modules.draw_as_cpc(block)
        return block
