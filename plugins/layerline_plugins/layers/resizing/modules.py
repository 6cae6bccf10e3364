"""Modules that scale values, or change the size of a dimension, without weights."""

import torch

from layerline import Frames


class Scale(torch.nn.Module):
    def __init__(self, factor: float) -> None:
        super().__init__()
        self.factor = factor

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x * self.factor

    def extra_repr(self) -> str:
        return f"{self.factor:g}"


class Slice(torch.nn.Module):
    def __init__(self, axis: int, start: int, stop: int) -> None:
        super().__init__()
        self.dim, self.start, self.stop = 3 - axis, start, stop

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.narrow(self.dim, self.start, self.stop - self.start)

    def extra_repr(self) -> str:
        return f"dim={self.dim}, {self.start}:{self.stop}"


class Mean(torch.nn.Module):
    def __init__(self, axes: tuple[int, ...]) -> None:
        super().__init__()
        self.dims = sorted(3 - axis for axis in axes)

    def forward(self, x: torch.Tensor, frames: Frames | None = None) -> torch.Tensor:
        if frames is None or frames.time_dim not in self.dims:
            return x.mean(self.dims, keepdim=True)
        real = frames.mask.sum(frames.time_dim, keepdim=True)
        return frames.filled(x).mean(self.dims, keepdim=True) * (x.shape[frames.time_dim] / real.to(x.dtype))

    def extra_repr(self) -> str:
        return f"dims={tuple(self.dims)}"


class Upsample(torch.nn.Module):
    def __init__(self, factor: int) -> None:
        super().__init__()
        self.factor = factor

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x[..., None].expand(-1, -1, -1, -1, self.factor).flatten(3)

    def extra_repr(self) -> str:
        return str(self.factor)


class EndFrame(torch.nn.Module):
    def __init__(self, axis: int, is_last: bool) -> None:
        super().__init__()
        self.dim, self.is_last = 3 - axis, is_last

    def forward(self, x: torch.Tensor, frames: Frames | None = None) -> torch.Tensor:
        if not (self.is_last and frames and frames.time_dim == self.dim):
            return x.narrow(self.dim, x.shape[self.dim] - 1 if self.is_last else 0, 1)
        last = frames.mask.sum(self.dim, keepdim=True) - 1
        return x.gather(self.dim, last.expand_as(x.narrow(self.dim, 0, 1)))

    def extra_repr(self) -> str:
        return f"dim={self.dim}, {'last' if self.is_last else 'first'}"
