"""The builder through which each operation adds its ONNX nodes."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import torch

from .graph import Array, Graph, Unsupported, element_type
from .sizes import Dims, Sizes, is_symbolic, product
from .values import Order, Value

Operand = Any  # a Value, a constant tensor, a number, or a number that depends on the input's sizes

# ONNX Runtime has these for float32 alone.
_FLOAT32_ONLY = {
    *("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Sinh", "Tan", "Erf"),
    *("AveragePool", "Conv", "Elu", "Gelu", "HardSwish", "LeakyRelu"),
}


def numpy_type(dtype: torch.dtype) -> np.dtype[Any]:
    if dtype.is_complex or dtype == torch.bfloat16:
        raise Unsupported(f"on {dtype}")
    return torch.empty(0, dtype=dtype).numpy().dtype


def array_of(tensor: torch.Tensor) -> Array:
    numpy_type(tensor.dtype)
    return tensor.detach().cpu().contiguous().numpy()


class Builder:
    """Adds nodes to a graph. `shape` and `dtype` are those of the result that the current operation must give."""

    shape: Dims
    dtype: torch.dtype

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.add = graph.add
        self.sizes = Sizes(graph)
        self.products_only = False
        """Whether wide convolutions are to become matrix products, which alone are fast on integers."""
        self._copies: dict[Hashable, str] = {}

    def value(self, x: Operand, dtype: torch.dtype | None = None) -> Value:
        """Any operand as a `Value`, cast to `dtype` if that is given."""
        if isinstance(x, Value):
            if dtype in (None, x.dtype):
                return x
            assert dtype is not None
            name = self.add("Cast", x.name, to=element_type(numpy_type(dtype)))
            return Value(name, x.stored, x.shape, x.order, dtype)
        if is_symbolic(x):
            dtype = dtype or (torch.int64 if self.sizes.is_whole(x) else torch.float64)
            return self.wrap(self.add("Squeeze", self.sizes.one(x, element_type(numpy_type(dtype)))), (), dtype)
        tensor = torch.as_tensor(x, dtype=dtype)
        return self.wrap(self.graph.constant(array_of(tensor)), tuple(tensor.shape), tensor.dtype)

    def wrap(self, name: str, shape: Dims, dtype: torch.dtype, order: Sequence[int] | None = None) -> Value:
        """An ONNX tensor that has the dimensions of `shape` in `order`, which defaults to PyTorch's."""
        order = tuple(range(len(shape)) if order is None else order)
        return Value(name, tuple(shape[dim] for dim in order), shape, order, dtype)

    def result(self, name: str, order: Sequence[int] | None = None) -> Value:
        """`wrap` for the current operation's result."""
        return self.wrap(name, self.shape, self.dtype, order)

    def tensor(self, x: Operand, dtype: torch.dtype | None = None) -> str:
        """The name of an ONNX tensor that has PyTorch's shape."""
        x = self.value(x, dtype)
        return self.arranged(x, range(x.rank))

    def arranged(self, x: Value, order: Sequence[int] | None = None, stored: Dims | None = None) -> str:
        """The name of an ONNX tensor with the dimensions of `x` in `order`, and then reshaped to `stored`."""
        order = x.order if order is None else order
        stored = x.sizes(order) if stored is None else stored
        if x.nested(order) == x.nesting:
            return self._reshaped(x.name, x.stored, stored)
        before, permutation = x.transposition(order)
        source = self._reshaped(x.name, x.stored, before)
        if source in self.graph.constants:
            copy = self.graph.constant(np.ascontiguousarray(self.graph.constants[source].transpose(permutation)))
        else:
            copy = self._copies[x.name, before, permutation] = self.add("Transpose", source, perm=permutation)
        return self._reshaped(copy, tuple(before[axis] for axis in permutation), stored)

    def reshaped(self, x: Value, shape: Dims) -> Value:
        return x.viewed(shape) or self.wrap(self.arranged(x, range(x.rank), shape), shape, x.dtype)

    def _reshaped(self, name: str, old: Dims, new: Dims) -> str:
        if old == new:
            return name
        if name in self.graph.constants and not any(map(is_symbolic, new)):
            return self.graph.constant(self.graph.constants[name].reshape(new))
        if sum(map(is_symbolic, new)) == 1 and 0 not in new:
            return self.add("Reshape", name, self.graph.integers(*(-1 if is_symbolic(size) else size for size in new)))
        return self.add("Reshape", name, self.sizes.vector(new), allowzero=1)

    def working_type(self, op: str, dtype: torch.dtype) -> torch.dtype:
        """The type in which ONNX Runtime can compute `op` on values of `dtype`."""
        return torch.float32 if op in _FLOAT32_ONLY else dtype

    def pointwise(
        self,
        op: str,
        *operands: Operand,
        within: torch.dtype | None = None,
        gives: torch.dtype | None = None,
        **attributes: Any,
    ) -> Value:
        """A node that broadcasts its operands, in the memory order that they already have.

        The operands are cast to `within`, which defaults to the result's type. `gives` is for comparisons.
        """
        within = within or self.dtype
        working = self.working_type(op, within)
        values = [self.value(x, torch.bool if op == "Where" and not i else working) for i, x in enumerate(operands)]
        rank = max(x.rank for x in values)
        values = [self.reshaped(x, (1,) * (rank - x.rank) + x.shape) if x.rank < rank else x for x in values]
        shape = tuple(next((x.shape[dim] for x in values if x.shape[dim] != 1), 1) for dim in range(rank))
        whole = [x for x in values if all((a == 1) == (b == 1) for a, b in zip(x.shape, shape, strict=True))]
        order = self._common_order(whole) if whole else tuple(range(rank))
        parts = [x for x in values if x not in whole]

        # Keeping the stored shape leaves no Reshape between a product and what can be folded or fused into it.
        lead = next((x for x in whole if x.nested(order) == x.nesting), None)
        if lead and all(_broadcast_shape(x, lead) is not None for x in parts):
            stored = lead.stored
            names = [self.arranged(x, order, stored if x in whole else _broadcast_shape(x, lead)) for x in values]
        else:
            stored = tuple(shape[dim] for dim in order)
            names = [self.arranged(x, order) for x in values]
        y = Value(self.add(op, *names, **attributes), stored, shape, order, gives or working)
        return self.value(y, gives or within)

    def _common_order(self, values: Sequence[Value]) -> Order:
        """The order of one of them that needs the fewest new copies. An earlier kernel may have made some already."""

        def copies(order: Order) -> int:
            moved = (x for x in values if x.nested(order) != x.nesting and x.name not in self.graph.constants)
            return sum((x.name, *x.transposition(order)) not in self._copies for x in moved)

        return min((x.order for x in values), key=copies)

    def reduced(self, op: str, x: Value, dims: Sequence[int]) -> Value:
        """A Reduce node that keeps the reduced dimensions, with size 1."""
        axes = self.graph.integers(*sorted(map(x.axis, dims)))
        shape = tuple(1 if dim in dims else size for dim, size in enumerate(x.shape))
        return self.wrap(self.add(op, self.arranged(x), axes), shape, x.dtype, x.order)

    def reduced_in_stages(self, op: str, x: Value, dims: Sequence[int]) -> Value:
        """A sum or mean over the innermost dimensions first, since one long float32 sum loses several digits."""
        inner: list[int] = []
        for dim in reversed([dim for dim in x.nesting if dim in dims]):
            if inner and not is_short(product(x.sizes([*inner, dim]))):
                return self.reduced(op, self.reduced(op, x, inner), [dim for dim in dims if dim not in inner])
            inner.append(dim)
        return self.reduced(op, x, dims) if inner else x


def is_short(count: Any) -> bool:
    """Whether so many float32 values can be summed in one go."""
    return not is_symbolic(count) and count <= 8192


def _broadcast_shape(part: Value, whole: Value) -> Dims | None:
    """The shape in which a scalar or a vector broadcasts against `whole` as that is stored."""
    if not part.nesting:
        return ()
    axis = whole.stored_axis(part.nesting[0]) if len(part.nesting) == 1 else None
    return None if axis is None else (whole.stored[axis],) + (1,) * (len(whole.stored) - axis - 1)
