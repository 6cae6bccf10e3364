"""Several rows in step, which a search reorders as it goes. With a stepper from the cache, this imports no torch."""

import copy
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..backend import DEFAULT_BACKEND, Backend
from ..contract.names import MAIN
from ..errors import DtypeError, Error, InputError
from ..text import listed, shortened
from .stepper import Array, Progress, Stepper, Tensors

if TYPE_CHECKING:
    import torch

    from ..analysis.report import Report
    from ..model.model import Model

Inputs = Mapping[str, Array] | None


class Hypotheses:
    """Runs a network that does not look ahead, such as a decoder, on a batch of sequences that grow together.

    `inputs` has the whole of each further input whose length is not T, as `(frames, features)`. All rows share it.
    A tap is the path of a line, or that with ":NAME" for what its module lets a search observe, such as ":weights".
    """

    def __init__(
        self,
        model: "Model | Stepper",
        inputs: Inputs = None,
        *,
        taps: Sequence[str] = (),
        backend: str | type[Backend] = DEFAULT_BACKEND,
        device: "str | torch.device | None" = None,
        precision: str = "fp32",
    ) -> None:
        if not isinstance(model, Stepper):
            from .preparing import stepper_for

            model = stepper_for(model, require_in_step(model), backend, device, precision, taps)
        self._stepper = model
        self._progress: Progress
        self._rows: int
        self._start(inputs)

    @property
    def taps(self) -> list[str]:
        """The taps that `push` gives. One without a path is left out if no layer has it."""
        return [path for path in self._stepper.plan.outputs if path != MAIN]

    @property
    def inputs(self) -> dict[str, int]:
        """The number of features of each further input."""
        return {name: port.features for name, port in self._stepper.plan.inputs.items() if name != MAIN}

    @property
    def longest(self) -> int | None:
        """The most frames that a row may get, if there is a limit."""
        return self._stepper.plan.longest

    def restarted(self, inputs: Inputs = None) -> "Hypotheses":
        """New hypotheses for other inputs, which share what has been compiled or packed for these."""
        other = copy.copy(self)
        other._start(inputs)
        return other

    def push(self, x: Array, inputs: Inputs = None) -> Tensors:
        """The next frames `(B, t, NFEAT)`, or ids `(B, t)`, to `(B, t, ...)` for "" and each tap.

        `inputs` has the same frames of each further input whose length is T. A tensor gives tensors. A NumPy array or
        a list gives NumPy arrays on the CPU, and tensors on another device, since results stay where they are.
        """
        stepper, ports = self._stepper, self._stepper.plan.inputs
        chunks = {name: self._checked(name, value, is_constant=False) for name, value in (inputs or {}).items()}
        chunks[MAIN] = self._checked(MAIN, x, is_constant=False)
        rows, frames, _ = chunks[MAIN].shape
        if missing := [name for name in ports if name not in chunks and name not in self._constants]:
            raise InputError(f"the network also needs the input {listed(missing)}")
        if other := next((name for name, value in chunks.items() if value.shape[:2] != (rows, frames)), None):
            raise InputError(f"the input {other} must have {rows} rows of {frames} frames, as the main one has")
        if rows != (self._rows or rows) or (rows > 1 and not stepper.plan.takes_batches):
            raise InputError(f"there are {self._rows or 1} hypotheses, and push got {rows} rows")
        if self.longest and self._progress.frames + frames > self.longest:
            raise InputError(f"the network takes at most {self.longest:,} frames")
        ((self._progress, outputs),), self._rows = stepper.push([self._progress], [chunks]), rows
        if hasattr(x, "numpy"):
            import torch

            return {path: torch.as_tensor(y) for path, y in outputs.items()}
        if stepper.device == "cpu":
            return {path: (y if y.element_size() >= 4 else y.float()).numpy() for path, y in outputs.items()}
        return outputs

    def select(self, rows: Sequence[int]) -> None:
        """Go on with these rows, in this order. A row may be named several times, or not at all."""
        rows = list(map(int, rows))
        if not rows or not all(0 <= row < (self._rows or 1) for row in rows):
            raise InputError(f"select takes rows from 0 to {(self._rows or 1) - 1}, and got {shortened(str(rows))}")
        self._progress, self._rows = self._stepper.selected(self._progress, rows), self._rows and len(rows)

    def _start(self, inputs: Inputs) -> None:
        self._constants = {name: self._checked(name, x, is_constant=True) for name, x in (inputs or {}).items()}
        self._progress, self._rows = self._stepper.start(self._stepper.constants(self._constants)), 0

    def _checked(self, name: str, given: Array, *, is_constant: bool) -> Array:
        """The input as `(rows, frames, features)`."""
        port, subject = self._stepper.plan.inputs.get(name), f"the input {shortened(name)}".strip()
        if port is None or port.is_constant != is_constant:
            kind = "whose length is not T" if is_constant else "whose length is T"
            raise InputError(f"the network has no further input {shortened(name)} {kind}")
        x = given if hasattr(given, "numpy") else np.asarray(given)
        shape, x = tuple(x.shape), x[None] if is_constant else x
        x = (x[:, None] if port.frames else x[:, :, None]) if x.ndim == 2 else x
        if x.ndim != 3 or 0 in x.shape or x.shape[2] != port.features or x.shape[1] != (port.frames or x.shape[1]):
            wanted = f"({'' if is_constant else 'rows, '}{port.frames or 'frames'}, {port.features})"
            raise InputError(f"{subject} must be {wanted}, and has the shape {shape}")
        if ("int" if port.holds_ids else "float") not in str(x.dtype):
            raise DtypeError(f"{subject} must hold {'integers' if port.holds_ids else 'floats'}, and it is {x.dtype}")
        return x


def require_in_step(model: "Model") -> "Report":
    """The model's report, if it gives a frame for each that it gets."""
    from .layers import require_streamable

    report = require_streamable(model.report)
    if report.lookahead or report.stride != 1:
        raise Error("the network must give a frame for each that it gets, at once", place=report.architecture.name)
    return report
