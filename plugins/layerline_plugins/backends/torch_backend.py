"""PyTorch."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from layerline import ArrayBackend, Evaluation, Model, device_of

from .few_rows import few_row_products
from .packed import PackedProducts, has_matrices, packer_for


class _Namespace:
    """PyTorch under NumPy's names."""

    transpose = staticmethod(torch.permute)
    max = staticmethod(torch.amax)
    min = staticmethod(torch.amin)

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, name)

    def take(self, x: torch.Tensor, index: torch.Tensor, axis: int) -> torch.Tensor:
        return x.index_select(axis, index)

    def argmax(self, x: torch.Tensor, axis: int) -> torch.Tensor:
        return x.max(axis).indices


class TorchBackend(ArrayBackend):
    """Runs the module itself, so that nothing is exported and every layer works."""

    name = "torch"
    precisions = ("fp32", "bf16", "int8")
    xp = _Namespace()
    operations = MappingProxyType({})

    @classmethod
    def precisions_on(cls, device: str) -> tuple[str, ...]:
        return cls.precisions if device == "cpu" else ("fp32", "bf16")

    def from_numpy(self, array: NDArray[Any]) -> torch.Tensor:
        return torch.from_numpy(np.array(array, order="C"))

    def to_numpy(self, x: torch.Tensor) -> NDArray[Any]:
        return x.numpy(force=True)

    def native_dtype(self, dtype: torch.dtype) -> torch.dtype:
        return dtype

    def cast(self, x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        return x.to(dtype)

    def sigmoid(self, x: torch.Tensor) -> torch.Tensor:
        return torch.sigmoid(x)

    def adopt(self, model: Model, precision: str) -> Callable[..., NDArray[Any]]:
        device, evaluation = device_of(model), Evaluation(model)
        packer = packer_for(precision, device)
        products = PackedProducts(packer) if packer else few_row_products(model)

        def function(*arrays: NDArray[Any]) -> NDArray[Any]:
            x, *further = (torch.from_numpy(array).to(device) for array in arrays)
            with evaluation as twin, torch.no_grad(), products:
                y = twin(x, inputs=dict(zip(model.architecture.inputs, further, strict=True)))
                return self.to_numpy(y.contiguous())

        return function

    def stream_kernels(self, module: torch.nn.Module, precision: str) -> AbstractContextManager[object]:
        packer = packer_for(precision, device_of(module)) if precision != "fp32" and has_matrices(module) else None
        return self._packed.setdefault(module, PackedProducts(packer)) if packer else few_row_products(module)

    @cached_property
    def _packed(self) -> dict[torch.nn.Module, PackedProducts]:
        return {}
