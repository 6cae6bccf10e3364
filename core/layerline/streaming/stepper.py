"""Passes frames and state through the stages of a plan, for any number of callers.

It works on tensors and on NumPy arrays alike, and imports no torch.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import attrs
import numpy as np

from .plan import Cut, Plan, Stage, input_name

Array = Any  # a tensor or a NumPy array, with the batch first
Tensors = dict[str, Array]

_LEAST_ROOM = 32


@attrs.frozen(eq=False)
class Constants:
    """The constant inputs of an utterance, and what the stages have `derived` from them."""

    values: Tensors
    derived: dict[Hashable, Any] = attrs.field(factory=dict)


StageFunction = Callable[[Sequence[Array], Sequence[int], Tensors | None, Constants], tuple[list[Array], Tensors]]
"""From a stage's inputs, each row's position and the state, which is None at first, to outputs and new state."""


class _AtStage(NamedTuple):
    """A caller at one stage: the frames that wait there, how many it has seen, and its `rows` of a batch's `state`."""

    held: Sequence[Array | None]
    seen: int = 0
    state: Tensors | None = None
    rows: range = range(0)


@attrs.frozen
class Progress:
    """How far one caller has come. A step gives a new one, and leaves this one valid: see `Stepper.rewind`."""

    constants: Constants
    stages: Sequence[_AtStage]
    frames: int = 0


class _Job(NamedTuple):
    caller: int
    inputs: list[Array]
    cut: Cut
    before: _AtStage


class Stepper:
    """`device` is that of the tensors that the `functions` take, or None if they take NumPy arrays.

    They are called inside the context that `running` makes.
    """

    def __init__(
        self,
        plan: Plan,
        functions: Sequence[StageFunction],
        device: str | None,
        running: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        self.plan, self.functions, self.device, self._running = plan, functions, device, running
        self._last_reader = {name: index for index, stage in enumerate(plan.stages) for name in stage.inputs}
        self._last_reader |= dict.fromkeys(plan.outputs.values(), -1)

    def constants(self, inputs: Mapping[str, Array]) -> Constants:
        """Callers share a stage's pass only if they have the same one of these."""
        return Constants({input_name(name): self._taken(x) for name, x in inputs.items()})

    def start(self, constants: Constants) -> Progress:
        return Progress(constants, [_AtStage([None] * len(stage.inputs)) for stage in self.plan.stages])

    def push(
        self, callers: Sequence[Progress], chunks: Sequence[Mapping[str, Array]], *, last: bool = False
    ) -> list[tuple[Progress, Tensors]]:
        """Each caller's next frames of each moving input, to its progress and the outputs that have new frames."""
        values = [{input_name(name): self._taken(x) for name, x in chunk.items()} for chunk in chunks]
        stages = [list(caller.stages) for caller in callers]
        try:
            with self._running():
                for index in range(len(self.plan.stages)):
                    self._advance(index, callers, stages, values, last)
        except BaseException:
            for caller in callers:
                self.rewind(caller)
            raise
        return [
            (
                Progress(caller.constants, at, caller.frames + max((x.shape[1] for x in chunk.values()), default=0)),
                {path: tensors[name] for path, name in self.plan.outputs.items() if name in tensors},
            )
            for caller, at, chunk, tensors in zip(callers, stages, chunks, values, strict=True)
        ]

    def rewind(self, caller: Progress) -> None:
        """Clear what later steps wrote in place, before going on from `caller` again. A mask does not hide a NaN."""
        for stage, at in zip(self.plan.stages, caller.stages, strict=True):
            for name in (at.state or {}).keys() & stage.growing:
                _rows_of(at, name)[..., at.seen :, :] = 0

    def selected(self, caller: Progress, rows: Sequence[int]) -> Progress:
        """The caller with these of its rows, in this order. It replaces the earlier one, whose tensors it may reuse."""
        rows, stages = list(rows), []
        for stage, at in zip(self.plan.stages, caller.stages, strict=True):
            state = at.state and {
                name: _reordered(x, rows, at.seen) if name in stage.growing else x[rows] for name, x in at.state.items()
            }
            stages.append(_AtStage([x if x is None else x[rows] for x in at.held], at.seen, state, range(len(rows))))
        return attrs.evolve(caller, stages=stages)

    def _taken(self, x: Array) -> Array:
        """A copy for the functions, since the caller may fill its array again."""
        if self.device is None:
            array = x if isinstance(x, np.ndarray) else (x.float() if x.is_floating_point() else x).numpy(force=True)
            return array.astype(np.float32 if array.dtype.kind == "f" else np.int64, order="C")

        import torch

        return torch.as_tensor(x).detach().to(self.device, copy=True)

    def _advance(
        self, index: int, callers: Sequence[Progress], stages: list[list[_AtStage]], values: list[Tensors], last: bool
    ) -> None:
        stage, groups = self.plan.stages[index], defaultdict[Hashable, list[_Job]](list)
        for number, (caller, tensors) in enumerate(zip(callers, values, strict=True)):
            arrived = [tensors.pop(n, None) if self._last_reader[n] == index else tensors.get(n) for n in stage.inputs]
            before = stages[number][index]
            held = [_joined([x for x in pair if x is not None], 1) for pair in zip(before.held, arrived, strict=True)]
            seen = stage.first_held(before.seen) + min(0 if x is None else x.shape[1] for x in held)
            cut = stage.cut(before.seen, seen, int(last))
            waiting = [x if x is None else _frames(x, cut.dropped, x.shape[1]) for x in held]
            stages[number][index] = _AtStage(waiting, seen, before.state, before.rows)
            if cut.count:
                job = _Job(number, [_frames(x, 0, cut.frames) for x in held], cut, before)
                groups[self._group_of(stage, job, caller)].append(job)
        for jobs in groups.values():
            constants, function = callers[jobs[0].caller].constants, self.functions[index]
            run = _along_time if stage.is_framewise else _as_batch
            for job, outputs, state, rows in run(stage, function, jobs, constants):
                values[job.caller] |= zip(stage.outputs, outputs, strict=True)
                if stage.has_state:
                    stages[job.caller][index] = stages[job.caller][index]._replace(state=state, rows=rows)

    def _group_of(self, stage: Stage, job: _Job, caller: Progress) -> Hashable:
        """Equal for the jobs that can share a pass."""
        if not (stage.is_framewise or self.plan.takes_batches):
            return job.caller
        frames = None if stage.is_framewise else job.cut.frames
        constants = caller.constants if stage.constants else None
        return frames, constants, job.before.state is None, *(x.dtype for x in job.inputs)


_Results = list[tuple[_Job, list[Array], Tensors | None, range]]


def _along_time(stage: Stage, function: StageFunction, jobs: list[_Job], constants: Constants) -> _Results:
    """Where each frame is on its own, chunks of any lengths are joined into one."""
    inputs = [_joined(parts, 1) for parts in zip(*(job.inputs for job in jobs), strict=True)]
    outputs, _ = function(inputs, [0] * len(inputs[0]), None, constants)
    bounds = pairwise(accumulate((job.cut.count for job in jobs), initial=0))
    return [(job, [_frames(y, *span) for y in outputs], None, range(0)) for job, span in zip(jobs, bounds, strict=True)]


def _as_batch(stage: Stage, function: StageFunction, jobs: list[_Job], constants: Constants) -> _Results:
    jobs = sorted(jobs, key=lambda job: job.before.rows.start)
    inputs = [_joined(parts, 0) for parts in zip(*(job.inputs for job in jobs), strict=True)]
    positions = [job.before.seen for job in jobs for _ in range(len(job.inputs[0]))]
    state = _batch_state(stage, [job.before for job in jobs], max(positions) + inputs[0].shape[1])
    outputs, state = function(inputs, positions, state, constants)
    bounds = pairwise(accumulate((len(job.inputs[0]) for job in jobs), initial=0))
    return [
        (job, [y[a:b, job.cut.first : job.cut.first + job.cut.count] for y in outputs], state, range(a, b))
        for job, (a, b) in zip(jobs, bounds, strict=True)
    ]


def _batch_state(stage: Stage, callers: list[_AtStage], frames: int) -> Tensors | None:
    """The callers' state as one batch, with room for so many frames. Those who shared the last step need no copy."""
    first, last = callers[0], callers[-1]
    if first.state is None:
        return None
    is_batch = all(b.state is first.state and a.rows.stop == b.rows.start for a, b in pairwise(callers))
    state = {}
    for name, whole in first.state.items():
        lacks_room = name in stage.growing and whole.shape[-2] < frames
        if is_batch and not lacks_room:
            state[name] = (
                whole if len(whole) == last.rows.stop - first.rows.start else whole[first.rows.start : last.rows.stop]
            )
        elif name in stage.growing:
            state[name] = _with_room([_rows_of(at, name)[..., : at.seen, :] for at in callers], frames)
        else:
            state[name] = _joined([_rows_of(at, name) for at in callers], 0)
    return state


def _with_room(parts: list[Array], frames: int) -> Array:
    """The parts as one batch. The room grows with the length, so that a frame is copied only a few times in all."""
    _, *middle, _, size = parts[0].shape
    whole = _zeros(parts[0], (sum(map(len, parts)), *middle, frames + max(_LEAST_ROOM, frames // 2), size))
    for part, start in zip(parts, accumulate(map(len, parts), initial=0), strict=False):
        whole[start : start + len(part), ..., : part.shape[-2], :] = part
    return whole


def _reordered(growing: Array, rows: list[int], seen: int) -> Array:
    """Only the rows that change are copied, and only their frames so far. A full tensor may be a view of an output."""
    in_place = len(rows) == len(growing) and growing.shape[-2] > seen
    target = growing if in_place else _zeros(growing, (len(rows), *growing.shape[1:]))
    if changed := [place for place, row in enumerate(rows) if place != row or not in_place]:
        target[changed, ..., :seen, :] = growing[[rows[place] for place in changed], ..., :seen, :]
    return target


def _rows_of(at: _AtStage, name: str) -> Array:
    assert at.state is not None
    return at.state[name][at.rows.start : at.rows.stop]


def _frames(x: Array, start: int, end: int) -> Array | None:
    return None if start >= end else x if end - start == x.shape[1] else x[:, start:end]


def _zeros(like: Array, shape: tuple[int, ...]) -> Array:
    return np.zeros(shape, like.dtype) if isinstance(like, np.ndarray) else like.new_zeros(shape)


def _joined(parts: Sequence[Array], dim: int) -> Array:
    if len(parts) < 2:
        return parts[0] if parts else None
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts, dim)

    import torch

    return torch.cat(list(parts), dim)
