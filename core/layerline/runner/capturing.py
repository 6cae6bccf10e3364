"""A model to a program."""

from collections.abc import Collection, Mapping, Sequence

import torch

from ..analysis.report import Report, free_walk, stated_walk
from ..analysis.steps import Step
from ..contract.shape import Shape
from ..contract.sizes import Size
from ..contract.wiring import Part
from ..errors import InputError
from ..model.graph import Graph
from ..model.model import Model, door_of, evaluating
from .normalising import cast
from .program import Node, Origin, Program
from .splicing import Splicer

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
        splicer = Splicer([max(shape[0], _ROWS), *shape[1:]], torch.float32, range(len(shape)), 0, keep)
        with evaluating(front):
            x = splicer.apply(front, splicer.input, Origin("the module in front of the network"))
        assert x.dtype is not None
        door_of(model).admit(tuple(splicer.sizes_of(x))[::-1], x.dtype)
        return _captured(model, splicer, x)
    if shape is None and not states_input(model):
        raise InputError("this model does not state its input; load it with input=..., such as ('T', 80, 1, 'B')")
    if shape is not None:
        door_of(model).admit(tuple(shape)[::-1], input_dtype(model))
    report = model.report if shape is None else _report_for(model, shape)
    if report is None or free_walk(report).errors:
        return capture_at(model, shape or model.report.input.at(1, 1)[::-1], input_dtype(model), keep)
    free = free_walk(report).input
    return _freely(model, free, free.at(_roomy_length(report), _ROWS)[::-1], input_dtype(model), keep)


def capture_at(model: Model, shape: Sequence[int], dtype: torch.dtype, keep: Collection[str]) -> Program:
    """A program that suits an input of `shape`, and as many others as it can."""
    if report := _report_for(model, shape):
        free = free_walk(report).input
        sizes = [max(size, _ROWS) if 3 - dim == free.batch else size for dim, size in enumerate(shape)]
        if (program := _freely(model, free, sizes, dtype, keep)).suits(shape):
            return program
    splicer = Splicer(shape, dtype, (), None, keep)
    return _captured(model, splicer, splicer.input)


def states_input(model: Model) -> bool:
    return model.report.input.known


def input_dtype(model: Model) -> torch.dtype:
    return torch.int64 if door_of(model).checker.takes_ids else torch.float32


def _report_for(model: Model, shape: Sequence[int]) -> Report | None:
    """None for a network that is written for fixed sizes."""
    try:
        return door_of(model).for_tensor(tuple(shape)[::-1])
    except InputError:
        return None


def _roomy_length(report: Report) -> int:
    """A length that leaves every layer several frames, since the exporter takes a size of 1 to be fixed."""
    sizes = {size for step in free_walk(report).leaves for size in step.shape if isinstance(size, Size)}
    length = max([_USUAL_LENGTH, *(size.first_reaching(4) for size in sizes if "T" in size.symbols)])
    longest = report.timing.longest
    return length if longest is None else min(length, max(longest - 1, report.timing.shortest or 1))


def _freely(model: Model, free: Shape, sizes: Sequence[int], dtype: torch.dtype, keep: Collection[str]) -> Program:
    dims = [3 - axis for axis in (free.time, free.batch) if axis is not None]
    splicer = Splicer(sizes, dtype, dims, None if free.batch is None else 3 - free.batch, keep)
    return _captured(model, splicer, splicer.input)


def _captured(model: Model, splicer: Splicer, x: Node) -> Program:
    with evaluating(model):
        return splicer.finish(_through(model.layers, stated_walk(model.report).steps, x, splicer, x.origin))


def _through(graph: Graph, steps: Mapping[str, Step], x: Node, splicer: Splicer, block: Origin) -> Node:
    def apply(part: Part, x: Node) -> Node:
        step, module = steps[part.name], graph.get_submodule(part.name)
        origin = Origin(step.token, step.place)
        if step.wiring and isinstance(module, Graph):
            return _through(module, step.children, x, splicer, origin)
        return splicer.apply(module, x, origin)

    def add(_: object, a: Node, b: Node) -> Node:
        assert a.dtype is not None and b.dtype is not None
        dtype = torch.promote_types(a.dtype, b.dtype)
        a, b = (cast(own, dtype, block, splicer.add) for own in (a, b))
        return splicer.add(Node("aten.add.Tensor", (a, b), {"alpha": 1}, a.shape, dtype, block))

    def scale(x: Node, factor: float) -> Node:
        return splicer.add(Node("aten.mul.Tensor", (x, factor), {}, x.shape, x.dtype, block))

    return graph.wiring.run(x, apply, add, scale)
