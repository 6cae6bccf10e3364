"""Layers with several inputs, at which the branches of a block meet."""

from typing import Any, ClassVar

import attrs

from .faults import BranchMismatch, NotStated
from .layer import Layer
from .reach import Reach
from .shape import Shape
from .sizes import same_size


@attrs.frozen
class Join(Layer):
    """A layer that takes one tensor or more. `Wire.join` puts it into a block, and `Reference` fields into a file.

    Write the maths in `combine` or, if it has weights, return a module from `build` whose `forward` takes each input.
    """

    symbol: ClassVar[str] = "\N{BULLET}"
    """The character in the join's circle in a drawing."""
    mismatch: ClassVar[str] = "joins {other} with {own}"
    """How an error says that two sizes differ."""

    def combine(self, *inputs: Any) -> Any:
        """The output tensor for the input tensors."""
        raise NotImplementedError(f"{type(self).__name__} has neither a combine nor a build method")

    def output(self, *inputs: Shape) -> Shape:
        """The output's shape. Unless this is overridden, all inputs must have one shape, which the output keeps."""
        for branch, other in enumerate(inputs[1:], 1):
            for axis in range(4):
                if not same_size(inputs[0][axis], other[axis]):
                    raise BranchMismatch(branch, axis)
        return inputs[0]

    def reach(self, *inputs: Shape) -> Reach:
        """Which frames of every input each output frame reads."""
        return Reach.unknown()

    def parameter_count(self) -> int:
        if has_module(self):
            raise NotStated
        return 0

    @property
    def caption(self) -> str:
        """The text beside the join's circle in a drawing."""
        return ""


def has_module(layer: Layer) -> bool:
    """Whether the layer's class writes `build`."""
    return type(layer).build is not Layer.build
