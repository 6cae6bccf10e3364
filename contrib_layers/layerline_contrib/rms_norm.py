"""RMS norm."""

from typing import TYPE_CHECKING, Annotated

import attrs

from layerline import Axis, Pointwise, Positive, Range, Shape

if TYPE_CHECKING:
    import torch


@attrs.frozen
class RMSNorm(Pointwise):
    """RMS norm: divide each frame by the root of its mean square, then apply a gain per feature."""

    token = "RMS"
    examples = ("RMS 8", "RMS 8 2")
    size: Annotated[Positive, "features"]
    axis: Annotated[Axis, "where the features are"] = 0
    epsilon: Annotated[float, Range(0), "added to the mean square"] = attrs.field(default=1e-6, kw_only=True)

    def output(self, x: Shape) -> Shape:
        return x.expect(self.axis, self.size, "size")

    def parameter_count(self) -> int:
        return self.size

    def build(self) -> "torch.nn.Module":
        from .modules.rms_norm import RootMeanSquare

        return RootMeanSquare(self.size, 3 - self.axis, self.epsilon)
