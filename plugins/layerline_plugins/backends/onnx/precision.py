"""Passes that trade accuracy for speed or size. They leave alone the features, whose range is far too wide."""

from collections.abc import Callable, Container

import attrs
import numpy as np
import onnx
import torch

from .graph import Graph, OnnxNode, is_large

# Without VNNI, the processor adds pairs of byte products in 16 bits. With weights up to 64 that cannot overflow, so
# one file gives the same results everywhere.
_LARGEST_WEIGHT = 64
_BLOCK = 32
_TINY = 1e-30
_ZERO = np.array(128, np.uint8)
_WEIGHTS = {"Gather": slice(1), "Gemm": slice(1, 2), "Conv": slice(1, 2)} | dict.fromkeys(
    ("RNN", "GRU", "LSTM"), slice(1, 3)
)


def products_of(graph: Graph) -> list[OnnxNode]:
    """The network's products with weights that are large enough to gain from int8."""
    pairs = ((node, graph.constants.get(node.inputs[1])) for node in graph.nodes if node.op == "Gemm" and node.line)
    return [
        node for node, weights in pairs if weights is not None and weights.dtype == np.float32 and is_large(weights)
    ]


def quantise_products(graph: Graph, in_float: Container[str] = ()) -> None:
    """Run the products on integers. Those whose results are named `in_float` only store their weights as int8."""
    nodes, producers, products = graph.nodes, graph.producers(), set(products_of(graph))
    graph.nodes, widened = [], dict[tuple[str, int], str]()
    for node in nodes:
        if node not in products:
            graph.nodes.append(node)
        elif node.outputs[0] in in_float:
            graph.line, key = node.line, (node.inputs[1], node.attributes["transB"])
            widened[key] = widened.get(key) or _stored_as_int8(graph, _matrix_of(graph, node))
            inputs = [node.inputs[0], widened[key], *node.inputs[2:]]
            graph.nodes.append(attrs.evolve(node, inputs=inputs, attributes=node.attributes | {"transB": 1}))
        else:
            add_integer_product(graph, node, producers, node.outputs[0])
    graph.prune()


def _matrix_of(graph: Graph, node: OnnxNode) -> torch.Tensor:
    """A product's weights, with a row for each output."""
    weights = torch.from_numpy(graph.constants[node.inputs[1]])
    return weights if node.attributes["transB"] else weights.T


def _stored_as_int8(graph: Graph, matrix: torch.Tensor) -> str:
    """Each block of a row has its own scale. ONNX Runtime widens the weights once, when it loads them."""
    blocks = matrix.reshape(-1, _BLOCK if matrix.shape[1] % _BLOCK == 0 else matrix.shape[1])
    steps = (blocks.abs().amax(1, keepdim=True) / 127).clamp_min(_TINY)
    integers = graph.constant((blocks / steps).round_().to(torch.int8).numpy())
    widened = graph.add("Mul", graph.add("Cast", integers, to=onnx.TensorProto.FLOAT), graph.constant(steps.numpy()))
    return graph.add("Reshape", widened, graph.integers(*matrix.shape))


def add_integer_product(graph: Graph, node: OnnxNode, producers: dict[str, OnnxNode], output: str) -> None:
    """Weights become int8 with a scale for each output. Activations become uint8 with a scale for each row."""
    graph.line, matrix = node.line, _matrix_of(graph, node)
    step = (matrix.abs().amax(1) / _LARGEST_WEIGHT).clamp_min(_TINY)
    integers = (matrix / step[:, None]).round_().to(torch.int8).T.contiguous()
    row_steps = graph.add("Mul", _peaks(graph, node.inputs[0], producers), _number(graph, 1 / 127))
    listed, zero = graph.add("Reshape", row_steps, graph.integers(-1)), graph.constant(_ZERO)
    zeros = graph.add("Expand", zero, graph.add("Shape", listed))
    x = graph.add("QuantizeLinear", node.inputs[0], listed, zeros, axis=0)
    y = graph.add("MatMulInteger", x, graph.constant(integers.numpy()), zero)
    # ONNX Runtime scales the sums as it makes them, but only by a product that it cannot fold into a constant.
    steps = graph.add("Mul", _one_at_run_time(graph), graph.constant(step.numpy() * node.attributes.get("alpha", 1)))
    y = graph.add("Mul", graph.add("Mul", graph.add("Cast", y, to=onnx.TensorProto.FLOAT), steps), row_steps)
    graph.nodes.append(
        OnnxNode("Add" if node.inputs[2:] else "Identity", [y, *node.inputs[2:]], [output], line=node.line)
    )


def _peaks(graph: Graph, name: str, producers: dict[str, OnnxNode]) -> str:
    """A column with the largest magnitude in each row. For a convolution's windows, each frame is searched once."""
    reshape = producers.get(name)
    gather = producers.get(reshape.inputs[0]) if reshape and reshape.op == "Reshape" else None
    windows = gather if gather and gather.outputs[0] in graph.windows else None
    source, last = windows.inputs[0] if windows else name, graph.integers(-1)
    lowest = graph.add("Neg", graph.add("ReduceMin", source, last))
    peaks = graph.add("Max", graph.add("ReduceMax", source, last), lowest, _number(graph, _TINY))
    if not windows:
        return peaks
    peaks = graph.add("ReduceMax", graph.add("Gather", peaks, windows.inputs[1], axis=1), graph.integers(2, 3))
    return graph.add("Reshape", peaks, graph.integers(-1, 1))


def _one_at_run_time(graph: Graph) -> str:
    size = graph.add("Cast", graph.add("Size", graph.inputs[0].name), to=onnx.TensorProto.FLOAT)
    return graph.add("Clip", size, _number(graph, 1), _number(graph, 1))


def _number(graph: Graph, value: float) -> str:
    return graph.constant(np.array(value, np.float32))


def halve_weights(graph: Graph) -> None:
    """Weights are stored as bfloat16. ONNX Runtime widens them when it loads them, and computes in float32."""
    bfloat16 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)
    weights = {name for node in graph.nodes if node.line for name in node.inputs[_WEIGHTS.get(node.op, slice(0))]}
    casts = []
    for name, array in list(graph.constants.items()):
        if name in weights and array.dtype == np.float32:
            halved = torch.from_numpy(array).bfloat16().view(torch.int16).numpy().view(bfloat16)
            casts.append(OnnxNode("Cast", [graph.constant(halved)], [name], {"to": onnx.TensorProto.FLOAT}))
    graph.nodes[:0] = casts
    for cast in casts:
        del graph.constants[cast.outputs[0]]


LOWER_PRECISION: dict[str, Callable[[Graph], None]] = {"bf16": halve_weights, "int8": quantise_products}
