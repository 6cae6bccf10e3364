"""All the stages of a network as one program, for a runtime that knows nothing of Layerline.

The frames that wait between stages become part of the state. How many wait, and how many each stage gives, follows
from the number of frames so far, by the same arithmetic that the stepper does in Python.
"""

import math
from collections.abc import Collection
from typing import Any

import attrs
import torch

from ..capturing.formulas import Formula, smaller
from ..capturing.program import Node, Owner, Program
from ..capturing.program_builder import BATCH, Free, ProgramBuilder
from ..contract.names import MAIN
from ..errors import InputError
from ..model.model import Model
from ..model.widening import widened
from .captured import ROWS, StageCapture, StateNodes, finish_step, usual_frames
from .layers import cut_into_stages
from .plan import Count, Stage, input_name

_WAITING = Owner("the frames that wait")
_SPARE_ROOM = 11


@attrs.frozen
class _Frames:
    """A tensor `(batch, time, features)`, with its number of frames so far `before` this step and `after` it."""

    node: Node
    before: Count
    after: Count


def capture_step(
    model: Model, *, keep: Collection[str] = (), frames: int | None = None
) -> tuple[Program | None, Program]:
    """The program for what follows from the model's constant inputs alone, if anything does, and that of one step.

    The step takes any number of `frames`, or the number that is given. `docs/export.md` lists its inputs and outputs.
    """
    if not model.report.input.known:
        raise InputError("this model does not state its input; load it with input=..., such as ('T', 80, 1, 'B')")
    capture = StageCapture(cut_into_stages(widened(model), model.report, model.architecture.outputs), keep)
    plan, builder, timing = capture.layers.plan, capture.new_builder(), model.report.timing
    ports = {name: f"@{name}" if name in ("input", "position", "last") else name or "input" for name in plan.inputs}
    constants = {
        input_name(name): capture.add_constant(builder, ports[name], input_name(name))
        for name, port in plan.inputs.items()
        if port.is_constant
    }
    waits = any(stage.window or stage.replays for stage in plan.stages)
    usual = 4 * math.ceil(timing.stride or 1) + waits * 2 * (timing.receptive_field or 1) * math.ceil(
        timing.stride or 1
    )
    batch, time = Free(BATCH, ROWS) if plan.takes_batches else 1, frames or Free("time", usual)
    moving = {
        input_name(name): capture.add_moving(builder, ports[name], input_name(name), batch, time)
        for name, port in plan.inputs.items()
        if not port.is_constant
    }
    position, last = builder.add_number("position", waits * usual), builder.add_number("last", 0) if waits else 0
    values = {name: _Frames(x, position, position + x.shape[1]) for name, x in moving.items()}
    state: dict[str, StateNodes] = {}
    for index, stage in enumerate(plan.stages):
        step = _StageStep(builder, stage, [values[name] for name in stage.inputs], last, waits)
        room = Free("room", builder.example_of(step.seen) + _SPARE_ROOM)
        outputs, kept = capture.add_stage(builder, index, step.inputs, constants, step.position(), room)
        values |= zip(stage.outputs, map(step.new_frames, outputs), strict=True)
        state |= {name: nodes if name in stage.growing else step.kept(nodes) for name, nodes in kept.items()}
        state |= step.waiting
    output, *further = (values[name].node for name in plan.outputs.values())
    growing = [name for stage in plan.stages for name in stage.growing]
    paths = [path for path in plan.outputs if path != MAIN]
    return finish_step(builder, output, dict(zip(paths, further, strict=True)), state, growing, list(constants))


class _StageStep:
    """The nodes around one stage. If it has nothing to give, it runs on a few frames of zeros, which are ignored."""

    def __init__(self, builder: ProgramBuilder, stage: Stage, inputs: list[_Frames], last: Count, waits: bool) -> None:
        self._builder, self._stage, self._waits = builder, stage, waits
        self._before, self.seen = inputs[0].before, inputs[0].after
        for other in inputs[1:]:
            self._before, self.seen = smaller(self._before, other.before), smaller(self.seen, other.after)
        self._cut = stage.cut(self._before, self.seen, last)
        self._is_idle = 1 - smaller(self._cut.count, 1)
        self.waiting: dict[str, StateNodes] = {}
        is_aligned = not (stage.window or stage.replays) and all(x.after is inputs[0].after for x in inputs)
        self.inputs = [
            self._stretch(x.node if is_aligned else self._after_waiting(x)) if waits else x.node for x in inputs
        ]

    def position(self) -> Node:
        shape = self.inputs[0].shape[0], 1
        return self._add("aten.full.default", (list(shape), self._before), shape, torch.int64, dtype=torch.int64)

    def new_frames(self, y: Node) -> _Frames:
        stage, cut = self._stage, self._cut
        before = stage.window.outputs(self._before, 0) if stage.window else self._before
        before = before * stage.repeats if stage.repeats > 1 else before
        after = before + cut.count if stage.window or stage.repeats > 1 else self.seen
        return _Frames(self._slice(y, cut.first * (1 - self._is_idle), cut.count) if self._waits else y, before, after)

    def kept(self, nodes: StateNodes) -> StateNodes:
        """A tensor of the state, which stays as it is in a step that gives nothing."""
        if not self._waits:
            return nodes
        is_idle = self._add("aten.full.default", ([1], self._is_idle), (1,), torch.bool, dtype=torch.bool)
        chosen = self._add("aten.where.self", (is_idle, *nodes), nodes.before.shape, nodes.before.dtype)
        return StateNodes(nodes.before, chosen)

    def _after_waiting(self, new: _Frames) -> Node:
        """The frames that waited and then the new ones."""
        (rows, frames, features), name = new.node.shape, f"waiting.{len(self._builder.inputs)}"
        example = self._builder.example_of(new.before - self._stage.first_held(self._before))
        assert new.node.dtype is not None
        held = self._builder.add_input(name, [rows, Free(name.replace(".", "_"), example), features], new.node.dtype)
        whole = self._add(
            "aten.cat.default", ([held, new.node], 1), (rows, held.shape[1] + frames, features), held.dtype
        )
        self.waiting[name] = StateNodes(held, self._slice(whole, self._cut.dropped, whole.shape[1] - self._cut.dropped))
        return whole

    def _stretch(self, x: Node) -> Node:
        frames, filling = (
            self._cut.frames * (1 - self._is_idle),
            self._is_idle * (usual_frames(self._stage) if self._stage.window else 1),
        )
        shape = x.shape[0], frames + filling, x.shape[2]
        return self._add(
            "aten.constant_pad_nd.default", (self._slice(x, 0, frames), [0, 0, 0, filling], 0), shape, x.dtype
        )

    def _slice(self, x: Node, start: Count, count: Count) -> Node:
        return self._add("aten.slice.Tensor", (x, 1, start, start + count, 1), (x.shape[0], count, x.shape[2]), x.dtype)

    def _add(
        self,
        operation: str,
        args: tuple[Any, ...],
        shape: tuple[int | Formula, ...],
        kind: torch.dtype | None,
        **kwargs: Any,
    ) -> Node:
        return self._builder.add(Node(operation, args, kwargs, shape, kind, _WAITING))
