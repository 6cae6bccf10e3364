"""Captures the stages of a network as programs."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import attrs
import torch

from ..capturing.capture import example_second
from ..capturing.exporting import Exporter
from ..capturing.formulas import Formula
from ..capturing.hoisting import hoisted
from ..capturing.program import Node, Owner, Program
from ..capturing.program_builder import BATCH, Free, ProgramBuilder
from ..contract.shape import Shape
from ..model.model import device_of
from ..model.rows import from_rows, to_rows
from .compiled import Shapes, StateSpec
from .layers import Call, Layers, SteppedLayer
from .plan import Stage, input_name

ROWS = 2
# Short, since a layer that loops over time is unrolled.
_USUAL_FRAMES, _USUAL_ROOM = 5, 37
_LAYOUT = Owner("a change of layout")


class StateNodes(NamedTuple):
    """A tensor of the state: the input of a step, and its output."""

    before: Node
    after: Node


@attrs.frozen
class StagePrograms:
    """What `compiled.Variant` describes, before a backend has prepared it."""

    step: Program
    start: Program | None
    state: Mapping[str, StateSpec]


class StageCapture:
    """Operations in `keep` stay whole. Layers that are alike are exported once, whatever stage they are in."""

    def __init__(self, layers: Layers, keep: Collection[str]) -> None:
        self.layers, self._exporter = layers, Exporter(keep)
        self._dtypes = {
            input_name(name): torch.int64 if port.holds_ids else torch.float32
            for name, port in layers.plan.inputs.items()
        }

    def new_builder(self) -> ProgramBuilder:
        return ProgramBuilder(self._exporter, allows_one=True)

    def programs(self, index: int, shapes: Shapes | None = None, room: int = _USUAL_ROOM) -> StagePrograms:
        """Those of one stage, for any sizes or at least for these. Earlier stages must have been captured."""
        stage, builder = self.layers.plan.stages[index], self.new_builder()
        rows, frames, _ = shapes[-1] if shapes else (ROWS, usual_frames(stage), 0)
        seconds = [shape[1] for shape in shapes or ()]
        constants = {
            name: self.add_constant(builder, name, name, seconds[n] if seconds else None)
            for n, name in enumerate(stage.constants)
        }
        batch = Free(BATCH, rows) if self.layers.plan.takes_batches else 1
        inputs = [self.add_moving(builder, name, name, batch, Free("time", frames)) for name in stage.inputs]
        position = builder.add_input("position", [batch, 1], torch.int64) if stage.has_state else None
        outputs, state = self.add_stage(builder, index, inputs, constants, position, Free("room", room))
        further = {f"output {name}": y for name, y in zip(stage.outputs[1:], outputs[1:], strict=True)}
        start, step = finish_step(builder, outputs[0], further, state, stage.growing, list(constants))
        specs = {name: _spec_of(nodes.before) for name, nodes in state.items()}
        return StagePrograms(step, start, specs)

    def add_constant(self, builder: ProgramBuilder, port: str, name: str, frames: int | None = None) -> Node:
        shape = self.layers.shapes[name]
        length = 1 if shape.time is None else Free("second", frames or example_second(self.layers.evaluation.module))
        return self.add_moving(builder, port, name, 1, length)

    def add_moving(self, builder: ProgramBuilder, port: str, name: str, rows: int | Free, frames: int | Free) -> Node:
        """An input `(batch, time, features)` for the tensor `name`."""
        return builder.add_input(port, [rows, frames, self.layers.shapes[name].frame_size], self._dtypes[name])

    def add_stage(
        self,
        builder: ProgramBuilder,
        index: int,
        inputs: Sequence[Node],
        constants: Mapping[str, Node],
        position: Node | None,
        room: Free,
    ) -> tuple[list[Node], dict[str, StateNodes]]:
        """Append a stage's layers, and an input for each tensor of their state. Gives its outputs and that state."""
        stage, shapes, state = self.layers.plan.stages[index], self.layers.shapes, dict[str, StateNodes]()
        given = {**dict(zip(stage.inputs, inputs, strict=True)), **{name: constants[name] for name in stage.constants}}
        values = {name: builder.apply(_Layout(shapes[name], to_axes=True), [x], _LAYOUT) for name, x in given.items()}
        with self.layers.evaluation:
            for call in self.layers.calls[index]:
                layer, sources, stored = self.layers.stepped(call), [values[name] for name in call.sources], {}
                if position and layer.has_state:
                    stored = _add_state(builder, call, layer, sources, position, stage, room)
                    sources += [position, *stored.values()]
                values[call.name], *written = builder.apply_for_all(layer, sources, call.owner)
                state |= {name: StateNodes(x, y) for (name, x), y in zip(stored.items(), written, strict=False)}
                values |= zip((f"{call.name}:{key}" for key in layer.observed), written[len(stored) :], strict=True)
        as_rows = partial(_Layout, to_axes=False)
        outputs = [
            builder.apply(as_rows(shapes[name]), [values[name]], _LAYOUT) if name in shapes else values[name]
            for name in stage.outputs
        ]
        self._dtypes |= {name: y.dtype or torch.float32 for name, y in zip(stage.outputs, outputs, strict=True)}
        return outputs, state


def usual_frames(stage: Stage) -> int:
    """A number of frames for which the stage gives several."""
    window = stage.window
    return window.span + 3 * window.stride - min(window.before, 0) - min(*window.after, 0) if window else _USUAL_FRAMES


def finish_step(
    builder: ProgramBuilder,
    output: Node,
    further: Mapping[str, Node],
    state: Mapping[str, StateNodes],
    growing: Collection[str],
    constants: Sequence[str],
) -> tuple[Program | None, Program]:
    """The program for what follows from the `constants` alone, if anything does, and that of a step.

    The constants are the builder's first inputs. The output for the input NAME of the state is "next.NAME".
    """
    following = {f"next.{name}": nodes.after for name, nodes in state.items()}
    in_place = {f"next.{name}": name for name in state if name in growing}
    return hoisted(builder.finish(output, {**further, **following}, in_place), len(constants))


def _add_state(
    builder: ProgramBuilder,
    call: Call,
    layer: SteppedLayer,
    sources: Sequence[Node],
    position: Node,
    stage: Stage,
    room: Free,
) -> dict[str, Node]:
    """An input for each tensor that the layer keeps. A first step on zeros shows their shapes."""
    if not layer.kept:
        return {}
    device = device_of(layer)
    *inputs, start = (torch.zeros(builder.sizes_of(x), dtype=x.dtype, device=device) for x in (*sources, position))
    try:
        with torch.no_grad():
            _, written = layer.step(inputs, start, {}, {}, in_place=False)
    except Exception as error:
        raise call.owner.error(f"{call.owner.token} cannot be captured: its first step fails with {error}") from error
    layer.kept = [key for key in layer.kept if key in written]
    stored = {}
    for key in layer.kept:
        name, sizes = f"{call.name}:{key}", list[int | Formula | Free]([position.shape[0], *written[key].shape[1:]])
        if name in stage.growing:
            sizes[-2] = room
        stored[name] = builder.add_input(name, sizes, written[key].dtype)
    return stored


def _spec_of(x: Node) -> StateSpec:
    return StateSpec([size for size in x.shape[1:] if isinstance(size, int)], str(x.dtype).removeprefix("torch."))


class _Layout(torch.nn.Module):
    def __init__(self, shape: Shape, *, to_axes: bool) -> None:
        super().__init__()
        self.shape, self.to_axes = shape, to_axes

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (from_rows if self.to_axes else to_rows)(x, self.shape)
