"""A captured program to an ONNX graph."""

from collections.abc import Mapping
from typing import Any

import attrs

from layerline import Node, Program

from .builder import Builder, numpy_type
from .folding import fold_scales_and_shifts
from .graph import Graph, Port, Unsupported
from .operations.table import Entry
from .precision import LOWER_PRECISION
from .sizes import Dim, is_symbolic
from .values import Value

NAME = "onnxruntime"


def lowered(program: Program, operations: Mapping[str, Entry], precision: str, input_name: str = "input") -> Graph:
    x, y = program.input, program.output
    assert x.dtype is not None and y.dtype is not None
    free = [(dim, size) for dim, size in enumerate(x.shape) if is_symbolic(size)]
    labels: dict[Dim, Dim] = {size: "batch" if dim == program.batch else "time" for dim, size in free}
    graph = Graph(Port(input_name, numpy_type(x.dtype), tuple(labels.get(size, size) for size in x.shape)))
    g = Builder(graph)
    values: dict[Node, Any] = {x: g.wrap(input_name, x.shape, x.dtype)}
    first_picked = _first_picked(program)
    for node in program.nodes:
        graph.line, g.products_only = node.line, precision == "int8" and node.line is not None
        try:
            values[node] = _value(g, node, first_picked.get(node, node), operations, values)
        except Unsupported as form:
            failed = node.args[0] if node.operation == "getitem" else node
            raise failed.unsupported(NAME, str(form)) from None

    others = dict.fromkeys(size for size in y.shape if is_symbolic(size) and size not in labels)
    labels |= {size: "frames" if len(others) == 1 else f"size_{number}" for number, size in enumerate(others)}
    sizes = tuple(labels.get(size, size) for size in y.shape)
    graph.finish(g.tensor(values[y]), Port("output", numpy_type(y.dtype), sizes))
    fold_scales_and_shifts(graph)
    if precision in LOWER_PRECISION:
        LOWER_PRECISION[precision](graph)
    return graph


def _first_picked(program: Program) -> dict[Node, Node]:
    """For an operation with several results, the node that picks the first of those in use."""
    picks = sorted((node for node in program.nodes if node.operation == "getitem"), key=lambda node: -node.args[1])
    return {node.args[0]: node for node in picks}


def _value(g: Builder, node: Node, result: Node, operations: Mapping[str, Entry], values: Mapping[Node, Any]) -> Any:
    def resolved(x: Any) -> Any:
        return (
            [resolved(item) for item in x] if isinstance(x, list | tuple) else values[x] if isinstance(x, Node) else x
        )

    args = resolved(node.args)
    if node.operation == "getitem":
        y = args[0][args[1]]
        if y is None:
            raise Unsupported(f"with its result {args[1]}")
    else:
        assert result.dtype is not None
        numpy_type(result.dtype)
        g.shape, g.dtype = result.shape, result.dtype
        if result is not node and result.args[1] and isinstance(args[0], Value):
            g.dtype = args[0].dtype
        y = operations[node.operation](g, *args, **{key: resolved(x) for key, x in node.kwargs.items()})
    if node.dtype is None:
        return y
    # Working out each size as it appears keeps the recursion shallow in a long network.
    g.sizes.vector(node.shape)
    y = g.value(y, node.dtype)
    return attrs.evolve(y, shape=node.shape) if y.rank == len(node.shape) else g.reshaped(y, node.shape)
