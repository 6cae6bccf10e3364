"""Folds constant gains and biases into the weights before them: batch norm, scalar gains, scaled queries."""

import numpy as np

from .graph import Array, Graph, OnnxNode

_AFFINE = ("Gemm", "LayerNormalization", "Conv")


def fold_scales_and_shifts(graph: Graph) -> None:
    producers, uses, kept = graph.producers(), graph.uses(), []
    for node in graph.nodes:
        if node.op in ("Mul", "Add", "Div"):
            source, amount = (
                node.inputs[::-1] if node.op != "Div" and node.inputs[0] in graph.constants else node.inputs
            )
            before = producers.get(source)
            if before and uses[source] == 1 and amount in graph.constants:
                last = producers.get(before.inputs[-1])
                divisor = last if last and uses[last.outputs[0]] == 1 else None
                if _fold(graph, before, divisor, node.op, graph.constants[amount]):
                    before.outputs[0] = node.outputs[0]
                    producers[node.outputs[0]] = before
                    continue
        kept.append(node)
    graph.nodes = kept
    graph.prune()


def _fold(graph: Graph, node: OnnxNode, divisor: OnnxNode | None, op: str, amount: Array) -> bool:
    if amount.dtype != np.float32 or not np.isfinite(amount).all() or (op == "Div" and not amount.all()):
        return False
    amount = 1 / amount if op == "Div" else amount
    if node.op == "Mul" and op != "Add" and amount.ndim == 0 and divisor and divisor.op == "Reciprocal":
        divisor.op, divisor.inputs = "Div", [graph.constant(np.asarray(amount)), *divisor.inputs]
        return True
    if node.op not in _AFFINE or not all(name in graph.constants for name in node.inputs[1:]):
        return False
    weights = graph.constants[node.inputs[1]]
    by_rows = node.op != "Gemm" or node.attributes["transB"]
    outputs = weights.shape[0 if by_rows else 1]
    if amount.shape not in ((), (outputs,) + (1,) * (weights.ndim - 2)):
        return False

    each = np.broadcast_to(amount.reshape(-1), outputs)
    bias = graph.constants[node.inputs[2]] if len(node.inputs) > 2 else None
    if op == "Add":
        node.inputs[2:] = [graph.constant(each.copy() if bias is None else bias + each)]
        return True
    if node.op == "Gemm" and amount.ndim == 0:
        node.attributes["alpha"] = node.attributes.get("alpha", 1.0) * float(amount)
    else:
        node.inputs[1] = graph.constant(weights * (each.reshape(-1, *[1] * (weights.ndim - 1)) if by_rows else each))
    if bias is not None:
        node.inputs[2] = graph.constant(bias * each)
    return True
