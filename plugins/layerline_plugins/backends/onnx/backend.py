"""The backend `onnxruntime`."""

from collections.abc import Callable

from layerline import Backend, Program

from .graph import Array
from .lowering import NAME, lowered
from .operations import OPERATIONS
from .session import GraphSession


class OnnxRuntimeBackend(Backend):
    """Lowers the whole program to one ONNX graph."""

    name = NAME
    precisions = ("fp32", "bf16", "int8")
    operations = OPERATIONS

    def prepare(self, program: Program, precision: str) -> Callable[..., Array]:
        return GraphSession(lowered(program, self.operations, precision))
