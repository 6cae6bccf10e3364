"""One layer's part in a stream, chosen by its reach. A chunk is a tensor, or None when no frame is ready."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import torch

from ..analysis.steps import Step
from ..contract.faults import LayerError
from ..contract.shape import Shape
from ..contract.wiring import Part, Wiring
from ..errors import InputError
from ..model.frames import accepts
from ..model.graph import Forward

Chunk = torch.Tensor | None
Stage = Callable[[Sequence[Chunk], bool], Chunk]
"""Takes each input's next frames and whether they are the last. Gives the frames that no later input can change."""
Kernels = Callable[[torch.nn.Module], AbstractContextManager[object]]
"""Gives the context in which to run a layer's module."""


class Network:
    """The stages of a block or of the whole model."""

    def __init__(self, wiring: Wiring, steps: Mapping[str, Step], module: torch.nn.Module, kernels: Kernels) -> None:
        self._wiring, self._steps = wiring, steps
        children = {name: module.get_submodule(name) for name in steps}
        self._stages = {name: _stage(step, children[name], kernels) for name, step in steps.items()}
        self._contexts = {name: nullcontext() if s.wiring else kernels(children[name]) for name, s in steps.items()}

    def __call__(self, chunks: Sequence[Chunk], last: bool) -> Chunk:
        def apply(part: Part, chunks: list[Chunk]) -> Chunk:
            try:
                with self._contexts[part.name]:
                    return self._stages[part.name](chunks, last)
            except LayerError as fault:
                raise InputError(fault.message, place=self._steps[part.name].place) from None

        return self._wiring.run(chunks[0], apply)


class Buffer:
    """The frames that each input of a layer has sent. Its length is that of the input that has sent the fewest."""

    def __init__(self, step: Step) -> None:
        self._dims = [_time_dim(shape) for shape in step.inputs]
        self._held: list[Chunk] = [None] * len(self._dims)
        self._counts = [0] * len(self._dims)

    def __len__(self) -> int:
        return min(self._counts)

    def extend(self, chunks: Sequence[Chunk]) -> None:
        for index, new in enumerate(chunks):
            if new is not None:
                old, dim = self._held[index], self._dims[index]
                self._held[index] = new if old is None else torch.cat([old, new], dim)
                self._counts[index] += new.shape[dim]

    def first(self, frames: int) -> list[torch.Tensor]:
        held = zip(self._held, self._dims, self._counts, strict=True)
        return [x if count == frames else x.narrow(dim, 0, frames) for x, dim, count in held if x is not None]

    def drop(self, frames: int) -> None:
        for index, x in enumerate(self._held):
            left = self._counts[index] = self._counts[index] - frames
            self._held[index] = x.narrow(self._dims[index], frames, left) if x is not None and left else None


class Aligned:
    """Runs a module on each frame once, as soon as all its inputs have that frame."""

    def __init__(self, module: Forward, step: Step) -> None:
        self._module, self._buffer = module, Buffer(step)

    def __call__(self, chunks: Sequence[Chunk], last: bool) -> Chunk:
        if len(chunks) == 1:
            return None if chunks[0] is None else self._module(chunks[0])
        self._buffer.extend(chunks)
        if not (ready := len(self._buffer)):
            return None
        y = self._module(*self._buffer.first(ready))
        self._buffer.drop(ready)
        return y


class Sliding:
    """Runs a windowed module on a stretch of its input, and keeps the outputs that read no padding in mid-stream.

    The stretch starts at a multiple of the stride, so that the windows fall where they would offline.
    """

    def __init__(self, module: Forward, step: Step) -> None:
        self._module, self._window, self._output_dim = module, step.reach.window, _time_dim(step.shape)
        self._buffer, self._before = Buffer(step), self._window.pads(1)[0]
        self._dropped = self._emitted = 0

    def __call__(self, chunks: Sequence[Chunk], last: bool) -> Chunk:
        self._buffer.extend(chunks)
        if not (stretch := len(self._buffer)):
            return None
        window, seen = self._window, self._dropped + stretch
        ready = window.output_length(seen)
        if not last:
            ready = min(ready, (seen + self._before - window.span) // window.stride + 1)
        if ready <= self._emitted or (window.fill is None and seen < window.span and not last):
            return None
        if window.all_pads == {(0, 0)}:
            stretch = (ready - 1) * window.stride + window.span - self._dropped
        y = self._module(*self._buffer.first(stretch))
        y = y.narrow(self._output_dim, self._emitted - self._dropped // window.stride, ready - self._emitted)
        needed = min(ready * window.stride - max(self._before, 0), seen - window.span)
        start = max(self._dropped, needed - needed % window.stride)
        self._buffer.drop(start - self._dropped)
        self._dropped, self._emitted = start, ready
        return y


class Replaying:
    """For a module that reads its past but takes no `carry`: runs it again on all the frames so far."""

    def __init__(self, module: Forward, step: Step) -> None:
        self._module, self._buffer, self._output_dim = module, Buffer(step), _time_dim(step.shape)

    def __call__(self, chunks: Sequence[Chunk], last: bool) -> Chunk:
        emitted = len(self._buffer)
        self._buffer.extend(chunks)
        if (seen := len(self._buffer)) == emitted:
            return None
        return self._module(*self._buffer.first(seen)).narrow(self._output_dim, emitted, seen - emitted)


def _stage(step: Step, module: torch.nn.Module, kernels: Kernels) -> Stage:
    if step.wiring:
        return Network(step.wiring, step.children, module, kernels)
    if step.reach.kind == "window":
        return (Aligned if step.reach.window.is_identity else Sliding)(module, step)
    return Aligned(partial(module, carry={}), step) if accepts(module, "carry") else Replaying(module, step)


def _time_dim(shape: Shape) -> int:
    return 3 - (shape.time or 0)
