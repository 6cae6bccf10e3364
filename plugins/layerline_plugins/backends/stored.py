"""ONNX graphs in the cache."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import onnxruntime
from numpy.typing import NDArray

from layerline import StoredProgram

from .session import Session

if TYPE_CHECKING:
    from layerline import Backend, Program

_GRAPH, _WEIGHTS = "graph.onnx", "weights"


class StoredGraph(StoredProgram):
    backend = "onnxruntime"
    precisions: ClassVar[tuple[str, ...]] = ("fp32", "bf16", "int8")

    @classmethod
    def write(cls, program: "Program", backend: "Backend", precision: str, folder: Path) -> None:
        from .onnx.lowering import lowered

        lowered(program, backend.operations, precision).write(folder / _GRAPH, folder / _WEIGHTS)

    def __init__(self, folder: Path, is_brief: bool) -> None:
        options = onnxruntime.SessionOptions()
        # Unpacked weights are mapped from their file at once, and are packed again for each product.
        options.add_session_config_entry("session.disable_prepacking", str(int(is_brief)))
        self._session = Session(folder / _GRAPH, options)

    def __call__(self, *inputs: NDArray[Any]) -> Any:
        return self._session(*inputs)
