"""Compiles a model into an entry of the cache: the network behind its front end, and the steps of its parts."""

from collections.abc import Sequence
from pathlib import Path

import torch

from ..backend import Backend
from ..caching.programs import Contents, ProgramCache
from ..capturing.capture import capture
from ..contract.shape import Shape
from ..model.model import Model
from ..model.rows import frames_axis, from_rows
from ..streaming.captured import StageCapture
from ..streaming.hypotheses import require_in_step
from ..streaming.layers import cut_into_stages
from ..typed_json import to_json


class _InFront(torch.nn.Module):
    def __init__(self, front: torch.nn.Module, shape: Shape) -> None:
        super().__init__()
        self.front, self._shape = front, shape

    def forward(self, signal: torch.Tensor) -> torch.Tensor:
        return from_rows(self.front(signal), self._shape)


def write_network(
    cache: ProgramCache, backend: Backend, folder: Path, model: Model, front: torch.nn.Module, length: int
) -> Contents:
    """Beside the program, the result has the dimension of the output that holds its frames."""
    walk = model.report.symbolic_walk
    program = capture(model, (2, length), keep=backend.operations, front=_InFront(front, walk.input))
    axis = frames_axis(walk.output)
    return cache.write(program, backend, folder / "network") | {"frames": None if axis is None else 3 - axis}


def write_steps(cache: ProgramCache, backend: Backend, stem: Path, part: Model, taps: Sequence[str]) -> Contents:
    """The names of the files start with `stem`."""
    layers = cut_into_stages(part, require_in_step(part), taps)
    stages, captured = [], StageCapture(layers, backend.operations)
    for index in range(len(layers.plan.stages)):
        programs = captured.programs(index)
        start = programs.start and cache.write(programs.start, backend, Path(f"{stem}_start{index}"))
        step = cache.write(programs.step, backend, Path(f"{stem}_step{index}"))
        stages.append({"start": start, "step": step, "state": to_json(dict(programs.state))})
    return {"plan": to_json(layers.plan), "stages": stages}
