"""A sparse mixture of experts."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import attrs

from layerline import Layer, LayerError, LayerWarning, Positive, Range, Reach, Shape

if TYPE_CHECKING:
    import torch


@attrs.frozen
class MixtureOfExperts(Layer):
    """Sparse mixture of experts: a router sends each frame through a few of many gated networks, and mixes them.

    It takes (features, time, batch, 1). An expert is down(silu(gate(x)) * up(x)), with no biases. Only the chosen
    experts run.
    """

    token = "MOE"
    examples = ("MOE 8 12 3 2", "MOE 8 4 2 1 renormalise=0")
    takes = "floats"
    size: Annotated[Positive, "features"]
    inner: Annotated[Positive, "the features inside an expert"]
    experts: Annotated[int, Range(1, 4096), "how many there are"]
    chosen: Annotated[Positive, "how many of them a frame goes through"] = 2
    renormalise: Annotated[bool, "whether the shares of the chosen experts add up to 1"] = attrs.field(
        default=True, kw_only=True
    )

    def __attrs_post_init__(self) -> None:
        if self.chosen > self.experts:
            raise LayerError(f"{self.chosen} experts cannot be chosen from {self.experts}", argument="chosen")

    def output(self, x: Shape) -> Shape:
        return x.expect_sequence(self.size, "size")

    def parameter_count(self) -> int:
        return self.experts * self.size * (3 * self.inner + 1)

    def reach(self, x: Shape) -> Reach:
        return Reach.frame()

    def cautions(self, x: Shape) -> Iterator[LayerWarning]:
        if self.renormalise and self.chosen == 1 < self.experts:
            message = "the share of a lone expert is always 1, so the router cannot learn"
            yield LayerWarning(message, argument="chosen", help="add renormalise=0, or choose 2")

    def build(self) -> "torch.nn.Module":
        from .modules.experts import Mixture

        return Mixture(self.size, self.inner, self.experts, self.chosen, self.renormalise)
