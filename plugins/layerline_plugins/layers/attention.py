"""Multi-head attention, plain or with relative positions."""

from typing import TYPE_CHECKING, Annotated, ClassVar

import attrs

from layerline import Layer, LayerError, Positive, Probability, Reach, Reference, Shape

if TYPE_CHECKING:
    import torch


@attrs.frozen
class MultiHeadAttention(Layer):
    """Multi-head attention with biases, and with no norm, skip or positions.

    It takes (features, time, batch, 1). Its maps are query, key, value and output.
    """

    token = "MHA"
    gives_way: ClassVar[bool] = True
    examples = ("MHA 8 2", "MHA 8 2 causal=1", "L 8 8\nMHA 8 4 memory=@in")
    takes = "floats"
    size: Annotated[Positive, "features"]
    heads: Annotated[Positive, "it must divide the size"]
    causal: Annotated[bool, "attend to no later frame"] = attrs.field(default=False, kw_only=True)
    memory: Annotated[Reference | None, "gives the keys and values, in place of the input"] = attrs.field(
        default=None, kw_only=True
    )
    dropout: Annotated[Probability, "falls on the attention weights"] = attrs.field(default=0.0, kw_only=True)

    def __attrs_post_init__(self) -> None:
        _refuse_uneven_heads(self.size, self.heads)

    def output(self, x: Shape, memory: Shape | None = None) -> Shape:
        x.expect_sequence(self.size, "size")
        if memory and memory.known and x.known and (memory[0], *memory.sizes[2:]) != (self.size, x[2], 1):
            message = f"the memory must be ({self.size}, frames, {x[2]}, 1), and {self.memory} is {memory}"
            raise LayerError(
                message, argument="memory", help="reorder it, or map it to that size, on a line of its own"
            )
        return x

    def parameter_count(self) -> int:
        return 4 * self.size * (self.size + 1)

    def reach(self, x: Shape, memory: Shape | None = None) -> Reach:
        if memory and not memory.follows_input:
            return Reach.position()
        if self.causal and (memory is None or memory[1] == x[1]):
            return Reach.past("attends to the past")
        return Reach.utterance("attends to the whole utterance")

    def build(self) -> "torch.nn.Module":
        from ..modules import attention

        return attention.MultiHeadAttention(self.size, self.heads, self.dropout, self.causal)


@attrs.frozen
class RelativeAttention(Layer):
    """Multi-head attention with the relative positions of Transformer-XL, as in Conformers. It has no norm or skip.

    It takes (features, time, batch, 1). Each query also scores the sinusoids of its distance to each key, through the
    map `distance`. It gets `content_bias` added for the keys, and `distance_bias` for the distances.
    """

    token = "RMHA"
    gives_way: ClassVar[bool] = True
    examples = ("RMHA 8 2", "RMHA 8 4 bias=0")
    takes = "floats"
    size: Annotated[Positive, "features, an even number"]
    heads: Annotated[Positive, "it must divide the size"]
    bias: Annotated[bool, "whether query, key, value and output have one"] = attrs.field(default=True, kw_only=True)
    dropout: Annotated[Probability, "falls on the attention weights"] = attrs.field(default=0.0, kw_only=True)

    def __attrs_post_init__(self) -> None:
        _refuse_uneven_heads(self.size, self.heads)
        if self.size % 2:
            raise LayerError("the size must be even, for the pairs of sine and cosine", argument="size")

    def output(self, x: Shape) -> Shape:
        return x.expect_sequence(self.size, "size")

    def parameter_count(self) -> int:
        return self.size * (5 * self.size + 4 * self.bias + 2)

    def reach(self, x: Shape) -> Reach:
        return Reach.utterance("attends to the whole utterance")

    def build(self) -> "torch.nn.Module":
        from ..modules import relative_attention

        return relative_attention.RelativeAttention(self.size, self.heads, self.bias, self.dropout)


def _refuse_uneven_heads(size: int, heads: int) -> None:
    if size % heads:
        raise LayerError(f"{heads} heads do not divide {size} features", argument="heads")
