"""The backend `auto`."""

import importlib.util
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

import layerline
from layerline import Backend, Error, InputError, Model

from .processor import has_bfloat16


class AutoBackend(Backend):
    """ONNX Runtime where it is installed and can run the model, and otherwise PyTorch. `chosen` names which."""

    name = "auto"
    precisions = ("fp32", "bf16", "int8")
    chosen = "torch"

    def adopt(self, model: Model, precision: str) -> Callable[..., NDArray[Any]]:
        def compiled(backend: str) -> Callable[..., NDArray[Any]]:
            self.chosen = backend
            return layerline.compile(model, backend, precision)

        try:
            run = compiled(_fastest(model, precision))
        except Error:
            run = compiled("torch")

        def function(x: NDArray[Any], *further: NDArray[Any]) -> NDArray[Any]:
            nonlocal run
            inputs = dict(zip(model.architecture.inputs, further, strict=True))
            try:
                return run(x, inputs)
            except Error as error:
                # A model that does not state its input is captured only now.
                if isinstance(error, InputError) or self.chosen == "torch":
                    raise
            run = compiled("torch")
            return run(x, inputs)

        return function


def _fastest(model: Model, precision: str) -> str:
    on_cpu = layerline.device_of(model).type == "cpu"
    installed = all(map(importlib.util.find_spec, ("onnx", "onnxruntime")))
    # ONNX Runtime computes in float32 whatever the weights are stored as.
    return "onnxruntime" if on_cpu and installed and not (precision == "bf16" and has_bfloat16()) else "torch"
