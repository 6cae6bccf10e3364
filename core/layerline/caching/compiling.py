"""A model behind its front end, to the files of a stored program."""

from pathlib import Path
from typing import Any

import torch

from ..capturing.capture import capture
from ..capturing.formulas import flattened
from ..contract.shape import Shape
from ..model.model import Model
from ..model.rows import frames_axis, from_rows
from ..runner.compiling import backend_from, refuse_missing
from .stored import StoredProgram


class _InFront(torch.nn.Module):
    def __init__(self, front: torch.nn.Module, shape: Shape) -> None:
        super().__init__()
        self.front, self._shape = front, shape

    def forward(self, signal: torch.Tensor) -> torch.Tensor:
        return from_rows(self.front(signal), self._shape)


def write_program(
    kind: type[StoredProgram], model: Model, front: torch.nn.Module, length: int, precision: str, folder: Path
) -> dict[str, Any]:
    """Gives JSON data: the conditions on the input's shape, and the dimension of the output that holds its frames."""
    plugins, walk = model.architecture.plugins, model.report.symbolic_walk
    backend = backend_from(plugins.registry("backends")[kind.backend], plugins)
    program = capture(model, (2, length), keep=backend.operations, front=_InFront(front, walk.input))
    refuse_missing(program, backend)
    kind.write(program, backend, precision, folder)
    axis = frames_axis(walk.output)
    return {"conditions": flattened(program.conditions), "frames": None if axis is None else 3 - axis}
