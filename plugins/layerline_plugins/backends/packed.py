"""Faster products for the PyTorch backend: each weight is packed once, at the precision that was asked for."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .processor import has_avx512, has_bfloat16, has_vnni

Product = Callable[[Tensor, Tensor | None], Tensor]
"""From the input and the bias to the output."""
Packer = Callable[[Tensor], Product]

_FEWEST_WEIGHTS = 1024
_FEWEST_CHANNELS = 32
_USUAL_ROWS = 128
_TINY = 1e-30


def _onednn(weight: Tensor) -> Product:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _USUAL_ROWS)
    return lambda x, bias: torch.ops.mkldnn._linear_pointwise(x.contiguous(), packed, bias, "none", [], "")


def _bfloat16(weight: Tensor) -> Product:
    dtype = torch.bfloat16 if weight.is_cuda or has_bfloat16() else torch.float32
    rounded = weight.bfloat16().to(dtype)
    packed = _onednn(rounded) if weight.is_cpu and has_avx512() else lambda x, _: functional.linear(x, rounded)

    def product(x: Tensor, bias: Tensor | None) -> Tensor:
        y = packed(x.bfloat16().to(dtype), None).float()
        return y if bias is None else y.add_(bias)

    return product


def _int8(weight: Tensor) -> Product:
    """Each output's weights and each row of the input have a scale of their own, so no row depends on another."""
    steps = (weight.abs().amax(1) / 127).clamp_min(_TINY)
    of_scaled = (_int8_on_onednn if has_vnni() else _int8_anywhere)(weight, steps)

    def product(x: Tensor, bias: Tensor | None) -> Tensor:
        rows = x.reshape(-1, x.shape[-1])
        scales = rows.abs().amax(1, keepdim=True).clamp_min_(_TINY)
        y = of_scaled(rows, scales)
        return (y.mul_(scales) if bias is None else torch.addcmul(bias, y, scales, out=y)).view(*x.shape[:-1], -1)

    return product


def _int8_on_onednn(weight: Tensor, steps: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    packed = torch.ops.onednn.qlinear_prepack((weight / steps[:, None]).round_().to(torch.int8).contiguous(), None)
    zeros, middle = torch.zeros(len(weight), dtype=torch.int32), torch.tensor(128.5)

    def product(rows: Tensor, scales: Tensor) -> Tensor:
        integers = torch.addcmul(middle, rows, 127 / scales).to(torch.uint8, memory_format=torch.contiguous_format)
        y: Tensor = torch.ops.onednn.qlinear_pointwise(
            integers, 1 / 127, 128, packed, steps, zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return y

    return product


def _int8_anywhere(weight: Tensor, steps: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    with warnings.catch_warnings(action="ignore"):
        integers = torch.quantize_per_channel(weight, steps, torch.zeros(len(weight), dtype=torch.long), 0, torch.qint8)
    packed = torch.ops.quantized.linear_prepack(integers, None)
    # The kernel takes its scale from the range of all rows, which two more of them fix.
    ends = torch.tensor([[-1.0], [1.0]]).expand(2, weight.shape[1])
    # Activations get seven bits, so that no sum overflows.
    return lambda rows, scales: torch.ops.quantized.linear_dynamic(torch.cat([rows / scales, ends]), packed, True)[:-2]


def packer_for(precision: str, device: torch.device) -> Packer | None:
    """The function that packs a weight at this precision, or None where PyTorch's own product is fastest."""
    if precision == "fp32":
        return _onednn if device.type == "cpu" and has_avx512() else None
    return _bfloat16 if precision == "bf16" else _int8


def has_matrices(module: torch.nn.Module) -> bool:
    """Whether `PackedProducts` has anything to do in the module."""
    return any(weight.dim() > 1 and weight.numel() > _FEWEST_WEIGHTS for weight in module.parameters())


class PackedProducts(torch.overrides.TorchFunctionMode):
    """While this is entered, `linear` with a parameter for its weight runs on a packed copy of that parameter.

    Where the processor multiplies bfloat16 itself, that precision takes wide convolutions too.
    """

    def __init__(self, packer: Packer) -> None:
        super().__init__()
        self._packer, self._halves_convolutions = packer, packer is _bfloat16 and has_bfloat16()
        self._products: dict[Tensor, Product] = {}
        self._kernels: dict[Tensor, Tensor] = {}

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is Tensor.to and args[1:] == (torch.float32,) and not kwargs and _is_narrow_matrix(args[0]):
            return _Widened.of(args[0])
        if func is functional.linear and not kwargs:
            x, weight, bias = args[0], _as_stored(args[1]), args[2] if len(args) > 2 else None
            if _can_pack(x, weight):
                if weight not in self._products:
                    self._products[weight] = self._packer(weight.detach().float())
                return self._products[weight](x, bias)
        is_halved = func is functional.conv2d and self._halves_convolutions and not kwargs and len(args) > 2
        if is_halved and _can_pack(*args[:2]) and args[0].dim() == 4 and args[1].shape[1] >= _FEWEST_CHANNELS:
            return self._halved_convolution(*args)
        return func(*args, **(kwargs or {}))

    def _halved_convolution(self, x: Tensor, weight: Tensor, bias: Tensor | None, *options: Any) -> Tensor:
        if weight not in self._kernels:
            self._kernels[weight] = weight.detach().to(torch.bfloat16, memory_format=torch.channels_last)
        halved = x.to(torch.bfloat16, memory_format=torch.channels_last)
        y = functional.conv2d(halved, self._kernels[weight], None, *options).float()
        return y if bias is None else y.add_(bias[:, None, None])


class _Widened(Tensor):
    """Stands for a 16-bit matrix as float32. A packed product needs no such copy, so only other uses make one."""

    stored: Tensor

    @classmethod
    def of(cls, stored: Tensor) -> "_Widened":
        stand_in = torch.empty(0, device=stored.device).as_subclass(cls)
        stand_in.stored = stored
        return stand_in

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        def made(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return type(value)(map(made, value))
            return value.stored.float() if isinstance(value, cls) else value

        return func(*map(made, args), **{name: made(value) for name, value in (kwargs or {}).items()})


def _as_stored(weight: Tensor) -> Tensor:
    return weight.stored if isinstance(weight, _Widened) else weight


def _is_narrow_matrix(x: Tensor) -> bool:
    return isinstance(x, torch.nn.Parameter) and x.dim() == 2 and x.dtype in (torch.bfloat16, torch.float16)


def _can_pack(x: Tensor, weight: Tensor) -> bool:
    is_large = isinstance(weight, torch.nn.Parameter) and weight.dim() > 1 and weight.numel() > _FEWEST_WEIGHTS
    return is_large and x.dtype == torch.float32 and x.dim() > 1 and x.numel() > 0
