"""Captures a model as a program, one layer at a time."""

from collections.abc import Collection, Mapping, Sequence

import torch

from ..analysis.layouts import report_for_sizes
from ..analysis.report import Report
from ..analysis.steps import Step
from ..contract.shape import Shape
from ..contract.wiring import Part
from ..errors import InputError
from ..model.evaluation import Evaluation, tracing
from ..model.graph import Graph
from ..model.model import Model
from .program import Node, Owner, Program
from .program_builder import ProgramBuilder

_USUAL_LENGTH = 23  # short, since a layer that loops over time is unrolled
_ROWS = 2


def capture(
    model: Model,
    shape: Sequence[int] | None = None,
    *,
    keep: Collection[str] = (),
    front: torch.nn.Module | None = None,
) -> Program:
    """The model in evaluation mode as a program of core ATen operations and those in `keep`, with time and batch free.

    `shape` is that of some input, in PyTorch's order. A model that does not state its input needs one.
    `front` is a module that makes the model's input. `shape` is then that of its own, `(batch, length)`, both free.
    """
    if front is not None:
        assert shape is not None
        builder = ProgramBuilder([max(shape[0], _ROWS), *shape[1:]], torch.float32, range(len(shape)), 0, keep)
        with tracing(), Evaluation(front) as module:
            x = builder.apply(module, [builder.input], Owner("the module in front of the network"))
        assert x.dtype is not None
        model.validator.validate(tuple(builder.sizes_of(x))[::-1], x.dtype)
        return _capture_network(model, builder, x)
    if shape is None and not states_input(model):
        raise InputError("this model does not state its input; load it with input=..., such as ('T', 80, 1, 'B')")
    if shape is not None:
        model.validator.validate(tuple(shape)[::-1], input_dtype(model))
    report = model.report if shape is None else report_for_sizes(model.checker, shape[::-1])
    if report is None or report.symbolic_walk.errors:
        return capture_at(model, shape or model.report.input.at(1, 1)[::-1], input_dtype(model), keep)
    free = report.symbolic_walk.input
    return _capture_symbolic(model, free, free.at(_example_length(report), _ROWS)[::-1], input_dtype(model), keep)


def capture_at(model: Model, shape: Sequence[int], dtype: torch.dtype, keep: Collection[str]) -> Program:
    """A program that suits an input of `shape`, and as many others as it can."""
    if report := report_for_sizes(model.checker, shape[::-1]):
        free = report.symbolic_walk.input
        sizes = [max(size, _ROWS) if 3 - dim == free.batch else size for dim, size in enumerate(shape)]
        if (program := _capture_symbolic(model, free, sizes, dtype, keep)).suits(shape):
            return program
    builder = ProgramBuilder(shape, dtype, (), None, keep)
    return _capture_network(model, builder, builder.input)


def states_input(model: Model) -> bool:
    return model.report.input.known


def input_dtype(model: Model) -> torch.dtype:
    return torch.int64 if model.checker.takes_ids else torch.float32


def _example_length(report: Report) -> int:
    """A length that leaves every layer several frames, since the exporter takes a size of 1 to be fixed."""
    sizes = report.symbolic_walk.symbolic_sizes()
    length = max([_USUAL_LENGTH, *(size.always_reaching(4) for size in sizes if "T" in size.symbols)])
    longest = report.timing.longest
    return length if longest is None else min(length, max(longest - 1, report.timing.shortest or 1))


def _capture_symbolic(
    model: Model, free: Shape, sizes: Sequence[int], dtype: torch.dtype, keep: Collection[str]
) -> Program:
    dims = [3 - axis for axis in (free.time, free.batch) if axis is not None]
    builder = ProgramBuilder(sizes, dtype, dims, None if free.batch is None else 3 - free.batch, keep)
    return _capture_network(model, builder, builder.input)


def _capture_network(model: Model, builder: ProgramBuilder, x: Node) -> Program:
    with tracing(), Evaluation(model.layers) as layers:
        return builder.finish(_capture_block(layers, model.report.walk.steps, x, builder))


def _capture_block(graph: Graph, steps: Mapping[str, Step], x: Node, builder: ProgramBuilder) -> Node:
    def apply(part: Part, inputs: list[Node]) -> Node:
        step, module = steps[part.name], graph.get_submodule(part.name)
        if step.wiring and isinstance(module, Graph):
            return _capture_block(module, step.children, inputs[0], builder)
        return builder.apply(module, inputs, Owner(step.token, step.place))

    return graph.wiring.run(x, apply)
