"""Cuts a network into stages, and makes each layer a function of its inputs and its state."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import attrs
import torch

from ..analysis.paths import known_path
from ..analysis.report import Report
from ..analysis.steps import Step
from ..analysis.timing import by_reason
from ..analysis.walk import Walk
from ..capturing.program import Owner
from ..contract.names import MAIN, Kept
from ..contract.reach import Reach
from ..contract.shape import Shape
from ..contract.wiring import Part, Wiring
from ..errors import Error, InputError, warn
from ..model.evaluation import Evaluation
from ..model.frames import accepts
from ..model.model import Model
from ..model.state import Carried, Growing, Observed, Shared, State, slots_of
from .plan import Plan, Port, Sliding, Stage, input_name


@attrs.frozen(eq=False)
class Call:
    """One layer, which makes the tensor `name` from its `sources`. It is `constant` if they all are."""

    name: str
    sources: Sequence[str]
    module: torch.nn.Module
    owner: Owner
    reach: Reach
    constant: Sequence[bool]
    takes_ids: bool = False

    @property
    def is_constant(self) -> bool:
        return all(self.constant)

    @property
    def reads_past(self) -> bool:
        return self.reach.kind != "window" and not self.is_constant

    @property
    def has_state(self) -> bool:
        return self.reads_past and accepts(self.module, "state")


class _StageKey(NamedTuple):
    """`windows` are the places of layers that change when frames come, or -1 for the input. Each is a stage alone."""

    windows: frozenset[int]
    is_shared: bool


class SteppedLayer(torch.nn.Module):
    """A layer's module with its state as plain tensors, so that it can be captured like any other.

    `kept` names the slots that last from step to step, and `observed` those that are tapped.
    """

    def __init__(self, call: Call, shapes: Mapping[str, Shape], tapped: Collection[str]) -> None:
        super().__init__()
        self.module, self.has_state, self._constant = call.module, call.has_state, call.constant
        self.slots = slots_of(call.module) if call.has_state else {}
        self.kept = [name for name, slot in self.slots.items() if isinstance(slot, Carried | Growing)]
        self.observed = [name for name in self.slots if f"{call.name}:{name}" in tapped]
        batches = [shapes[source].batch for source in call.sources]
        shares = call.is_constant or any(isinstance(slot, Shared) for slot in self.slots.values())
        self._batch_dims = [3 - (axis or 0) for axis in batches] if any(call.constant) and not shares else None
        self._batch_dims = None if None in batches else self._batch_dims

    def forward(self, *tensors: torch.Tensor) -> list[torch.Tensor]:
        """The inputs, the position and the `kept` tensors to the output, the new `kept` ones and the `observed`."""
        inputs, rest = tensors[: len(self._constant)], tensors[len(self._constant) :]
        stored = dict(zip(self.kept, rest[1:], strict=True))
        y, written = self.step(inputs, rest[0] if rest else None, stored, {}, in_place=False)
        return [y, *(written[name] for name in (*self.kept, *self.observed))]

    def step(
        self,
        inputs: Sequence[torch.Tensor],
        position: torch.Tensor | None,
        stored: Mapping[str, torch.Tensor],
        shared: dict[object, object],
        *,
        in_place: bool,
    ) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
        """The output, and what the slots now hold. `stored` is empty at the first step."""
        if self._batch_dims:
            inputs = self._with_all_rows(inputs, self._batch_dims)
        if position is None or not self.has_state:
            return self.module(*inputs), {}
        tensors = {self.slots[name]: tensor for name, tensor in stored.items()}
        constants = [x for x, is_constant in zip(inputs, self._constant, strict=True) if is_constant]
        wanted = [self.slots[name] for name in self.observed]
        y = self.module(*inputs, state=State(position, tensors, shared, constants, wanted, in_place))
        return y, {name: tensors[slot] for name, slot in self.slots.items() if slot in tensors}

    def _with_all_rows(self, inputs: Sequence[torch.Tensor], dims: Sequence[int]) -> list[torch.Tensor]:
        """A constant input has one row, which is repeated for each row of the others."""
        moving = self._constant.index(False)
        rows = inputs[moving].shape[dims[moving]]
        return [
            x.expand([rows if dim == batch else -1 for dim in range(4)]) if is_constant else x
            for x, batch, is_constant in zip(inputs, dims, self._constant, strict=True)
        ]


@attrs.frozen
class Layers:
    """A network in evaluation mode, cut into stages. `calls` has the layers of each stage, in order."""

    plan: Plan
    calls: Sequence[Sequence[Call]]
    shapes: Mapping[str, Shape]
    evaluation: Evaluation[Model]

    @contextmanager
    def running(self) -> Iterator[None]:
        with self.evaluation, torch.no_grad():
            yield

    def stepped(self, call: Call) -> SteppedLayer:
        return SteppedLayer(call, self.shapes, self.plan.outputs.values())


def require_streamable(report: Report) -> Report:
    if not report.streamable:
        reasons = by_reason(report.timing.obstacles) or ["its input or output has no axis of time"]
        raise Error("the model cannot stream", place=report.architecture.name, notes=reasons)
    return report


def cut_into_stages(model: Model, report: Report, taps: Sequence[str] = ()) -> Layers:
    """A tap is the path of a line, or that with ":NAME" for an `Observed` slot of its module.

    With no path, it is the slot of that name in the last layer that has one, and is left out if none has.
    """
    walk, evaluation = require_streamable(report).symbolic_walk, Evaluation(model)
    calls, shapes, named = _flattened(walk, evaluation.module)
    outputs = {MAIN: named[MAIN]} | {tap: name for tap in taps if (name := _tapped(tap, walk, calls, named))}
    wanted = [name.partition(":")[0] for name in outputs.values()]
    needed = needed_for(wanted, list(calls.values()))
    for call in needed:
        _check_steps(call)
    groups = _grouped([call for call in needed if not call.is_constant], wanted)
    read = [{name for call in group for name in call.sources} - {call.name for call in group} for group in groups]
    passed = set(outputs.values()).union(*read)
    ports = {MAIN: _port(walk.input)} | {name: _port(shape) for name, shape in walk.inputs.items()}
    constants = {input_name(name) for name, port in ports.items() if port.is_constant}
    constant_calls = [call for call in needed if call.is_constant]
    # Each stage works out the constants that it reads, once for an utterance.
    groups = [[*needed_for(names, constant_calls), *group] for group, names in zip(groups, read, strict=True)]
    takes_batches = all(shapes[name].separable for name in (input_name(MAIN), *(call.name for call in needed)))
    stages = [_stage(group, constants, passed) for group in groups]
    return Layers(Plan(ports, outputs, stages, takes_batches, report.timing.longest), groups, shapes, evaluation)


def needed_for(names: Collection[str], calls: Sequence[Call]) -> list[Call]:
    needed = set(names)
    for call in reversed(calls):
        if call.name in needed:
            needed.update(call.sources)
    return [call for call in calls if call.name in needed]


def _flattened(walk: Walk, model: Model) -> tuple[dict[str, Call], dict[str, Shape], dict[str, str]]:
    """Every layer by the name of its tensor, the shape of each tensor, and the tensor of each path."""
    calls, kept = dict[str, Call](), Kept[str]()
    shapes = {input_name(name): shape for name, shape in {MAIN: walk.input, **walk.inputs}.items()}

    def in_block(wiring: Wiring, steps: Mapping[str, Step], x: str) -> str:
        def apply(part: Part, sources: list[str]) -> str:
            step = steps[part.name]
            if step.wiring:
                return in_block(step.wiring, step.children, sources[0])
            module, owner = model.layers.get_submodule(step.module), Owner(step.token, step.place)
            calls[step.module] = Call(
                step.module, sources, module, owner, step.reach, step.constant, step.layer.takes == "ids"
            )
            shapes[step.module] = step.shape
            return step.module

        return wiring.run(x, apply, kept)

    def scaled(side: str, x: str) -> str:
        if model.scaling is None:
            return x
        name, owner = f"#{side}", Owner("the model's scaling")
        calls[name] = Call(name, [x], getattr(model.scaling, side), owner, Reach.frame(), [False])
        shapes[name] = shapes[x]
        return name

    for name in walk.inputs:
        kept.put(name, input_name(name))
    y = scaled("output", in_block(walk.wiring, walk.steps, scaled("input", input_name(MAIN))))
    return calls, {name: _layout(shape) for name, shape in shapes.items()}, {**kept.values, MAIN: y}


def _layout(shape: Shape) -> Shape:
    """Where the batch shares an axis, rows run one at a time, so that axis has its size for one row."""
    if shape.separable:
        return shape
    return Shape([shape[axis] if axis == shape.time else n for axis, n in enumerate(shape.at(1, 1))], shape.values)


def _tapped(tap: str, walk: Walk, calls: Mapping[str, Call], named: Mapping[str, str]) -> str | None:
    path, _, slot = tap.partition(":")
    name = named[known_path(path, walk.shapes) if path else MAIN]
    if not slot:
        if name in calls and calls[name].is_constant:
            raise InputError(f"{path} cannot be tapped, since it does not follow the input's frames")
        return name
    for call in [calls[name]] if path and name in calls else [] if path else list(calls.values())[::-1]:
        for key, found in reversed(slots_of(call.module).items() if call.has_state else {}.items()):
            if isinstance(found, Observed) and key.rpartition(".")[2] == slot:
                return f"{call.name}:{key}"
    if path:
        raise InputError(f"{path} has no {slot} to tap")
    return None


def _check_steps(call: Call) -> None:
    owner = call.owner
    if call.reach.obstacle and not call.is_constant:
        raise owner.error(f"{owner.token} {call.reach.obstacle}, so it cannot be tapped in a step")
    if call.reads_past and not call.has_state:
        warn(
            f"{owner.token} declares no state, so each step runs it again on all frames so far, which gets slower",
            place=owner.place,
            help="give its forward a parameter state, and keep what it needs in a layerline.Carried or Growing",
        )


def _grouped(calls: Sequence[Call], wanted: Collection[str]) -> list[list[Call]]:
    """The layers of each stage, in an order in which the stages can run.

    A tensor gets its frames when the nearest window before it on each branch has given its own. Tensors with the same
    set of such windows keep in step, so their layers make a stage.
    """
    stage_of: dict[str, _StageKey] = {}
    for index, call in enumerate(calls):
        if not call.reach.window.is_identity or call.reach.repeats > 1 or (call.reads_past and not call.has_state):
            stage_of[call.name] = _StageKey(frozenset({index}), is_shared=False)
        else:
            moving = (name for name, is_constant in zip(call.sources, call.constant, strict=True) if not is_constant)
            windows = (stage_of[name].windows if name in stage_of else frozenset({-1}) for name in moving)
            stage_of[call.name] = _StageKey(frozenset[int]().union(*windows), is_shared=True)
    # A layer that only one later stage reads may as well wait for that, which spares a stage after most windows.
    readers: defaultdict[str, set[_StageKey]] = defaultdict(set)
    for call in reversed(calls):
        keys = {stage_of[call.name], *readers[call.name]}
        if len(readers[call.name]) == 1 and call.name not in wanted and all(key.is_shared for key in keys):
            (stage_of[call.name],) = readers[call.name]
        for name in call.sources:
            readers[name].add(stage_of[call.name])
    order = sorted(set(stage_of.values()), key=lambda key: (max(key.windows), key.is_shared, sorted(key.windows)[::-1]))
    stages: dict[_StageKey, list[Call]] = {key: [] for key in order}
    for call in calls:
        stages[stage_of[call.name]].append(call)
    return list(stages.values())


def _stage(calls: Sequence[Call], constants: Collection[str], passed: Collection[str]) -> Stage:
    made, last = {call.name for call in calls}, calls[-1]
    read = dict.fromkeys(name for call in calls for name in call.sources if name not in made)
    slots = {f"{c.name}:{key}": slot for c in calls if c.has_state for key, slot in slots_of(c.module).items()}
    return Stage(
        inputs=[name for name in read if name not in constants],
        outputs=[name for name in (*(call.name for call in calls if not call.is_constant), *slots) if name in passed],
        constants=[name for name in read if name in constants],
        window=None if last.reach.window.is_identity else Sliding.of(last.reach.window),
        replays=last.reads_past and not last.has_state,
        repeats=last.reach.repeats,
        has_state=any(call.has_state for call in calls),
        growing=[name for name, slot in slots.items() if isinstance(slot, Growing)],
    )


def _port(shape: Shape) -> Port:
    frames = 1 if shape.time is None else None
    return Port(shape.frame_size, shape.values == "integers", not shape.follows_input, frames)
