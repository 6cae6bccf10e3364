"""Runs an ONNX file in ONNX Runtime. It imports neither torch nor onnx."""

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from layerline import Error, InputError, cpu_count

IN_PLACE = "in_place"
"""The key in a file's metadata for the outputs that may overwrite an input."""

_FATAL = 4


def thread_count() -> int:
    """As many as PyTorch is set to use or, where that is not imported, as OMP_NUM_THREADS says, up to `cpu_count`."""
    if torch := sys.modules.get("torch"):
        return min(cpu_count(), int(torch.get_num_threads()))
    wanted = re.match(r"[1-9]\d*", os.environ.get("OMP_NUM_THREADS", ""))
    return min(cpu_count(), int(wanted[0])) if wanted else cpu_count()


class Session:
    """A function from input to output, for a file or for its bytes."""

    def __init__(self, source: Path | bytes, options: onnxruntime.SessionOptions | None = None) -> None:
        options = options or onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.intra_op_num_threads or thread_count()
        options.log_severity_level = _FATAL
        # Between runs the cores belong to reading and decoding.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self.session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
        except Exception as error:
            raise Error(f"ONNX Runtime cannot load the model: {_cause(error)}") from error
        self._inputs = [port.name for port in self.session.get_inputs()]
        self._outputs = [port.name for port in self.session.get_outputs()]
        self._in_place = json.loads(self.session.get_modelmeta().custom_metadata_map.get(IN_PLACE, "{}"))

    def __call__(self, *inputs: NDArray[Any]) -> Any:
        """The output or, if there are several, the list of them."""
        outputs = self.outputs(*inputs)
        return outputs if len(outputs) > 1 else outputs[0]

    def outputs(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        """The main output, and then any further ones."""
        arrays = dict(zip(self._inputs, inputs, strict=True))
        try:
            return self._run_in_place(arrays) if self._in_place else list(self.session.run(None, arrays))
        except Exception as error:
            # ONNX Runtime's exceptions have no base class of their own.
            raise InputError(f"ONNX Runtime cannot run the model on this input: {_cause(error)}") from error

    def _run_in_place(self, arrays: dict[str, NDArray[Any]]) -> list[NDArray[Any]]:
        """A scatter whose output has the memory of its input writes only the new entries."""
        binding = self.session.io_binding()
        arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        for name, array in arrays.items():
            binding.bind_cpu_input(name, array)
        overwritten = {output: arrays[name] for output, name in self._in_place.items()}
        for name in self._outputs:
            if (target := overwritten.get(name)) is None:
                binding.bind_output(name)
            else:
                binding.bind_output(name, "cpu", 0, target.dtype, target.shape, target.ctypes.data)
        self.session.run_with_iobinding(binding)
        values = zip(self._outputs, binding.get_outputs(), strict=True)
        return [overwritten[name] if name in overwritten else value.numpy() for name, value in values]


def _cause(error: Exception) -> str:
    """The message, led by the architecture's line where it names a node."""
    line = re.search(r"\bline(\d+)/", str(error))
    return (f"on line {line[1]}, " if line else "") + str(error).rpartition("Status Message: ")[2].strip()
