"""Faster linear maps for the PyTorch backend: each weight is packed once, at the precision that was asked for."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Product = Callable[[Tensor], Tensor]
Packer = Callable[[Tensor, Tensor | None], Product]

_FEWEST_WEIGHTS = 1024
_USUAL_ROWS = 128


def has_avx512() -> bool:
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()


def has_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 itself. Others emulate it at a sixth of float32's speed."""
    if hasattr(torch.cpu, "get_capabilities"):
        return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def _onednn(weight: Tensor, bias: Tensor | None) -> Product:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _USUAL_ROWS)
    return lambda x: torch.ops.mkldnn._linear_pointwise(x.contiguous(), packed, bias, "none", [], "")


def _bfloat16(weight: Tensor, bias: Tensor | None) -> Product:
    dtype = torch.bfloat16 if weight.is_cuda or has_bfloat16() else torch.float32
    rounded = weight.bfloat16().to(dtype)

    def product(x: Tensor) -> Tensor:
        y = functional.linear(x.bfloat16().to(dtype), rounded).float()
        return y if bias is None else y.add_(bias)

    return product


def _int8(weight: Tensor, bias: Tensor | None) -> Product:
    steps = (weight.abs().amax(1) / 127).clamp_min(1e-30)
    with warnings.catch_warnings(action="ignore"):
        integers = torch.quantize_per_channel(weight, steps, torch.zeros(len(weight), dtype=torch.long), 0, torch.qint8)
    packed = torch.ops.quantized.linear_prepack(integers, bias)
    # Activations get seven bits, so that no sum overflows on a processor without VNNI.
    return lambda x: torch.ops.quantized.linear_dynamic(x, packed, True)


def packer_for(precision: str, device: torch.device) -> Packer | None:
    """The function that packs a weight at this precision, or None where PyTorch's own product is fastest."""
    if precision == "fp32":
        return _onednn if device.type == "cpu" and has_avx512() else None
    return _bfloat16 if precision == "bf16" else _int8 if device.type == "cpu" else None


class PackedProducts(torch.overrides.TorchFunctionMode):
    """While this is entered, `linear` with a parameter for its weight runs on a packed copy of that parameter."""

    def __init__(self, packer: Packer) -> None:
        super().__init__()
        self._packer = packer
        self._products: dict[tuple[Tensor, Tensor | None], Product] = {}

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is functional.linear and not kwargs:
            x, weight, bias = args[0], args[1], args[2] if len(args) > 2 else None
            are_parameters = all(isinstance(own, torch.nn.Parameter | None) for own in (weight, bias))
            if (
                are_parameters
                and x.dtype == torch.float32
                and min(x.dim(), weight.dim()) > 1
                and weight.numel() > _FEWEST_WEIGHTS
            ):
                if (weight, bias) not in self._products:
                    self._products[weight, bias] = self._packer(
                        weight.detach(), None if bias is None else bias.detach()
                    )
                return self._products[weight, bias](x)
        return func(*args, **(kwargs or {}))
