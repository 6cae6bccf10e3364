"""Captures a model as a program, one layer at a time."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import torch

from ..analysis.inputs.layouts import report_for_sizes
from ..analysis.report import Report
from ..analysis.steps import Step
from ..contract.names import MAIN, Kept
from ..contract.shape import Shape
from ..contract.sizes import B, S, Size, T
from ..contract.wiring import Part
from ..errors import InputError
from ..model.evaluation import Evaluation
from ..model.graph import Graph
from ..model.model import Model
from ..model.widening import widened
from .exporting import Exporter
from .formulas import Formula
from .program import Node, Owner, Program
from .program_builder import BATCH, Free, ProgramBuilder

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
        builder = ProgramBuilder(Exporter(keep))
        signal = builder.add_input(MAIN, [Free(BATCH, max(shape[0], _ROWS)), Free("time", shape[1])], torch.float32)
        with Evaluation(front) as module:
            x = builder.apply(module, [signal], Owner("the module in front of the network"))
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
    builder = _symbolic_builder(free, free.at(example_length(report), _ROWS)[::-1], input_dtype(model), keep)
    return _capture_network(model, builder, builder.inputs[MAIN], outputs=outputs)


def capture_at(
    model: Model, shapes: Sequence[int], dtype: torch.dtype, keep: Collection[str], outputs: bool = False
) -> Program:
    """A program that suits inputs of `shapes`, given in a row, and as many others as it can."""
    shape, further = shapes[:4], shapes[4:]
    if free := _free_input(model, shape[::-1]):
        sizes = [max(size, _ROWS) if 3 - dim == free.batch else size for dim, size in enumerate(shape)]
        builder = _symbolic_builder(free, sizes, dtype, keep)
        program = _capture_network(model, builder, builder.inputs[MAIN], further, outputs=outputs)
        if len(shapes) < 4 * (1 + len(program.inputs)) or program.suits(shapes):
            return program
    builder = ProgramBuilder(Exporter(keep))
    return _capture_network(model, builder, builder.add_input(MAIN, shape, dtype), further, outputs=outputs)


def _free_input(model: Model, sizes: Sequence[int]) -> Shape | None:
    """The input with symbols for the sizes that may vary. A network that needs a fixed length may take any batch."""
    if report := report_for_sizes(model.checker, sizes):
        return report.symbolic_walk.input
    declared = model.report.input
    return declared if declared.batch is not None and declared.fits(sizes) else None


def states_input(model: Model) -> bool:
    return model.report.input.known


def input_dtype(model: Model) -> torch.dtype:
    return torch.int64 if model.checker.takes_ids else torch.float32


def dtype_for(shape: Shape) -> torch.dtype:
    return torch.int64 if shape.values == "integers" else torch.float32


def example_length(report: Report) -> int:
    """A length that leaves every layer several frames, since the exporter takes a size of 1 to be fixed."""
    sizes = report.symbolic_walk.symbolic_sizes()
    length = max([_USUAL_LENGTH, *(size.always_reaching(4) for size in sizes if "T" in size.symbols)])
    longest = report.timing.longest
    return length if longest is None else min(length, max(longest - 1, report.timing.shortest or 1))


def _symbolic_builder(free: Shape, sizes: Sequence[int], dtype: torch.dtype, keep: Collection[str]) -> ProgramBuilder:
    names, builder = {free.time: "time", free.batch: BATCH}, ProgramBuilder(Exporter(keep))
    builder.add_input(MAIN, [Free(names[3 - dim], n) if 3 - dim in names else n for dim, n in enumerate(sizes)], dtype)
    return builder


def example_second(model: Model) -> int:
    """As `example_length`, for the S of the further inputs."""
    lengths = [size.always_reaching(4) for size in model.report.symbolic_walk.symbolic_sizes() if "S" in size.symbols]
    return min(max([_USUAL_LENGTH - 2, *lengths]), model.validator.spec.second_lengths[-1] - 1)


def _capture_network(
    model: Model, builder: ProgramBuilder, x: Node, further: Sequence[int] = (), *, outputs: bool
) -> Program:
    kept = Kept[Node]()
    for name, node in _further_inputs(model, builder, x, further):
        kept.put(name, node)
    with Evaluation(widened(model.layers)) as layers:
        scaling, owner = model.scaling, Owner("the model's scaling")
        x = builder.apply(scaling.input, [x], owner) if scaling else x
        y = _capture_block(layers, model.report.walk.steps, x, builder, kept)
        y = builder.apply(scaling.output, [y], owner) if scaling else y
    return builder.finish(y, {path: kept.values[path] for path in model.architecture.outputs if outputs})


def _further_inputs(model: Model, builder: ProgramBuilder, x: Node, given: Sequence[int]) -> Iterator[tuple[str, Node]]:
    """`given` has their shapes in a row, if there is an example."""
    walk = model.report.symbolic_walk
    symbols: dict[int | Size, int | Formula | Free] = {
        T: x.shape[3 - (walk.input.time or 0)],
        B: x.shape[3 - (walk.input.batch or 0)],
    }
    is_free = not given or any(isinstance(size, Formula) for size in x.shape)
    for index, (name, shape) in enumerate(walk.inputs.items()):
        declared = shape.sizes[::-1]
        if S in declared:
            second = given[4 * index + declared.index(S)] if given else example_second(model)
            symbols[S] = Free("second", second) if is_free else second
        sizes = [size if isinstance(size, int) else symbols[size] for size in declared]
        yield name, builder.add_input(name, sizes, dtype_for(shape))


def _capture_block(graph: Graph, steps: Mapping[str, Step], x: Node, builder: ProgramBuilder, kept: Kept[Node]) -> Node:
    def apply(part: Part, inputs: list[Node]) -> Node:
        step, module = steps[part.name], graph.get_submodule(part.name)
        if step.wiring and isinstance(module, Graph):
            return _capture_block(module, step.children, inputs[0], builder, kept)
        return builder.apply(module, inputs, Owner(step.token, step.place))

    return graph.wiring.run(x, apply, kept)
