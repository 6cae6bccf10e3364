"""Sizes that depend on the length or the batch, computed in the graph from the input's shape alone."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import onnx

from layerline import Formula

from .graph import Graph

Dim = Any  # an int or a Formula
Dims = tuple[Dim, ...]

_INT64, _DOUBLE, _BOOL = onnx.TensorProto.INT64, onnx.TensorProto.DOUBLE, onnx.TensorProto.BOOL
_ARITHMETIC = {"add": "Add", "mul": "Mul", "max": "Max", "min": "Min", "abs": "Abs", "pow": "Pow"}
_TO_REALS = {"truediv": "Div", "sqrt": "Sqrt", "log": "Log", "float": "Identity"}
_TO_INTEGERS = {"floor": "Floor", "ceil": "Ceil", "round": "Round", "trunc": "Identity"}
_COMPARISONS = {"eq": "Equal", "lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual"}


def is_symbolic(size: object) -> bool:
    return isinstance(size, Formula)


def product(dims: Iterable[Dim]) -> Dim:
    """The product of sizes. The same factors give the same object, whatever their order and grouping."""
    number, factors, pending = 1, [], list(dims)
    while pending:
        dim = pending.pop()
        if not isinstance(dim, Formula):
            number *= dim
        elif dim.function == "mul":
            pending += dim.operands
        else:
            factors.append(dim)
    terms = ([number] if number != 1 or not factors else []) + sorted(factors, key=id)
    return reduce(lambda a, b: Formula("mul", a, b), terms)


class Sizes:
    """Each size is a tensor of one element: int64, or float64 where it need not be whole."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._computed: dict[Formula, tuple[str, int]] = {}

    def vector(self, dims: Sequence[Dim]) -> str:
        if not any(map(is_symbolic, dims)):
            return self._graph.integers(*dims)
        return self.one(dims[0]) if len(dims) == 1 else self._graph.add("Concat", *map(self.one, dims), axis=0)

    def one(self, size: Dim, element_type: int = _INT64) -> str:
        if not isinstance(size, Formula):
            return self._graph.constant(np.array([size], onnx.helper.tensor_dtype_to_np_dtype(element_type)))
        name, own = self._tensor_for(size)
        return name if own == element_type else self._graph.add("Cast", name, to=element_type)

    def is_whole(self, size: Dim) -> bool:
        return self._tensor_for(size)[1] != _DOUBLE if isinstance(size, Formula) else isinstance(size, int)

    def _tensor_for(self, size: Formula) -> tuple[str, int]:
        if size not in self._computed:
            self._computed[size] = self._compute(size.function, size.operands)
        return self._computed[size]

    def _compute(self, function: str, operands: Sequence[Dim]) -> tuple[str, int]:
        add = self._graph.add

        def apply(op: str, element_type: int) -> str:
            return add(op, *(self.one(operand, element_type) for operand in operands))

        if function == "input":
            port, dim = [(port, dim) for port in self._graph.inputs for dim in range(len(port.sizes) or 1)][operands[0]]
            if not port.sizes:
                return add("Reshape", port.name, self._graph.integers(1)), _INT64
            return add("Shape", port.name, start=dim, end=dim + 1), _INT64
        if function in _ARITHMETIC:
            inverse = function == "pow" and not is_symbolic(operands[1]) and operands[1] < 0
            own = _INT64 if all(map(self.is_whole, operands)) and not inverse else _DOUBLE
            return apply(_ARITHMETIC[function], own), own
        if function == "mod":
            return apply("Mod", _INT64), _INT64
        if function == "floordiv":
            # ONNX's Div rounds towards zero, but its Mod has Python's sign.
            return add("Div", add("Sub", self.one(operands[0]), apply("Mod", _INT64)), self.one(operands[1])), _INT64
        if function in _TO_REALS:
            return apply(_TO_REALS[function], _DOUBLE), _DOUBLE
        if function in _TO_INTEGERS:
            return add("Cast", apply(_TO_INTEGERS[function], _DOUBLE), to=_INT64), _INT64
        if function == "ne":
            return add("Not", apply("Equal", _DOUBLE)), _BOOL
        return apply(_COMPARISONS[function], _DOUBLE) if function in _COMPARISONS else apply(
            function.title(), _BOOL
        ), _BOOL
