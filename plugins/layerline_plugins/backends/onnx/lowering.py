"""A captured program to an ONNX graph."""

from collections.abc import Mapping
from typing import Any

import attrs
import torch

from layerline import Node, Program

from .builder import Builder, numpy_type
from .folding import fold_scales_and_shifts
from .graph import Graph, Port, Unsupported
from .operations.table import Entry
from .precision import LOWER_PRECISION
from .sizes import Dim, is_symbolic
from .values import Value


def lowered(program: Program, operations: Mapping[str, Entry], precision: str) -> Graph:
    graph = unrounded(program, operations, precision)
    if precision in LOWER_PRECISION:
        LOWER_PRECISION[precision](graph)
    return graph


def unrounded(program: Program, operations: Mapping[str, Entry], precision: str) -> Graph:
    """The graph in the form that `precision` needs, with all its weights still in float32."""
    # A further input or output goes by its path, unless the main ones have that name.
    inputs = {program.input_name: program.input}
    inputs |= {_port_name(name, program.input_name): x for name, x in program.inputs.items()}
    outputs = {program.output_name: program.output} | {
        _port_name(path, *inputs): y for path, y in program.outputs.items()
    }
    shapes = [size for port in (*inputs.values(), *outputs.values()) for size in port.shape]
    others = dict.fromkeys(size for size in shapes if is_symbolic(size) and size not in program.size_names)
    labels: dict[Dim, Dim] = {size: "frames" if len(others) == 1 else f"size_{n}" for n, size in enumerate(others)}
    labels |= program.size_names
    graph = Graph([_port(name, own, labels) for name, own in inputs.items()], outputs)
    g = Builder(graph)
    values: dict[Node, Any] = {own: g.wrap(name, own.shape, own.dtype or torch.float32) for name, own in inputs.items()}
    first_picked = _first_picked(program)
    for node in program.nodes:
        graph.line, g.products_only = node.line, precision == "int8" and node.line is not None
        try:
            values[node] = _value(g, node, first_picked.get(node, node), operations, values)
        except Unsupported as form:
            failed = node.args[0] if node.operation == "getitem" else node
            raise failed.unsupported("onnxruntime", str(form)) from None

    for name, y in outputs.items():
        graph.add_output(g.tensor(values[y]), _port(name, y, labels))
    for output, overwritten in program.in_place.items():
        graph.write_in_place(output, overwritten)
    graph.prune()
    fold_scales_and_shifts(graph)
    return graph


def _port_name(path: str, *taken: str) -> str:
    return f"@{path}" if path in ("output", *taken) else path


def _port(name: str, node: Node, labels: Mapping[Dim, Dim]) -> Port:
    assert node.dtype is not None
    return Port(name, numpy_type(node.dtype), tuple(labels.get(size, size) for size in node.shape))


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
