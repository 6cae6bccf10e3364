"""Standardises a model's input, and gives its output the scale of the targets."""

from collections.abc import Mapping

import torch

from ..analysis.report import Report
from ..contract.shape import Shape
from ..errors import Error
from .rows import from_rows

PREFIX = "scaling."

Statistics = tuple[torch.Tensor, torch.Tensor]
"""The mean and the standard deviation of each value of a frame."""


class Standardising(torch.nn.Module):
    """Takes away `mean` and divides by `deviation` or, with `undo`, does the reverse."""

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, statistics: Statistics, shape: Shape, undo: bool) -> None:
        super().__init__()
        self.undo = undo
        for name, values in zip(("mean", "deviation"), statistics, strict=True):
            if values.numel() != shape.frame_size or not shape.known:
                side = "output" if undo else "input"
                raise Error(f"the model scales {values.numel()} values of its {side}, and the network's is {shape}")
            self.register_buffer(name, from_rows(values.reshape(1, 1, -1), shape).contiguous())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x * self.deviation + self.mean if self.undo else (x - self.mean) / self.deviation


class Scaling(torch.nn.Module):
    """What a model does before its first line and after its last, as `model.scaling`. Either may be left out."""

    def __init__(self, report: Report, input: Statistics | None = None, output: Statistics | None = None) -> None:
        super().__init__()
        walk = report.walk if report.symbolic_walk.errors else report.symbolic_walk
        self.input = Standardising(input, walk.input, undo=False) if input else torch.nn.Identity()
        self.output = Standardising(output, walk.output, undo=True) if output else torch.nn.Identity()

    @classmethod
    def from_weights(cls, report: Report, weights: Mapping[str, torch.Tensor]) -> "Scaling":
        """The scaling whose `state_dict` is `weights`."""
        pairs = {side: (f"{side}.mean", f"{side}.deviation") for side in ("input", "output")}
        sides = {side: (weights[a], weights[b]) for side, (a, b) in pairs.items() if a in weights and b in weights}
        if 2 * len(sides) != len(weights):
            raise Error(f"the weights that start with {PREFIX} are not pairs of a mean and a deviation")
        return cls(report, **sides)

    def for_network(self, report: Report) -> "Scaling":
        """The same statistics for another network."""
        return self.from_weights(report, {name: own.clone() for name, own in self.state_dict().items()})
