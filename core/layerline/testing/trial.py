"""One example line, built into a model, with inputs to try it on."""

import torch

from ..analysis.inputs.examples import numbers_in
from ..analysis.report import Report
from ..model.building.assembling import assemble
from ..model.rows import from_rows, to_rows


class Failure(Exception):
    """A check has found a fault. The message says what is wrong and how to mend it."""


class Skipped(Exception):
    """A check does not apply, for the reason in the message."""


class Trial:
    """The example's model in evaluation mode. Noise is added to its weights, since zeros and ones hide faults."""

    def __init__(self, report: Report) -> None:
        self.report, self.walk = report, report.walk
        self.model = assemble(report.architecture).eval()
        with torch.no_grad():
            for parameter in self.model.parameters():
                if parameter.is_floating_point():
                    parameter.add_(0.1 * torch.randn_like(parameter))
        timing = report.timing
        self.period = max(1, int(timing.stride or 1))
        self.length = min(max(timing.shortest or 1, 2 * (timing.receptive_field or 1)) + 18, timing.longest or 2**31)
        self.offsets: set[int] | None = None
        """The reach, once it has been measured."""
        self._ids, self._positive = 1, False
        if self.walk.input.values == "integers":
            self._ids = next(
                (n for n in sorted(numbers_in(report.architecture), reverse=True) if self._takes_id(n - 1)), 1
            )
        if not self.run(self.rows(self.length, 2)).isfinite().all():
            self._positive = True

    def rows(self, length: int, batch: int = 1) -> torch.Tensor:
        """A random input, as `(batch, time, features)`."""
        shape = batch, length, self.walk.input.frame_size
        if self.walk.input.values == "integers":
            return torch.randint(self._ids, shape)
        return torch.randn(shape).abs() + 0.1 if self._positive else torch.randn(shape)

    def tensor(self, rows: torch.Tensor) -> torch.Tensor:
        return from_rows(rows, self.walk.input).contiguous().clone()

    def run(self, rows: torch.Tensor) -> torch.Tensor:
        """The output of the model's layers, without validating the input."""
        with torch.no_grad():
            y = self.model.layers(self.tensor(rows))
        if not isinstance(y, torch.Tensor):
            raise TypeError(f"the module must return a tensor, not a {type(y).__name__}")
        return y

    def output_rows(self, rows: torch.Tensor) -> torch.Tensor:
        return to_rows(self.run(rows), self.walk.output)

    def lengths(self) -> list[int]:
        """Lengths with every remainder of the stride, longest first."""
        shortest = self.report.timing.shortest or 1
        near = range(self.length, max(shortest - 1, self.length - min(self.period, 8) - 2), -1)
        return list(dict.fromkeys([*near, max(shortest, self.length // 2)]))

    def _takes_id(self, largest: int) -> bool:
        try:
            self.run(torch.full_like(self.rows(self.length), largest))
        except Exception:
            return False
        return largest >= 0


def difference(ours: torch.Tensor, theirs: torch.Tensor) -> str | None:
    """How two results differ, if by more than rounding would explain."""
    if ours.shape != theirs.shape:
        return f"the shapes are {tuple(ours.shape)} and {tuple(theirs.shape)}"
    ours, theirs = ours.double(), theirs.double()
    gap = float(torch.where(ours == theirs, 0, ours - theirs).abs().max())
    return None if gap <= 1e-4 * max(1, float(theirs.nan_to_num(0, 0, 0).abs().max())) else f"they differ by {gap:.2g}"
