"""A faster linear map for few rows and many weights, as in a stream."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_FEWEST_WEIGHTS = 2**20
_ROWS = range(3, 33)


class FewRowProducts(torch.overrides.TorchFunctionMode):
    """While this is entered, such a `linear` runs on oneDNN with the weights as the left factor: twice as fast."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is functional.linear and not kwargs and _has_few_rows(*args[:2]):
            return _transposed_product(*args)
        return func(*args, **(kwargs or {}))


def few_row_products(module: torch.nn.Module) -> AbstractContextManager[object]:
    """`FewRowProducts` if the module has a matrix that is large enough, since the context slows every other call."""
    large = any(weight.dim() == 2 and weight.numel() >= _FEWEST_WEIGHTS for weight in module.parameters())
    return FewRowProducts() if large and torch.backends.mkldnn.is_available() else nullcontext()


def _has_few_rows(x: Tensor, weight: Tensor) -> bool:
    if weight.dim() != 2 or weight.numel() < _FEWEST_WEIGHTS or x.shape[-1:] != weight.shape[1:]:
        return False
    plain = x.is_cpu and x.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return plain and x.numel() // weight.shape[1] in _ROWS


def _transposed_product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    rows = x.reshape(-1, weight.shape[1]).contiguous()
    y: Tensor = torch.ops.mkldnn._linear_pointwise(weight, rows, None, "none", [], "").T
    return (y if bias is None else y + bias).contiguous().view(*x.shape[:-1], len(weight))
