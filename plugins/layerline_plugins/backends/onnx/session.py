"""Runs a graph in ONNX Runtime without writing it."""

import onnxruntime

from ..session import Session
from .graph import Graph, element_type, is_large


class GraphSession(Session):
    def __init__(self, graph: Graph, options: onnxruntime.SessionOptions | None = None) -> None:
        options = options or onnxruntime.SessionOptions()
        # Weights go by reference, since a serialised model holds 2 GB at most.
        large = {name: array for name, array in graph.constants.items() if is_large(array)}
        wrap = onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type
        self._weights = [wrap(array, element_type(array.dtype)) for array in large.values()]
        options.add_external_initializers(list(large), self._weights)
        super().__init__(graph.as_proto("weights").SerializeToString(), options)
