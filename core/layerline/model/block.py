"""The base class of layers that are made of other layers."""

from typing import TYPE_CHECKING

import attrs

from ..contract.shape import Shape
from ..contract.wiring import Wired, Wiring

if TYPE_CHECKING:
    import torch


@attrs.frozen
class Block(Wired):
    """A layer that states only `wire`. Its shape, parameters, reach, masking and streaming follow from its parts.

    The network looks inside a block by itself. The methods here serve a plain `Layer` that wraps one.
    """

    def build(self) -> "torch.nn.Module":
        from .graph import Graph, module_of

        wiring = Wiring(self.wire)
        return Graph(wiring, {part.name: module_of(part.layer) for part in wiring.parts}, {})

    def output(self, x: Shape) -> Shape:
        self.expect(x)
        return Wiring(self.wire).run(x, lambda part, inputs: part.layer.output(*inputs))

    def parameter_count(self) -> int:
        return sum(part.layer.parameter_count() for part in Wiring(self.wire).parts)
