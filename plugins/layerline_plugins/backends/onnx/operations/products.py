"""Linear maps, matrix products and attention."""

import math

import torch

from ..builder import Builder, Operand
from ..sizes import product
from ..values import Value
from .pointwise import add, scaled
from .shapes import counting
from .table import operation


@operation("linear")
def linear(g: Builder, x: Operand, weight: Operand, bias: Operand = None) -> Value:
    x, weight = g.value(x), g.value(weight)
    if weight.rank == 2 and weight.name in g.graph.constants:
        return mapped(g, x, weight, bias)
    y = matmul(g, x, weight.permuted(range(weight.rank)[::-1]))
    return y if bias is None else g.pointwise("Add", y, bias)


def mapped(g: Builder, x: Value, weight: Value, bias: Operand = None) -> Value:
    """A product with constant weights `(out, in)`, which ONNX Runtime packs once. Rows may lie in any order."""
    rows = [dim for dim in x.order if dim != x.rank - 1]
    count, order, outputs = product(x.sizes(rows)), (*rows, x.rank - 1), weight.shape[0]
    matrix = g.arranged(x, order, (count, x.shape[-1]))
    name = g.add("Gemm", matrix, g.arranged(weight), transB=int(weight.order == (0, 1)))
    y = Value(name, (count, outputs), (*x.shape[:-1], outputs), order, x.dtype)
    return y if bias is None else g.pointwise("Add", y, bias)


@operation("matmul", "mm", "bmm", "mv", "dot")
def matmul(g: Builder, a: Operand, b: Operand) -> Value:
    a, b = g.value(a), g.value(b)
    if b.rank == 2 and b.name in g.graph.constants and b.dtype.is_floating_point:
        return mapped(g, a, b.permuted((1, 0)))
    if min(a.rank, b.rank) == 1:
        # ONNX Runtime miscomputes a product with a vector once it has fused a transposition into it.
        a = a if a.rank > 1 else g.reshaped(a, (1, *a.shape))
        return g.reshaped(matmul(g, a, b if b.rank > 1 else g.reshaped(b, (*b.shape, 1))), g.shape)
    name = g.add("MatMul", g.tensor(a), _right_factor(g, b))
    rank = max(a.rank, b.rank)
    stacks = zip(*((1,) * (rank - x.rank) + x.shape[:-2] for x in (a, b)), strict=True)
    return g.wrap(name, (*(m if n == 1 else n for m, n in stacks), a.shape[-2], b.shape[-1]), a.dtype)


def _right_factor(g: Builder, x: Value) -> str:
    """ONNX Runtime fuses a plain swap of the last two dimensions into the product, so keys are not copied."""
    swapped = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    if x.nesting == x.nested(swapped) != x.nested(range(x.rank)) and x.name not in g.graph.constants:
        return g.add("Transpose", g.arranged(x, swapped), perm=swapped)
    return g.tensor(x)


@operation("addmm", "baddbmm")
def add_product(g: Builder, bias: Operand, a: Operand, b: Operand, beta: float = 1, alpha: float = 1) -> Operand:
    y = scaled(g, matmul(g, a, b), alpha)
    return add(g, y, bias, beta) if beta else y


@operation("scaled_dot_product_attention")
def attention(
    g: Builder,
    query: Operand,
    key: Operand,
    value: Operand,
    attn_mask: Operand = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Value:
    query, key, value = map(g.value, (query, key, value))
    if enable_gqa:
        key, value = (_repeat_heads(g, x, query.shape[-3]) for x in (key, value))
    if scale is None:
        scale = g.pointwise("Reciprocal", g.pointwise("Sqrt", query.shape[-1]))  # type: ignore[assignment]
    scores = matmul(g, scaled(g, query, scale), key.permuted([*range(key.rank - 2), -1, -2]))
    if is_causal:
        queries, keys = scores.shape[-2:]
        i, j = (g.wrap(counting(g, count), (count,), torch.int64) for count in (queries, keys))
        attn_mask = g.pointwise("LessOrEqual", j, g.reshaped(i, (queries, 1)), within=torch.int64, gives=torch.bool)
    if attn_mask is not None:
        bias = g.pointwise("Where", attn_mask, 0, -math.inf) if attn_mask.dtype == torch.bool else g.value(attn_mask)
        scores = g.pointwise("Add", scores, bias)
    y = matmul(g, g.wrap(g.add("Softmax", g.tensor(scores)), scores.shape, scores.dtype), value)
    if attn_mask is None or is_causal or _comes_from_matmul(g, bias):
        return y
    # A query that may see nothing gives zeros in PyTorch, and NaN through Softmax.
    blind = g.pointwise("Equal", g.reduced("ReduceMax", bias, [bias.rank - 1]), -math.inf, gives=torch.bool)
    return g.pointwise("Where", blind, 0, y)


def _comes_from_matmul(g: Builder, x: Value) -> bool:
    """Whether `x` is a slice of a matrix product, as relative positions are. As a mask, it hides no key."""
    name = x.name
    for node in reversed(g.graph.nodes):
        if name in node.outputs:
            if node.op not in ("Slice", "Reshape"):
                return node.op == "MatMul"
            name = node.inputs[0]
    return False


def _repeat_heads(g: Builder, x: Value, heads: int) -> Value:
    shared = torch.arange(heads) // (heads // x.shape[-3])
    name = g.add("Gather", g.tensor(x), g.tensor(shared), axis=-3)
    return g.wrap(name, (*x.shape[:-3], heads, *x.shape[-2:]), x.dtype)
