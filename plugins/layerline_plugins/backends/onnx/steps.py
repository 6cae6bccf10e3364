"""A model's step as ONNX files, which have been compared with PyTorch on whole utterances."""

import itertools
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import torch

import layerline
from layerline import Error, Model, Report

from ..onnxruntime_backend import OnnxRuntimeBackend
from ..session import Session
from .comparing import Trial, largest_difference, second_length, trials_of_shapes
from .exporting import ExportResult, checked_error, staged_graph
from .graph import Array, Graph
from .lowering import lowered
from .session import GraphSession

_CHUNKS = (1, 7, 2, 16)


@contextmanager
def exported_step(
    model: Model, path: str, metadata: dict[str, str], *, precision: str, most_error: float | None, overwrite: bool
) -> Iterator[ExportResult]:
    """Write and check the step and any start of it. They get their names only if the block ends well."""
    try:
        chunk, graphs = None, _checked_graphs(model, precision, None)
    except Error as error:
        # A layer that loops over its frames in Python is captured for one number of them.
        try:
            chunk = math.ceil(model.report.stride or 1)
            graphs = _checked_graphs(model, precision, chunk)
        except Error:
            raise error.at(path) from None
    start_path = f"{path[:-5] if path.lower().endswith('.onnx') else path}.start.onnx"
    step, start = graphs
    with ExitStack() as stack:
        about = metadata | ({"start_file": Path(start_path).name} if start else {})
        session, files = stack.enter_context(staged_graph(step, path, about, overwrite))
        starting, more = stack.enter_context(staged_graph(start, start_path, {}, overwrite)) if start else (None, {})
        tried = _trials(model, chunk)
        difference = checked_error(_InSteps(model.report, session, starting), tried, path, precision, most_error)
        yield ExportResult(files | more, (*step.inputs, *step.outputs), len(tried), difference, 0)


def _checked_graphs(model: Model, precision: str, chunk: int | None) -> tuple[Graph, Graph | None]:
    """The graphs of the step and of its start, if in float32 those give PyTorch's results."""
    operations = OnnxRuntimeBackend.with_plugins(model.architecture.plugins).operations
    start, step = layerline.capture_step(model, keep=operations, frames=chunk)

    def graphs(at: str) -> tuple[Graph, Graph | None]:
        return lowered(step, operations, at), lowered(start, operations, at) if start else None

    exact = graphs("fp32")
    run = _InSteps(model.report, GraphSession(exact[0]), GraphSession(exact[1]) if exact[1] else None)
    try:
        largest_difference(run, _trials(model, chunk))
    except Error as error:
        advice = "a layer's forward must not branch on a length, or loop over a number of frames that varies"
        raise Error(f"nothing was written, since the exported step is wrong: {error}", help=advice) from None
    return exact if precision == "fp32" else graphs(precision)


def _trials(model: Model, chunk: int | None) -> list[Trial]:
    """Utterances as rows of frames, whose lengths are whole numbers of any fixed `chunk`."""
    report, walk = model.report, model.report.symbolic_walk
    ports = [walk.input, *walk.inputs.values()]

    def shapes(frames: int, rows: int) -> list[tuple[int, ...]]:
        frames, rows, second = (
            frames + -frames % (chunk or 1),
            rows if walk.separable else 1,
            second_length(report, frames),
        )
        return [
            (rows, frames, port.frame_size)
            if port.follows_input
            else (1, 1 if port.time is None else second, port.frame_size)
            for port in ports
        ]

    def reference(x: torch.Tensor, *further: torch.Tensor) -> list[torch.Tensor]:
        inputs = {name: value.expand(len(x), -1, -1) for name, value in zip(walk.inputs, further, strict=True)}
        with layerline.Evaluation(model) as twin:
            return [rows for rows, _ in twin.taps(x, inputs=inputs).values()]

    dtypes = [torch.int64 if port.values == "integers" else torch.float32 for port in ports]
    return trials_of_shapes(model, shapes, dtypes, reference, lambda _: True, torch.clone)


class _InSteps:
    """From whole inputs to whole outputs, through an exported step, as the manual tells other programs to."""

    def __init__(self, report: Report, step: Session, start: Session | None) -> None:
        self._step, self._start = step, start
        self._is_moving = [True, *(shape.follows_input for shape in report.symbolic_walk.inputs.values())]
        self._growth = max(size.slope for size in report.symbolic_walk.symbolic_sizes() if "T" in size.symbols)
        self._margin = report.receptive_field or 1

    def __call__(self, *inputs: Array) -> list[Array]:
        ports, rows, length = self._step.session.get_inputs(), *inputs[0].shape[:2]
        constants = [x for x, moves in zip(inputs, self._is_moving, strict=True) if not moves]
        moving = [x for x, moves in zip(inputs, self._is_moving, strict=True) if moves]
        derived = self._start.outputs(*constants) if self._start else []
        names = [port.name for port in self._step.session.get_outputs()]
        sizes = {"batch": rows, "room": math.ceil((length + 4 * self._margin) * max(1, self._growth)) + 1}
        state = {
            port.name: np.zeros([sizes.get(n, 0) if isinstance(n, str) else n for n in port.shape], _dtype(port.type))
            for port in ports
            if f"next.{port.name}" in names
        }
        fixed, has_last = ports[len(constants)].shape[1], any(port.name == "last" for port in ports)
        chunks, position, results = itertools.cycle([fixed] if isinstance(fixed, int) else _CHUNKS), 0, []
        while position < length:
            end = position + next(chunks)
            numbers = [np.array(n, np.int64) for n in (position, end >= length)][: 1 + has_last]
            given = *constants, *(x[:, position:end] for x in moving), *numbers, *state.values(), *derived
            outputs = dict(zip(names, self._step.outputs(*given), strict=True))
            state, position = {name: outputs.pop(f"next.{name}") for name in state}, end
            results.append(outputs.values())
        return [np.concatenate(parts, 1) for parts in zip(*results, strict=True)]


def _dtype(onnx_type: str) -> str:
    name = onnx_type.removeprefix("tensor(").removesuffix(")")
    return {"float": "float32", "double": "float64"}.get(name, name)
