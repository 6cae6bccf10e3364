"""Passes that trade accuracy for speed or size. They leave alone the features, whose range is far too wide."""

from collections.abc import Callable

import numpy as np
import onnx
import torch

from .graph import Graph, OnnxNode, is_large

# Without VNNI, the processor adds pairs of byte products in 16 bits. With weights up to 64 that cannot overflow, so
# one file gives the same results everywhere.
_LARGEST_WEIGHT = 64
_WEIGHTS = {"Gather": slice(1), "Gemm": slice(1, 2), "Conv": slice(1, 2)} | dict.fromkeys(
    ("RNN", "GRU", "LSTM"), slice(1, 3)
)


def quantise_products(graph: Graph) -> None:
    """Weights become int8 with a scale for each output. Activations become uint8 with one scale, found at run time."""
    nodes, producers = graph.nodes, graph.producers()
    graph.nodes = []
    for node in nodes:
        weights = graph.constants.get(node.inputs[1]) if node.op == "Gemm" and node.line else None
        if weights is None or weights.dtype != np.float32 or not is_large(weights):
            graph.nodes.append(node)
            continue
        graph.line = node.line
        matrix = torch.from_numpy(weights) if node.attributes["transB"] else torch.from_numpy(weights).T
        step = (matrix.abs().amax(1) / _LARGEST_WEIGHT).clamp_min(torch.finfo(torch.float32).tiny)
        integers = (matrix / step[:, None]).round_().to(torch.int8).T.contiguous()
        x, x_step, x_zero = _quantised(graph, node.inputs[0], producers)
        y = graph.add("MatMulInteger", x, graph.constant(integers.numpy()), x_zero)
        steps = graph.add("Mul", x_step, graph.constant((step * node.attributes.get("alpha", 1)).numpy()))
        y = graph.add("Mul", graph.add("Cast", y, to=onnx.TensorProto.FLOAT), steps)
        graph.nodes.append(
            OnnxNode("Add" if node.inputs[2:] else "Identity", [y, *node.inputs[2:]], node.outputs, line=node.line)
        )
    graph.prune()


def _quantised(graph: Graph, name: str, producers: dict[str, OnnxNode]) -> list[str]:
    """A convolution's input is quantised before it is copied into windows, which then move a quarter of the bytes."""
    reshape = producers.get(name)
    gather = producers.get(reshape.inputs[0]) if reshape and reshape.op == "Reshape" else None
    if not (reshape and gather and gather.op == "Gather" and gather.attributes["axis"] == 1):
        return graph.add_many("DynamicQuantizeLinear", 3, name)
    x, step, zero = graph.add_many("DynamicQuantizeLinear", 3, gather.inputs[0])
    for move in (gather, reshape):
        x = graph.add(move.op, x, *move.inputs[1:], **move.attributes)
    return [x, step, zero]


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
