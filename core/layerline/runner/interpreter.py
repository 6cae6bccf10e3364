"""Runs a program through a backend's table."""

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from .formulas import Formula
from .program import Node, Program, mapped

if TYPE_CHECKING:
    from .arrays import Array, ArrayBackend


class Interpreter:
    """Calls `operation(ops, *args, **kwargs)` for each node, with the backend's arrays and with plain numbers."""

    def __init__(self, program: Program, ops: "ArrayBackend") -> None:
        self._program = program
        self._ops = ops
        self._places: dict[int, int] = {}
        self.weights: list[Array] = []
        last_user: dict[Node, Node] = {}
        for node in program.nodes:
            for operand in node.operands():
                if isinstance(operand, Node):
                    last_user[operand] = node
                elif isinstance(operand, torch.Tensor) and id(operand) not in self._places:
                    self._check_dtype(node, operand.dtype)
                    self._places[id(operand)] = len(self.weights)
                    self.weights.append(ops.asarray(operand))
            self._check_dtype(node, node.dtype)
        self._spent: dict[Node, list[Node]] = {}
        for operand, node in last_user.items():
            self._spent.setdefault(node, []).append(operand)

    def _check_dtype(self, node: Node, dtype: torch.dtype | None) -> None:
        if dtype and dtype not in self._ops.dtypes:
            raise node.origin.error(
                f"{node.token} computes in {dtype}, which the backend {self._ops.name} does not have"
            )

    def run(self, weights: Sequence["Array"], x: "Array") -> "Array":
        ops, values = self._ops, {self._program.input: x}
        shape, sizes = tuple(x.shape), dict[Formula, Any]()

        def value_of(operand: Any) -> Any:
            if isinstance(operand, Node):
                return values[operand]
            if isinstance(operand, Formula):
                return operand.at(shape, sizes)
            return weights[self._places[id(operand)]] if isinstance(operand, torch.Tensor) else operand

        for node in self._program.nodes:
            args, kwargs = mapped(value_of, (node.args, node.kwargs))
            if node.operation == "getitem":
                y = operator.getitem(*args)
            else:
                try:
                    y = ops.operations[node.operation](ops, *args, **kwargs)
                except NotImplementedError as form:
                    raise node.unsupported(ops.name, str(form)) from None
            values[node] = ops.cast(y, node.dtype) if node.dtype else y
            for operand in self._spent.get(node, ()):
                del values[operand]
        return values[self._program.output]
