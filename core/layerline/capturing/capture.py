"""Captures a model as a program, one layer at a time."""

from collections.abc import Collection, Mapping, Sequence

import torch

from ..analysis.inputs.layouts import report_for_sizes
from ..analysis.report import Report
from ..analysis.steps import Step
from ..contract.names import Kept
from ..contract.shape import Shape
from ..contract.sizes import B, S, Size, T
from ..contract.wiring import Part
from ..errors import InputError
from ..model.evaluation import Evaluation
from ..model.graph import Graph
from ..model.model import Model
from .formulas import Formula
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
    outputs: bool = False,
) -> Program:
    """The model in evaluation mode as a program of core ATen operations and those in `keep`, with time and batch free.

    `shape` is that of some input, in PyTorch's order. A model that does not state its input needs one.
    `front` is a module that makes the model's input. `shape` is then that of its own, `(batch, length)`, both free.
    With `outputs`, the program also gives the model's further outputs.
    """
    if front is not None:
        assert shape is not None
        builder = ProgramBuilder([max(shape[0], _ROWS), *shape[1:]], torch.float32, range(len(shape)), 0, keep)
        with Evaluation(front) as module:
            x = builder.apply(module, [builder.input], Owner("the module in front of the network"))
        assert x.dtype is not None
        model.validator.validate(tuple(builder.sizes_of(x))[::-1], x.dtype)
        return _capture_network(model, builder, x, outputs=outputs)
    if shape is None and not states_input(model):
        raise InputError("this model does not state its input; load it with input=..., such as ('T', 80, 1, 'B')")
    if shape is not None:
        model.validator.validate(tuple(shape)[::-1], input_dtype(model))
    report = model.report if shape is None else report_for_sizes(model.checker, shape[::-1])
    if report is None or report.symbolic_walk.errors:
        return capture_at(model, shape or model.report.input.at(1, 1)[::-1], input_dtype(model), keep, outputs)
    free = report.symbolic_walk.input
    builder = _symbolic_builder(free, free.at(_example_length(report), _ROWS)[::-1], input_dtype(model), keep)
    return _capture_network(model, builder, builder.input, outputs=outputs)


def capture_at(
    model: Model, shapes: Sequence[int], dtype: torch.dtype, keep: Collection[str], outputs: bool = False
) -> Program:
    """A program that suits inputs of `shapes`, given in a row, and as many others as it can."""
    shape, further = shapes[:4], shapes[4:]
    if report := report_for_sizes(model.checker, shape[::-1]):
        free = report.symbolic_walk.input
        sizes = [max(size, _ROWS) if 3 - dim == free.batch else size for dim, size in enumerate(shape)]
        builder = _symbolic_builder(free, sizes, dtype, keep)
        program = _capture_network(model, builder, builder.input, further, outputs=outputs)
        if len(shapes) < 4 * (1 + len(program.inputs)) or program.suits(shapes):
            return program
    builder = ProgramBuilder(shape, dtype, (), None, keep)
    return _capture_network(model, builder, builder.input, further, outputs=outputs)


def states_input(model: Model) -> bool:
    return model.report.input.known


def input_dtype(model: Model) -> torch.dtype:
    return torch.int64 if model.checker.takes_ids else torch.float32


def dtype_for(shape: Shape) -> torch.dtype:
    return torch.int64 if shape.values == "integers" else torch.float32


def _example_length(report: Report) -> int:
    """A length that leaves every layer several frames, since the exporter takes a size of 1 to be fixed."""
    sizes = report.symbolic_walk.symbolic_sizes()
    length = max([_USUAL_LENGTH, *(size.always_reaching(4) for size in sizes if "T" in size.symbols)])
    longest = report.timing.longest
    return length if longest is None else min(length, max(longest - 1, report.timing.shortest or 1))


def _symbolic_builder(free: Shape, sizes: Sequence[int], dtype: torch.dtype, keep: Collection[str]) -> ProgramBuilder:
    dims = [3 - axis for axis in (free.time, free.batch) if axis is not None]
    return ProgramBuilder(sizes, dtype, dims, None if free.batch is None else 3 - free.batch, keep)


def _capture_network(
    model: Model, builder: ProgramBuilder, x: Node, further: Sequence[int] = (), *, outputs: bool
) -> Program:
    kept = Kept[Node]()
    _add_further_inputs(model, builder, x, further)
    for name, node in builder.inputs.items():
        kept.put(name, node)
    with Evaluation(model.layers) as layers:
        scaling, owner = model.scaling, Owner("the model's scaling")
        x = builder.apply(scaling.input, [x], owner) if scaling else x
        y = _capture_block(layers, model.report.walk.steps, x, builder, kept)
        y = builder.apply(scaling.output, [y], owner) if scaling else y
    return builder.finish(y, {path: kept.values[path] for path in model.architecture.outputs if outputs})


def _add_further_inputs(model: Model, builder: ProgramBuilder, x: Node, given: Sequence[int]) -> None:
    """`given` has their shapes in a row, if there is an example."""
    walk, example = model.report.symbolic_walk, builder.sizes_of(x)
    dims = {T: 3 - (walk.input.time or 0), B: 3 - (walk.input.batch or 0)}
    formulas: dict[int | Size, int | Formula | None] = {symbol: x.shape[dim] for symbol, dim in dims.items()}
    formulas |= {S: None} if not given or any(isinstance(size, Formula) for size in x.shape) else {}
    lengths = [size.always_reaching(4) for size in walk.symbolic_sizes() if "S" in size.symbols]
    second = min(max([_USUAL_LENGTH - 2, *lengths]), model.validator.spec.second_lengths[-1] - 1)
    for index, (name, shape) in enumerate(walk.inputs.items()):
        declared = shape.sizes[::-1]
        second = given[4 * index + declared.index(S)] if given and S in declared else second
        sizes = shape.at(example[dims[T]], example[dims[B]], second)[::-1]
        shared = {dim: formulas[size] for dim, size in enumerate(declared) if size in formulas}
        node = builder.add_input(name, sizes, dtype_for(shape), shared)
        formulas |= {S: node.shape[declared.index(S)]} if S in declared else {}


def _capture_block(graph: Graph, steps: Mapping[str, Step], x: Node, builder: ProgramBuilder, kept: Kept[Node]) -> Node:
    def apply(part: Part, inputs: list[Node]) -> Node:
        step, module = steps[part.name], graph.get_submodule(part.name)
        if step.wiring and isinstance(module, Graph):
            return _capture_block(module, step.children, inputs[0], builder, kept)
        return builder.apply(module, inputs, Owner(step.token, step.place))

    return graph.wiring.run(x, apply, kept)
