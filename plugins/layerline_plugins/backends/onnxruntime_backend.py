"""The backend `onnxruntime`. A job whose program is in the cache imports this, so torch is imported only on use."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from layerline import Backend

if TYPE_CHECKING:
    from layerline import Program


class _Operations:
    def __get__(self, *_: object) -> Any:
        from .onnx.operations import OPERATIONS

        return OPERATIONS


class OnnxRuntimeBackend(Backend):
    """Lowers the whole program to one ONNX graph."""

    name = "onnxruntime"
    precisions = ("fp32", "bf16", "int8")
    operations: Any = _Operations()

    def prepare(self, program: "Program", precision: str) -> Callable[..., Any]:
        from .onnx.lowering import lowered
        from .onnx.session import GraphSession

        return GraphSession(lowered(program, self.operations, precision))
