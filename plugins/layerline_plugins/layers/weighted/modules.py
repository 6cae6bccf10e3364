"""Linear maps and convolutions, either of which can keep its weight under weight norm."""

import math
from typing import Any

import torch
from torch.nn import functional

from layerline import Window

from ..prepared import Prepared


class Weighted(torch.nn.Module):
    """Holds `weight` or, under weight norm, `weight_v` and `weight_g` that give it; and `bias`, which may be None."""

    weight: torch.Tensor
    bias: torch.Tensor | None
    normalised = False

    def __getattr__(self, name: str) -> Any:
        if name == "weight" and self.normalised:
            return _NormalisedWeight.of(self)
        return super().__getattr__(name)

    def draw(self, weight_bound: float, bias_bound: float) -> None:
        """Fresh uniform weights."""
        torch.nn.init.uniform_(self.weight, -weight_bound, weight_bound)
        if self.bias is not None:
            torch.nn.init.uniform_(self.bias, -bias_bound, bias_bound)

    def normalise_weight(self) -> None:
        """Split the weight into a direction and a length for each output."""
        direction = self.weight
        del self.weight
        self.weight_v = direction
        self.weight_g = torch.nn.Parameter(direction.new_empty(len(direction), *[1] * (direction.dim() - 1)))
        with torch.no_grad():
            _lengths(direction, out=self.weight_g)
        self.normalised = True

    def weights_for(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor | None]:
        weight = _normalised(self.weight_v, self.weight_g) if self.normalised else self.weight
        return like(weight, x), None if self.bias is None else like(self.bias, x)


class _NormalisedWeight(torch.Tensor):
    """The weight under weight norm. Setting its `data`, as merging an adapter does, sets the direction and lengths."""

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]
    _module: Weighted

    @classmethod
    def of(cls, module: Weighted) -> "_NormalisedWeight":
        weight = _normalised(module.weight_v, module.weight_g).as_subclass(cls)
        weight._module = module
        return weight

    @property
    def data(self) -> torch.Tensor:
        return self.detach().as_subclass(torch.Tensor)

    @data.setter
    def data(self, weight: torch.Tensor) -> None:
        self._module.weight_v.data, self._module.weight_g.data = weight, _lengths(weight)


def _normalised(direction: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    return direction * (lengths / _lengths(direction))


def like(weight: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    """`weight` in the dtype of `x`, since layers after a PC line compute in their input's type."""
    return weight if weight.dtype == x.dtype else weight.to(x.dtype)


def _lengths(weight: torch.Tensor, out: torch.Tensor | None = None) -> torch.Tensor:
    lengths: torch.Tensor = torch.linalg.vector_norm(weight, dim=tuple(range(1, weight.dim())), keepdim=True, out=out)
    return lengths


class Linear(Weighted, torch.nn.Linear):  # type: ignore[misc]
    """A linear map on the last dimension. Its weights start with the variance `gain / (3 * inputs)`."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True, gain: float = 3) -> None:
        self.inputs, self.outputs, self._gain = inputs, outputs, gain
        super().__init__(inputs, outputs, bias)

    def reset_parameters(self) -> None:
        self.draw(math.sqrt(self._gain / self.inputs), math.sqrt(1 / self.inputs))

    def is_equivalent(self, other: torch.nn.Module) -> bool:
        """Whether a module of another class computes the same from the same weights."""
        return type(other) is torch.nn.Linear

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return functional.linear(x, *self.weights_for(x))

    def extra_repr(self) -> str:
        return f"{self.inputs}, {self.outputs}, bias={self.bias is not None}"


class Convolution(Weighted, Prepared, torch.nn.Conv2d):
    """A convolution on `(batch, channels, width, time)`, with a window along time and, by choice, one across."""

    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        # PEFT makes a layer's adapters by calling its class with the arguments of Conv2d.
        if len(arguments) > 2 and isinstance(arguments[2], int | tuple):
            return torch.nn.Conv2d(*arguments, **options)
        return super().__new__(cls)

    def __init__(
        self, inputs: int, outputs: int, along: Window, across: Window | None = None, bias: bool = True, groups: int = 1
    ) -> None:
        self.inputs, self.outputs = inputs, outputs
        self.along, self.across = along, across = along, across or Window(1)
        # PyTorch pads both ends alike, by an amount that does not depend on the length.
        self._pads_apart = not all(
            len(own.all_pads) == 1 and own.pads(1)[0] == own.pads(1)[1] >= 0 for own in (along, across)
        )
        kernel, stride = (across.kernel, along.kernel), (across.stride, along.stride)
        padding = (0, 0) if self._pads_apart else (across.pads(1)[0], along.pads(1)[0])
        super().__init__(inputs, outputs, kernel, stride, padding, (across.dilation, along.dilation), groups, bias)

    def reset_parameters(self) -> None:
        fan_in = math.prod(self.weight.shape[1:])
        self.draw(math.sqrt(3 / fan_in), math.sqrt(1 / fan_in))

    def is_equivalent(self, other: torch.nn.Module) -> bool:
        """Whether a module of another class computes the same from the same weights and settings."""
        return type(other) is torch.nn.Conv2d and not self._pads_apart

    def _pads(self, x: torch.Tensor) -> tuple[int, int, int, int]:
        return *self.along.pads(x.shape[3]), *self.across.pads(x.shape[2])

    def prepared(self, x: torch.Tensor) -> torch.Tensor:
        return functional.pad(x, self._pads(x)) if self._pads_apart else x

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        padding: Any = self.padding
        if self._pads_apart and not self.is_adapted:
            pads = self._pads(x)
            # During export a padding that depends on the length is a symbol, which only `pad` can take.
            if all(isinstance(pad, int) and pad >= 0 for pad in pads) and pads[::2] == pads[1::2]:
                padding = pads[2], pads[0]
            else:
                x = functional.pad(x, pads)
        return functional.conv2d(x, *self.weights_for(x), self.stride, padding, self.dilation, self.groups)

    def extra_repr(self) -> str:
        kernel, stride = (self.across.kernel, self.along.kernel), (self.across.stride, self.along.stride)
        return f"{self.inputs}, {self.outputs}, kernel={kernel}, stride={stride}, groups={self.groups}"


class FreeParameter(torch.nn.Module):
    def __init__(self, size: int, axis: int, initial: float, deviation: float) -> None:
        super().__init__()
        self.axis, self.weight = axis, torch.nn.Parameter(torch.empty(size))
        torch.nn.init.normal_(self.weight, initial, deviation)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        sizes = [len(self.weight) if dim == 3 - self.axis else size for dim, size in enumerate(x.shape)]
        return like(self.weight, x).view(-1, *[1] * self.axis).expand(sizes)


def draw_as_cpc(convolution: Convolution) -> None:
    grouped = convolution.groups > 1
    fan_in = max(1, convolution.along.kernel * convolution.inputs // (4 if grouped else 1))
    torch.nn.init.normal_(convolution.weight, std=math.sqrt(1 / fan_in))
    if convolution.bias is not None:
        bound = 0 if grouped else math.sqrt(1 / fan_in)
        torch.nn.init.uniform_(convolution.bias, -bound, bound)
