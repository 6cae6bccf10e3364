"""Linear maps, and weight norm around them or around convolutions."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, ClassVar

import attrs

from layerline import FEATURES, Axis, Layer, LayerError, LayerWarning, Pointwise, Positive, Reach, Shape

if TYPE_CHECKING:
    from . import modules


@attrs.frozen
class Normalisable(Layer):
    """A layer that WN can wrap. Flashlight keeps the `out` outputs of its weight on `weight_axis`."""

    takes = "floats"
    weight_axis: ClassVar[int]

    if TYPE_CHECKING:

        @property
        def out(self) -> int: ...
        def build(self) -> "modules.Weighted": ...


@attrs.frozen
class Linear(Normalisable):
    """Linear map on axis 0."""

    token = "L"
    examples = ("L 8 16", "L 8 4 0")
    weight_axis = 0
    in_: Annotated[Positive, "input features"]
    out: Annotated[Positive, "output features"]
    bias: Annotated[bool, "whether each output has a bias"] = True

    def output(self, x: Shape) -> Shape:
        return x.expect(FEATURES, self.in_, "in_").sized(FEATURES, self.out)

    def parameter_count(self) -> int:
        return self.out * (self.in_ + self.bias)

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        return {"weight": (self.out, self.in_)} | ({"bias": (self.out,)} if self.bias else {})

    def reach(self, x: Shape) -> Reach:
        return Reach.frame()

    def build(self) -> "modules.Linear":
        from . import modules

        return modules.Linear(self.in_, self.out, self.bias)


@attrs.frozen
class WeightNorm(Layer):
    """Weight norm around the convolution or L on the rest of the line.

    The weight is g * v / norm(v), with one g for each output.
    """

    token = "WN"
    examples = ("WN 3 C 8 16 3 1 -1", "WN 0 L 8 4")
    takes = "floats"
    axis: Annotated[Axis, "3 for a convolution and 0 for L"]
    wrapped: Annotated[Layer, "the layer whose weight is normalised"]

    def __attrs_post_init__(self) -> None:
        inner = self._inner
        if self.axis != inner.weight_axis:
            message = f"the outputs of {inner.token} are on axis {inner.weight_axis} of its weight, not on {self.axis}"
            raise LayerError(message, argument="axis", suggest=inner.weight_axis)

    @property
    def _inner(self) -> Normalisable:
        if isinstance(self.wrapped, Normalisable):
            return self.wrapped
        lack = "no weight" if isinstance(self.wrapped, Pointwise) else "no single weight"
        message = f"{self.wrapped.token} has {lack} to normalise"
        raise LayerError(message, layer=self.wrapped, help="WN goes around a convolution or L")

    def output(self, x: Shape) -> Shape:
        return self.wrapped.output(x)

    def parameter_count(self) -> int:
        return self.wrapped.parameter_count() + self._inner.out

    def reach(self, x: Shape) -> Reach:
        return self.wrapped.reach(x)

    def cautions(self, x: Shape) -> Iterable[LayerWarning]:
        return self.wrapped.cautions(x)

    def build(self) -> "modules.Weighted":
        module = self._inner.build()
        module.normalise_weight()
        return module
