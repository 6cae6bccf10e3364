"""Linear maps and convolutions, either of which can keep its weight under weight norm."""

import math

import torch
from torch.nn import functional

from layerline import Window


class Weighted(torch.nn.Module):
    """Holds `weight` or, under weight norm, `weight_v` and `weight_g`; and `bias`, which may be None."""

    weight: torch.Tensor
    bias: torch.Tensor | None
    normalised = False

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
        weight = self.weight_v * (self.weight_g / _lengths(self.weight_v)) if self.normalised else self.weight
        return like(weight, x), None if self.bias is None else like(self.bias, x)


def like(weight: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    """`weight` in the dtype of `x`, since layers after a PC line compute in their input's type."""
    return weight if weight.dtype == x.dtype else weight.to(x.dtype)


def _lengths(weight: torch.Tensor, out: torch.Tensor | None = None) -> torch.Tensor:
    lengths: torch.Tensor = torch.linalg.vector_norm(weight, dim=tuple(range(1, weight.dim())), keepdim=True, out=out)
    return lengths


class Linear(Weighted):
    """A linear map on the last dimension. Its weights start with the variance `gain / (3 * inputs)`."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True, gain: float = 3) -> None:
        super().__init__()
        self.inputs, self.outputs = inputs, outputs
        self.weight = torch.nn.Parameter(torch.empty(outputs, inputs))
        self.bias = torch.nn.Parameter(torch.empty(outputs)) if bias else None
        self.draw(math.sqrt(gain / inputs), math.sqrt(1 / inputs))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return functional.linear(x, *self.weights_for(x))

    def extra_repr(self) -> str:
        return f"{self.inputs}, {self.outputs}, bias={self.bias is not None}"


class Convolution(Weighted):
    """A convolution on `(batch, channels, width, time)`, with a window along time and, by choice, one across."""

    def __init__(
        self, inputs: int, outputs: int, along: Window, across: Window | None = None, bias: bool = True, groups: int = 1
    ) -> None:
        super().__init__()
        self.inputs, self.outputs, self.groups = inputs, outputs, groups
        self.along, self.across = along, across or Window(1)
        self.weight = torch.nn.Parameter(torch.empty(outputs, inputs // groups, self.across.kernel, along.kernel))
        self.bias = torch.nn.Parameter(torch.empty(outputs)) if bias else None
        fan_in = math.prod(self.weight.shape[1:])
        self.draw(math.sqrt(3 / fan_in), math.sqrt(1 / fan_in))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        along, across = self.along, self.across
        pads = (*along.pads(x.shape[3]), *across.pads(x.shape[2]))
        # During export a padding that depends on the length is a symbol, which only `pad` can take.
        if not (all(isinstance(pad, int) and pad >= 0 for pad in pads) and pads[::2] == pads[1::2]):
            x, pads = functional.pad(x, pads), (0, 0, 0, 0)
        strides, dilations = (across.stride, along.stride), (across.dilation, along.dilation)
        return functional.conv2d(x, *self.weights_for(x), strides, (pads[2], pads[0]), dilations, self.groups)

    def extra_repr(self) -> str:
        kernel, stride = (self.across.kernel, self.along.kernel), (self.across.stride, self.along.stride)
        return f"{self.inputs}, {self.outputs}, kernel={kernel}, stride={stride}, groups={self.groups}"


def draw_as_cpc(convolution: Convolution) -> None:
    grouped = convolution.groups > 1
    fan_in = max(1, convolution.along.kernel * convolution.inputs // (4 if grouped else 1))
    torch.nn.init.normal_(convolution.weight, std=math.sqrt(1 / fan_in))
    if convolution.bias is not None:
        bound = 0 if grouped else math.sqrt(1 / fan_in)
        torch.nn.init.uniform_(convolution.bias, -bound, bound)
