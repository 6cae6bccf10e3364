"""One layer's part in a stream, chosen by its reach. A chunk is a tensor, or None when no frame is ready."""

from collections.abc import Callable
from typing import Any

import torch

from ..analysis.steps import Step
from ..contract.faults import LayerError
from ..contract.reach import Window
from ..contract.wiring import Part, Sum, Wiring
from ..errors import InputError
from ..model.frames import accepts
from ..model.graph import Forward

Chunk = torch.Tensor | None
Stage = Callable[[Chunk, bool], Chunk]
"""Takes the next frames and whether they are the last. Gives the output frames that no later input can change."""


class Network:
    """The stages of a block or of the whole model. Where two branches meet, the faster waits for the slower."""

    def __init__(self, wiring: Wiring, steps: dict[str, Step], module: torch.nn.Module, time: int) -> None:
        self._wiring, self._steps, self._dim = wiring, steps, 3 - time
        self._stages = {name: _stage(step, module.get_submodule(name)) for name, step in steps.items()}
        self._waiting: dict[int, tuple[Chunk, Chunk]] = {}

    def __call__(self, x: Chunk, last: bool) -> Chunk:
        def apply(part: Part, flow: tuple[Chunk, int]) -> tuple[Chunk, int]:
            step = self._steps[part.name]
            try:
                return self._stages[part.name](flow[0], last), 3 - (step.shape.time or 0)
            except LayerError as fault:
                raise InputError(fault.message, place=step.place) from None

        def scale(flow: tuple[Chunk, int], factor: float) -> tuple[Chunk, int]:
            return None if flow[0] is None else flow[0] * factor, flow[1]

        return self._wiring.run((x, self._dim), apply, self._add, scale)[0]

    def _add(self, node: Sum, first: tuple[Chunk, int], second: tuple[Chunk, int]) -> tuple[Chunk, int]:
        dim = first[1]
        old = self._waiting.get(id(node), (None, None))
        a, b = _joined(old[0], first[0], dim), _joined(old[1], second[0], dim)
        ready = 0 if a is None or b is None else min(a.shape[dim], b.shape[dim])
        self._waiting[id(node)] = _from(a, ready, dim), _from(b, ready, dim)
        return None if a is None or b is None else a.narrow(dim, 0, ready) + b.narrow(dim, 0, ready), dim


class Sliding:
    """Runs a module, which pads by itself, on a stretch of its input, and keeps the outputs that saw no false edge.

    The stretch starts at a multiple of the stride, so that the windows fall where they would offline.
    """

    def __init__(self, module: Forward, window: Window, dim: int, output_dim: int) -> None:
        self._module, self._window, self._dim, self._output_dim = module, window, dim, output_dim
        self._before = window.pads(1)[0]
        self._kept: Chunk = None
        self._start = self._given = 0

    def __call__(self, x: Chunk, last: bool) -> Chunk:
        kept = self._kept = _joined(self._kept, x, self._dim)
        if kept is None:
            return None
        window, seen = self._window, self._start + kept.shape[self._dim]
        ready = window.output_length(seen)
        if not last:
            ready = min(ready, (seen + self._before - window.span) // window.stride + 1)
        if ready <= self._given or (window.fill is None and seen < window.span and not last):
            return None
        stretch = kept
        if window.all_pads == {(0, 0)}:
            stretch = kept.narrow(self._dim, 0, (ready - 1) * window.stride + window.span - self._start)
        y = self._module(stretch).narrow(
            self._output_dim, self._given - self._start // window.stride, ready - self._given
        )
        needed = min(ready * window.stride - max(self._before, 0), seen - window.span)
        start = max(self._start, needed - needed % window.stride)
        self._kept, self._start, self._given = _from(kept, start - self._start, self._dim), start, ready
        return y


class Replaying:
    """For a module that reads its past but takes no `carry`: run it again on all the frames so far."""

    def __init__(self, module: Forward, dim: int, output_dim: int) -> None:
        self._module, self._dim, self._output_dim = module, dim, output_dim
        self._past: Chunk = None

    def __call__(self, x: Chunk, last: bool) -> Chunk:
        if x is None:
            return None
        given = 0 if self._past is None else self._past.shape[self._dim]
        self._past = _joined(self._past, x, self._dim)
        return _from(self._module(self._past), given, self._output_dim)


def _stage(step: Step, module: torch.nn.Module) -> Stage:
    time, window = step.input.time or 0, step.reach.window
    dims = 3 - time, 3 - (step.shape.time or 0)
    if step.wiring:
        return Network(step.wiring, step.children, module, time)
    if step.reach.extent == "window":
        if not window.idle:
            return Sliding(module, window, *dims)
        return lambda x, _: None if x is None else module(x)
    if not accepts(module, "carry"):
        return Replaying(module, *dims)
    carry: dict[str, Any] = {}
    return lambda x, _: None if x is None else module(x, carry=carry)


def _joined(old: Chunk, new: Chunk, dim: int) -> Chunk:
    return new if old is None else old if new is None else torch.cat([old, new], dim)


def _from(x: Chunk, start: int, dim: int) -> Chunk:
    return None if x is None or start >= x.shape[dim] else x.narrow(dim, start, x.shape[dim] - start)
