"""The base class of backends on an array library."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..backend import Backend, Function
from ..capturing.program import Program
from .aten import OPERATIONS
from .interpreter import Interpreter
from .primitives import ArrayPrimitives


class ArrayBackend(ArrayPrimitives, Backend):
    """A subclass needs only `name` and `xp`, a namespace like NumPy's. It overrides what its library does otherwise.

    Each of the `operations` is called as `function(ops, *args, **kwargs)`, where `ops` is the backend.
    """

    operations: Mapping[str, Callable[..., Any]] = OPERATIONS

    def prepare(self, program: Program, precision: str) -> Function:
        interpreter = Interpreter(program, self, self.operations, self.name)
        run = self.jit(interpreter.run)

        def function(*inputs: NDArray[Any]) -> Any:
            with self.computing():
                results = run(interpreter.weights, *map(self.from_numpy, inputs))
                outputs = [np.array(self.to_numpy(y), order="C") for y in results]
            return outputs if program.outputs else outputs[0]

        return function
