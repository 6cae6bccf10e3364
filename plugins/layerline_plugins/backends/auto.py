"""The backend `auto`."""

import importlib.util

from layerline import Backend


class AutoBackend(Backend):
    """ONNX Runtime where it is installed and can run the model, and otherwise PyTorch."""

    name = "auto"
    precisions = ("fp32", "bf16", "int8")

    @classmethod
    def precisions_on(cls, device: str) -> tuple[str, ...]:
        return cls.precisions if device == "cpu" else ("fp32", "bf16")

    @classmethod
    def stands_for(cls, device: str, precision: str, is_brief: bool) -> tuple[str, ...]:
        # At a lower precision the backends round differently, and a result must not depend on the size of its job.
        if device != "cpu" or (is_brief and precision == "fp32"):
            return ("torch",)
        if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
            return ("torch",)
        if precision == "bf16":
            from .processor import has_bfloat16

            # ONNX Runtime computes in float32 whatever the weights are stored as.
            if has_bfloat16():
                return ("torch",)
        return "onnxruntime", "torch"
