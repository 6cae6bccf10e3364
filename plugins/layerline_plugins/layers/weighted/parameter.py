"""A free parameter."""

from typing import TYPE_CHECKING, Annotated, ClassVar

import attrs

from layerline import Axis, Layer, Positive, Range, Reach, Shape

if TYPE_CHECKING:
    import torch


@attrs.frozen
class FreeParameter(Layer):
    """A learned vector in the place of each of the input's, which gives only the other three sizes.

    With MUL it is a layer scale, and with ADD a bias. After FIRST, and with CAT, it is a class token.
    """

    token = "PARAM"
    gives_way: ClassVar[bool] = True
    examples = ("PARAM 8 initial=0.1\nMUL @in", "PARAM 3 2 deviation=0.02\nCAT 2 @in")
    takes = "floats"
    size: Annotated[Positive, "the number of values"]
    axis: Annotated[Axis, "where they lie; it must hold neither time nor the batch"] = 0
    initial: Annotated[float, "their mean at the start"] = attrs.field(default=0.0, kw_only=True)
    deviation: Annotated[float, Range(0), "their standard deviation at the start"] = attrs.field(
        default=0.0, kw_only=True
    )

    def output(self, x: Shape) -> Shape:
        x.fixed(self.axis, "axis")
        return x.sized(self.axis, self.size)

    def parameter_count(self) -> int:
        return self.size

    def reach(self, x: Shape) -> Reach:
        return Reach.frame()

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.FreeParameter(self.size, self.axis, self.initial, self.deviation)
