"""Attention with relative positions, and attention with no weights."""

from typing import TYPE_CHECKING, Annotated, ClassVar

import attrs

from layerline import Layer, LayerError, Positive, Probability, Reach, Reference, Shape

if TYPE_CHECKING:
    import torch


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
        refuse_uneven_heads(self.size, self.heads)
        if self.size % 2:
            raise LayerError("the size must be even, for the pairs of sine and cosine", argument="size")

    def output(self, x: Shape) -> Shape:
        return x.expect_sequence(self.size, "size")

    def parameter_count(self) -> int:
        return self.size * (5 * self.size + 4 * self.bias + 2)

    def reach(self, x: Shape) -> Reach:
        return Reach.utterance("attends to the whole utterance")

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.RelativeAttention(self.size, self.heads, self.bias, self.dropout)


@attrs.frozen
class Attention(Layer):
    """Attention with no weights: each frame is a query, and gets the values weighed by its product with their keys.

    It takes (features, time, batch, 1). A `window` has four features for each query: a centre, a sharpness, a first
    frame and an end. Frame t then scores sharpness * (t - centre)**2 less, and 10,000 less outside that range.
    """

    token = "ATT"
    gives_way: ClassVar[bool] = True
    examples = ("@keys L 8 8\nATT @keys @in heads=2", "@window L 8 4\nFROM @in\nATT @in @in window=@window scale=1")
    takes = "floats"
    keys: Annotated[Reference, "as many features as the input, and any number of frames"]
    values: Annotated[Reference, "a frame for each key"]
    heads: Annotated[Positive, "each takes adjacent features"] = attrs.field(default=1, kw_only=True)
    scale: Annotated[float | None, "multiplies the products; by default 1 over the root of a head's size"] = (
        attrs.field(default=None, kw_only=True)
    )
    window: Annotated[Reference | None, "draws each query to some frames"] = attrs.field(default=None, kw_only=True)

    def output(
        self, x: Shape, keys: Shape | None = None, values: Shape | None = None, window: Shape | None = None
    ) -> Shape:
        assert keys and values
        if not all(own.known for own in (x, keys, values, window or x)):
            return x
        size, width = x.fixed(0) or 1, values.fixed(0) or 1
        x.expect_sequence(size, "keys")
        wanted = {
            "keys": (keys, (size, keys[1], x[2], 1)),
            "values": (values, (width, keys[1], x[2], 1)),
            **({"window": (window, (4, x[1], x[2], 1))} if window else {}),
        }
        for name, (own, sizes) in wanted.items():
            if own.sizes != sizes:
                raise LayerError(
                    f"the {name} must be {Shape(sizes)}, and {getattr(self, name)} is {own}", argument=name
                )
        for features in size, width:
            refuse_uneven_heads(features, self.heads)
        return x.sized(0, values[0])

    def parameter_count(self) -> int:
        return 0

    def reach(self, x: Shape, keys: Shape | None = None, *others: Shape) -> Reach:
        return (
            Reach.position() if keys and not keys.follows_input else Reach.utterance("attends to the whole utterance")
        )

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.PlainAttention(self.heads, self.scale)


def refuse_uneven_heads(size: int, heads: int) -> None:
    if size % heads:
        raise LayerError(f"{heads} heads do not divide {size} features", argument="heads")
