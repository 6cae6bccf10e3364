"""Runs a graph, or a file, in ONNX Runtime."""

import re
from pathlib import Path

import onnxruntime
import torch

from layerline import Error, InputError

from .graph import Array, Graph, element_type, is_large

_FATAL = 4


class Session:
    """A function from input to output, on as many threads as PyTorch is set to use."""

    def __init__(self, source: Graph | Path, options: onnxruntime.SessionOptions | None = None) -> None:
        options = options or onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.log_severity_level = _FATAL
        # Between runs the cores belong to PyTorch, which computes features and decodes.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        model: str | bytes
        if isinstance(source, Graph):
            # Weights go by reference, since a serialised model holds 2 GB at most.
            large = {name: array for name, array in source.constants.items() if is_large(array)}
            wrap = onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type
            self._weights = [wrap(array, element_type(array.dtype)) for array in large.values()]
            options.add_external_initializers(list(large), self._weights)
            model = source.as_proto("weights").SerializeToString()
        else:
            model = str(source)
        try:
            self.session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        except Exception as error:
            raise Error(f"ONNX Runtime cannot load the model: {_cause(error)}") from error
        self._inputs = [port.name for port in self.session.get_inputs()]

    def __call__(self, *inputs: Array) -> Array:
        return self.outputs(*inputs)[0]

    def outputs(self, *inputs: Array) -> list[Array]:
        """The main output, and then any further ones."""
        try:
            y: list[Array] = self.session.run(None, dict(zip(self._inputs, inputs, strict=True)))
        except Exception as error:
            # ONNX Runtime's exceptions have no base class of their own.
            raise InputError(f"ONNX Runtime cannot run the model on this input: {_cause(error)}") from error
        return y


def _cause(error: Exception) -> str:
    """The message, led by the architecture's line where it names a node."""
    line = re.search(r"\bline(\d+)/", str(error))
    return (f"on line {line[1]}, " if line else "") + str(error).rpartition("Status Message: ")[2].strip()
