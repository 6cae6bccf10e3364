"""The base class of layers that are made of other layers."""

from typing import TYPE_CHECKING

import attrs

from ..contract.faults import LayerError
from ..contract.shape import Shape
from ..contract.sizes import same_size
from ..contract.wiring import Sum, Wired, Wiring

if TYPE_CHECKING:
    import torch


@attrs.frozen
class Block(Wired):
    """A layer that states only `wire`. Its shape, parameters, reach, masking and streaming follow from its parts.

    The network looks inside a block by itself. The methods here serve a plain `Layer` that wraps one.
    """

    def build(self) -> "torch.nn.Module":
        from .graph import Graph

        wiring = Wiring(self.wire)
        return Graph(wiring, {part.name: part.layer.build() for part in wiring.parts}, {})

    def output(self, x: Shape) -> Shape:
        def add(_: Sum, a: Shape, b: Shape) -> Shape:
            if not all(map(same_size, a, b)):
                raise LayerError(f"the block adds {b} to {a}")
            return a

        self.expect(x)
        return Wiring(self.wire).run(x, lambda part, x: part.layer.output(x), add, lambda x, _: x)

    def parameter_count(self) -> int:
        return sum(part.layer.parameter_count() for part in Wiring(self.wire).parts)
