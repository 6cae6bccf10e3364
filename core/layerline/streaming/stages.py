"""One layer's part in a stream, chosen by its reach. A chunk is a tensor, or None when no frame is ready."""

import copy
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property, partial
from itertools import compress
from typing import Any, Protocol

import attrs
import torch

from ..analysis.steps import Step
from ..contract.faults import LayerError
from ..contract.names import Kept
from ..contract.shape import Shape
from ..contract.wiring import Part, Wiring
from ..errors import InputError
from ..model.frames import accepts
from ..model.graph import Forward

Chunk = torch.Tensor | None
Kernels = Callable[[torch.nn.Module], AbstractContextManager[object]]
"""Gives the context in which to run a layer's module."""


class Stage(Protocol):
    def __call__(self, chunks: Sequence[Chunk], last: bool) -> Chunk:
        """Take each input's next frames, and give the frames that no later input can change."""
        ...

    def select(self, rows: torch.Tensor) -> None:
        """Go on with these rows of the batch."""
        ...

    def state(self) -> Any:
        """A snapshot of what the stage keeps between chunks, which later chunks do not change."""
        ...

    def restore(self, state: Any) -> None:
        """Go back to a snapshot. Each can be restored once."""
        ...


class Stages:
    """The stages of a block or of the whole model. A layer whose module is not among the `needed` is left out.

    If it is `selectable`, a module gets a `carry` only if it can select rows in that.
    """

    def __init__(
        self,
        wiring: Wiring,
        steps: Mapping[str, Step],
        module: torch.nn.Module,
        kernels: Kernels,
        needed: Collection[str],
        selectable: bool = False,
    ) -> None:
        self.wiring, self.steps = wiring, steps
        self.blocks: dict[str, Stages] = {}
        self.leaves: dict[str, Stage] = {}
        self._contexts: dict[str, AbstractContextManager[object]] = {}
        for name, step in steps.items():
            child = module.get_submodule(name)
            if step.wiring:
                self.blocks[name] = Stages(step.wiring, step.children, child, kernels, needed, selectable)
            elif step.module in needed:
                self.leaves[name] = _stage(step, child, selectable)
                self._contexts[name] = _Running(kernels(child), step)

    def stages(self) -> Iterator[tuple[Step, Stage]]:
        """All of them, in the order in which they run."""
        for name, step in self.steps.items():
            if name in self.blocks:
                yield from self.blocks[name].stages()
            elif name in self.leaves:
                yield step, self.leaves[name]

    @cached_property
    def stateful(self) -> list[Stage]:
        """The stages that keep something between chunks."""
        return [stage for step, stage in self.stages() if type(stage) is not Aligned or len(step.inputs) > 1]

    def running(self, name: str) -> AbstractContextManager[object]:
        """The context in which to run one of the `leaves`."""
        return self._contexts[name]

    def run(self, chunk: Chunk, last: bool, kept: Kept[Chunk]) -> Chunk:
        def apply(part: Part, chunks: list[Chunk]) -> Chunk:
            if part.name not in self.leaves:
                return self.blocks[part.name].run(chunks[0], last, kept) if part.name in self.blocks else None
            with self._contexts[part.name]:
                return self.leaves[part.name](chunks, last)

        return self.wiring.run(chunk, apply, kept)


class _Running:
    """Enters a layer's kernels, and gives its faults their line."""

    def __init__(self, kernels: AbstractContextManager[object], step: Step) -> None:
        self._kernels, self._place = kernels, step.place

    def __enter__(self) -> None:
        self._kernels.__enter__()

    def __exit__(self, kind: Any, fault: BaseException | None, traceback: Any) -> None:
        self._kernels.__exit__(kind, fault, traceback)
        if isinstance(fault, LayerError):
            raise InputError(fault.message, place=self._place) from None


class Buffer:
    """The frames that each input of a layer has sent. Its length is that of the input that has sent the fewest."""

    def __init__(self, step: Step) -> None:
        self._dims = [time_dim(shape) for shape in step.inputs]
        self._batch_dims = [3 - (shape.batch or 0) for shape in step.inputs]
        self._held: list[Chunk] = [None] * len(self._dims)
        self._counts = [0] * len(self._dims)

    def __len__(self) -> int:
        return min(self._counts)

    @property
    def holds_frames(self) -> bool:
        return any(self._counts)

    def extend(self, chunks: Sequence[Chunk]) -> None:
        for index, new in enumerate(chunks):
            if new is not None:
                old, dim = self._held[index], self._dims[index]
                self._held[index] = new if old is None else torch.cat([old, new], dim)
                self._counts[index] += new.shape[dim]

    def first(self, frames: int) -> list[torch.Tensor]:
        held = zip(self._held, self._dims, self._counts, strict=True)
        return [x if count == frames else x.narrow(dim, 0, frames) for x, dim, count in held if x is not None]

    def select(self, rows: torch.Tensor) -> None:
        pairs = zip(self._held, self._batch_dims, strict=True)
        self._held = [None if x is None else x.index_select(dim, rows) for x, dim in pairs]

    def state(self) -> tuple[list[Chunk], list[int]]:
        return list(self._held), list(self._counts)

    def restore(self, state: tuple[list[Chunk], list[int]]) -> None:
        self._held, self._counts = state

    def drop(self, frames: int) -> None:
        for index, x in enumerate(self._held):
            left = self._counts[index] = self._counts[index] - frames
            self._held[index] = x.narrow(self._dims[index], frames, left) if x is not None and left else None


class _Buffered:
    def __init__(self, module: Forward, step: Step) -> None:
        self.module, self._buffer, self._output_dim = module, Buffer(step), time_dim(step.shape)

    def select(self, rows: torch.Tensor) -> None:
        self._buffer.select(rows)

    def state(self) -> Any:
        return self._buffer.state()

    def restore(self, state: Any) -> None:
        self._buffer.restore(state)


class Aligned(_Buffered):
    """Runs a module on each frame once, as soon as all its inputs have that frame."""

    def __call__(self, chunks: Sequence[Chunk], last: bool) -> Chunk:
        if len(chunks) == 1:
            return None if chunks[0] is None else self.module(chunks[0])
        return self.module(*inputs) if (inputs := self.ready(chunks)) else None

    @property
    def holds_frames(self) -> bool:
        return self._buffer.holds_frames

    def ready(self, chunks: Sequence[Chunk]) -> list[torch.Tensor] | None:
        """Take the chunks, and give the frames that all inputs now have."""
        self._buffer.extend(chunks)
        if not (count := len(self._buffer)):
            return None
        inputs = self._buffer.first(count)
        self._buffer.drop(count)
        return inputs


class Carrying(Aligned):
    """For a module that keeps what it needs of the past in a `carry`. `forward` is the call of that module."""

    def __init__(self, forward: Forward, step: Step, module: Any) -> None:
        self.carry: dict[str, Any] = {}
        self.constants: Sequence[Chunk] = ()
        """The layer's constant inputs. A snapshot shares them, since the module may recognise them by identity."""
        self._owner = module
        super().__init__(partial(forward, carry=self.carry), step)

    def select(self, rows: torch.Tensor) -> None:
        super().select(rows)
        if self.carry:
            self._owner.select_rows(self.carry, rows)

    def state(self) -> Any:
        if getattr(self._owner, "only_assigns_carry", False):
            return super().state(), dict(self.carry)
        # The module may change what it carries in place.
        return super().state(), copy.deepcopy(self.carry, {id(x): x for x in self.constants})

    def restore(self, state: Any) -> None:
        buffered, carry = state
        super().restore(buffered)
        self.carry.clear()
        self.carry.update(carry)


class Sliding(_Buffered):
    """Runs a windowed module on a stretch of its input, and keeps the outputs that read no padding in mid-stream.

    The stretch starts at a multiple of the stride, so that the windows fall where they would offline.
    """

    def __init__(self, module: Forward, step: Step) -> None:
        super().__init__(module, step)
        self._window, self._before = step.reach.window, step.reach.window.pads(1)[0]
        self._dropped = self._emitted = 0

    def __call__(self, chunks: Sequence[Chunk], last: bool) -> Chunk:
        plan = self.plan(chunks, last)
        return None if plan is None else self.module(*plan[0]).narrow(self._output_dim, *plan[1:])

    def plan(self, chunks: Sequence[Chunk], last: bool) -> tuple[list[torch.Tensor], int, int] | None:
        """Take the chunks, and give the module's inputs, and the first and the number of the outputs to keep."""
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
        plan = self._buffer.first(stretch), self._emitted - self._dropped // window.stride, ready - self._emitted
        needed = min(ready * window.stride - max(self._before, 0), seen - window.span)
        start = max(self._dropped, needed - needed % window.stride)
        self._buffer.drop(start - self._dropped)
        self._dropped, self._emitted = start, ready
        return plan

    def state(self) -> Any:
        return super().state(), self._dropped, self._emitted

    def restore(self, state: Any) -> None:
        buffered, self._dropped, self._emitted = state
        super().restore(buffered)


class Replaying(_Buffered):
    """For a module that reads its past but takes no `carry`: runs it again on all the frames so far."""

    def __call__(self, chunks: Sequence[Chunk], last: bool) -> Chunk:
        emitted = len(self._buffer)
        self._buffer.extend(chunks)
        if (seen := len(self._buffer)) == emitted:
            return None
        return self.module(*self._buffer.first(seen)).narrow(self._output_dim, emitted, seen - emitted)


class Once:
    """For a layer all of whose inputs are constant: each is whole, and so is the output."""

    def __init__(self, module: Forward) -> None:
        self._module, self._output = module, list[torch.Tensor]()

    def __call__(self, chunks: Sequence[Chunk], last: bool) -> Chunk:
        self._output = self._output or [self._module(*chunks)]
        return self._output[0]

    def select(self, rows: torch.Tensor) -> None:
        pass

    def state(self) -> Any:
        return self._output

    def restore(self, state: Any) -> None:
        self._output = state


class WithConstants:
    """Gives a layer its constant inputs whole, and streams the others."""

    def __init__(self, module: Forward, step: Step, carrier: torch.nn.Module | None) -> None:
        self._module, self._constant, self._chunks = module, step.constant, list[Chunk]()
        moving = tuple(shape for shape, constant in zip(step.inputs, step.constant, strict=True) if not constant)
        self._stage = _moving_stage(attrs.evolve(step, inputs=moving), self._forward, carrier)
        self.select, self.carry = self._stage.select, getattr(self._stage, "carry", {})
        self.state, self.restore = self._stage.state, self._stage.restore

    def __call__(self, chunks: Sequence[Chunk], last: bool) -> Chunk:
        self._chunks = list(chunks)
        if isinstance(self._stage, Carrying):
            self._stage.constants = list(compress(chunks, self._constant))
        return self._stage([own for own, constant in zip(chunks, self._constant, strict=True) if not constant], last)

    def _forward(self, *moving: torch.Tensor, **carry: object) -> torch.Tensor:
        rest, pairs = iter(moving), zip(self._chunks, self._constant, strict=True)
        return self._module(*(own if constant else next(rest) for own, constant in pairs), **carry)


def _stage(step: Step, module: torch.nn.Module, selectable: bool) -> Stage:
    if all(step.constant):
        return Once(module)
    carrier = module if accepts(module, "carry") and (hasattr(module, "select_rows") or not selectable) else None
    return WithConstants(module, step, carrier) if any(step.constant) else _moving_stage(step, module, carrier)


def _moving_stage(step: Step, module: Forward, carrier: torch.nn.Module | None) -> Stage:
    if step.reach.kind == "window":
        return (Aligned if step.reach.window.is_identity else Sliding)(module, step)
    return Replaying(module, step) if carrier is None else Carrying(module, step, carrier)


def time_dim(shape: Shape) -> int:
    return 3 - (shape.time or 0)
