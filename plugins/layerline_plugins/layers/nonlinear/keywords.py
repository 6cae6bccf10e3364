"""Flashlight's activation keywords, and dropout."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, ClassVar

import attrs

from layerline import FEATURES, Axis, LayerError, LayerWarning, Pointwise, Positive, Probability, Reach, Shape

from ..reshaping.keywords import Weightless

if TYPE_CHECKING:
    import torch


@attrs.frozen
class FromTorch(Pointwise):
    """A layer whose module is the class `module` of `torch.nn`, made from the line's arguments."""

    module: ClassVar[str]

    def build(self) -> "torch.nn.Module":
        import torch

        arguments = attrs.astuple(self, filter=lambda field, _: field.init)
        module: torch.nn.Module = getattr(torch.nn, self.module)(*arguments)
        return module


@attrs.frozen
class Dropout(FromTorch):
    """Dropout, in training only."""

    token = "DO"
    examples = ("DO 0.2",)
    module = "Dropout"
    p: Annotated[Probability, "the share of values that is zeroed"]


@attrs.frozen
class ReLU(FromTorch):
    """ReLU: max(x, 0)."""

    token = "R"
    examples = ("R",)
    module = "ReLU"


@attrs.frozen
class ReLU6(FromTorch):
    """ReLU6: clamp to [0, 6]."""

    token = "R6"
    examples = ("R6",)
    module = "ReLU6"


@attrs.frozen
class ELU(FromTorch):
    """ELU: x above 0, and alpha * (exp(x) - 1) below."""

    token = "ELU"
    examples = ("ELU", "ELU alpha=0.5")
    module = "ELU"
    alpha: Annotated[float, "how far below 0 the output can go"] = attrs.field(default=1.0, kw_only=True)


@attrs.frozen
class Tanh(FromTorch):
    """Hyperbolic tangent."""

    token = "T"
    examples = ("T",)
    module = "Tanh"


@attrs.frozen
class HardTanh(FromTorch):
    """Hard tanh: clamp to [-1, 1]."""

    token = "HT"
    examples = ("HT",)
    module = "Hardtanh"


@attrs.frozen
class Log(Pointwise):
    """Natural logarithm."""

    token = "LG"
    examples = ("LG",)

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.Log()


@attrs.frozen
class PReLU(Pointwise):
    """PReLU, with its learned slopes along axis 0."""

    token = "PR"
    examples = ("PR", "PR 8 0.1")
    count: Annotated[Positive, "the number of slopes"] = 1
    slope: Annotated[float, "their initial value"] = 0.25

    def output(self, x: Shape) -> Shape:
        return x if self.count == 1 else x.expect(FEATURES, self.count, "count")

    def parameter_count(self) -> int:
        return self.count

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.PReLU(self.count, self.slope)


@attrs.frozen
class Swish(Pointwise):
    """Swish: x * sigmoid(beta * x)."""

    token = "SH"
    examples = ("SH", "SH 1.7")
    beta: Annotated[float, "how sharply it bends"] = 1.0

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.Swish(self.beta)


@attrs.frozen
class GatedLinearUnit(Weightless):
    """Gated linear unit: the first half of an axis times the sigmoid of its second half."""

    token = "GLU"
    examples = ("GLU 2",)
    takes = "floats"
    axis: Annotated[Axis, "the one that is halved"]

    def output(self, x: Shape) -> Shape:
        if role := x.role(self.axis):
            message = f"axis {self.axis} is {role} here, and GLU gates features"
            raise LayerError(message, argument="axis", suggest=x.feature_axis)
        size = x.fixed(self.axis)
        if size and size % 2:
            message = f"axis {self.axis} has {size} {'entry' if size == 1 else 'entries'}, and GLU needs an even count"
            raise LayerError(message, argument="axis", axis=self.axis, suggest=x.feature_axis if size == 1 else None)
        return x.sized(self.axis, x[self.axis] // 2)

    def reach(self, x: Shape) -> Reach:
        return Reach.frame()

    def build(self) -> "torch.nn.Module":
        import torch

        return torch.nn.GLU(3 - self.axis)


@attrs.frozen
class LogSoftmax(Weightless):
    """Log-softmax over an axis."""

    token = "LSM"
    examples = ("LSM 1", "LSM 0  # input 8,T,B,1")
    takes = "floats"
    axis: Annotated[Axis, "the one that holds the classes"]

    def output(self, x: Shape) -> Shape:
        return x

    def reach(self, x: Shape) -> Reach:
        return x.reach_across([self.axis], "normalises over time")

    def cautions(self, x: Shape) -> Iterator[LayerWarning]:
        if x[self.axis] == 1:
            message = f"axis {self.axis} of {x} has one entry, so the output is all zeros"
            yield LayerWarning(message, argument="axis", suggest=x.feature_axis)

    def build(self) -> "torch.nn.Module":
        import torch

        return torch.nn.LogSoftmax(3 - self.axis)
