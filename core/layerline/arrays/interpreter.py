"""Runs a program through a backend's table."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ..capturing.formulas import Formula
from ..capturing.program import Node, Program, mapped
from .primitives import Array, ArrayPrimitives


class Interpreter:
    """Calls `operation(ops, *args, **kwargs)` for each node, with the backend's arrays and with plain numbers."""

    def __init__(
        self, program: Program, ops: ArrayPrimitives, operations: Mapping[str, Callable[..., Any]], backend: str
    ) -> None:
        self._program = program
        self._ops, self._operations, self._backend = ops, operations, backend
        self._weight_indices: dict[int, int] = {}
        self.weights: list[Array] = []
        last_user: dict[Node, Node] = {}
        for node in program.nodes:
            for operand in node.operands():
                if isinstance(operand, Node):
                    last_user[operand] = node
                elif isinstance(operand, torch.Tensor) and id(operand) not in self._weight_indices:
                    self._check_dtype(node, operand.dtype)
                    self._weight_indices[id(operand)] = len(self.weights)
                    self.weights.append(ops.asarray(operand))
            self._check_dtype(node, node.dtype)
        self._outputs = program.output, *program.outputs.values()
        self._freed_after: dict[Node, list[Node]] = {}
        for operand, node in last_user.items():
            if operand not in self._outputs:
                self._freed_after.setdefault(node, []).append(operand)

    def _check_dtype(self, node: Node, dtype: torch.dtype | None) -> None:
        if dtype and dtype not in self._ops.dtypes:
            raise node.owner.error(f"{node.token} computes in {dtype}, which the backend {self._backend} does not have")

    def run(self, weights: Sequence[Array], *inputs: Array) -> list[Array]:
        ops, values = self._ops, dict(zip((self._program.input, *self._program.inputs.values()), inputs, strict=True))
        shape, sizes = tuple(size for x in inputs for size in x.shape), dict[Formula, Any]()

        def value_of(operand: Any) -> Any:
            if isinstance(operand, Node):
                return values[operand]
            if isinstance(operand, Formula):
                return operand.at(shape, sizes)
            return weights[self._weight_indices[id(operand)]] if isinstance(operand, torch.Tensor) else operand

        for node in self._program.nodes:
            args, kwargs = mapped(value_of, (node.args, node.kwargs))
            if node.operation == "getitem":
                y = operator.getitem(*args)
            else:
                try:
                    y = self._operations[node.operation](ops, *args, **kwargs)
                except NotImplementedError as form:
                    raise node.unsupported(self._backend, str(form)) from None
            values[node] = ops.cast(y, node.dtype) if node.dtype else y
            for operand in self._freed_after.get(node, ()):
                del values[operand]
        return [values[node] for node in self._outputs]
