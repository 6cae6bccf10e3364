"""Batch norm and layer norm, which leave a padded batch's padding out of their statistics."""

import torch
from torch.nn import functional

from layerline import Frames, LayerError

from .weighted import like


class LayerNorm(torch.nn.Module):
    """Normalises over `axes`. The gain and bias are scalars or, with `size`, one for each feature."""

    def __init__(
        self, axes: tuple[int, ...], size: int | None = None, epsilon: float = 1e-5, affine: bool = True
    ) -> None:
        super().__init__()
        self.dims = sorted(3 - axis for axis in axes)
        self.size, self.epsilon = size, epsilon
        self.weight = torch.nn.Parameter(torch.ones(size or 1)) if affine else None
        self.bias = torch.nn.Parameter(torch.zeros(size or 1)) if affine else None

    def forward(self, x: torch.Tensor, frames: Frames | None = None) -> torch.Tensor:
        if frames and frames.time_dim in self.dims:
            y = self._over_real_frames(x, frames)
        else:
            last = list(range(4 - len(self.dims), 4))
            y = self._over_last(x.movedim(self.dims, last)).movedim(last, self.dims)
        if self.size or self.weight is None or self.bias is None:
            return y
        return y * like(self.weight, x) + like(self.bias, x)

    def _over_last(self, x: torch.Tensor) -> torch.Tensor:
        shape = x.shape[-len(self.dims) :]
        weight, bias = (
            like(own, x).view(shape) if self.size and own is not None else None for own in (self.weight, self.bias)
        )
        return functional.layer_norm(x, shape, weight, bias, self.epsilon)

    def _over_real_frames(self, x: torch.Tensor, frames: Frames) -> torch.Tensor:
        wide = frames.filled(x).to(torch.promote_types(x.dtype, torch.float32))
        per_frame = x.numel() // x.shape[frames.time_dim]
        mean = wide.sum(self.dims, keepdim=True)
        count = frames.mask.sum(frames.time_dim, keepdim=True) * (per_frame // mean.numel())
        centred = frames.filled(wide - mean / count)
        variance = centred.square().sum(self.dims, keepdim=True) / count
        return (centred * torch.rsqrt(variance + self.epsilon)).to(x.dtype)

    def extra_repr(self) -> str:
        return f"dims={tuple(self.dims)}"


class BatchNorm(torch.nn.Module):
    running_mean: torch.Tensor
    running_var: torch.Tensor

    def __init__(self, size: int, axes: tuple[int, ...], momentum: float, epsilon: float, affine: bool) -> None:
        super().__init__()
        self.first, self.last = 3 - max(axes), 3 - min(axes)
        self.size, self.momentum, self.epsilon = size, momentum, epsilon
        self.weight = torch.nn.Parameter(torch.rand(size)) if affine else None
        self.bias = torch.nn.Parameter(torch.zeros(size)) if affine else None
        self.register_buffer("running_mean", torch.zeros(size))
        self.register_buffer("running_var", torch.ones(size))

    def forward(self, x: torch.Tensor, frames: Frames | None = None) -> torch.Tensor:
        flat = x.flatten(self.first, self.last)
        if frames and self.training:
            rows = flat.movedim(self.first, -1)
            real = frames.mask.flatten(self.first, self.last).squeeze(self.first).expand(rows.shape[:-1])
            y = torch.zeros_like(rows).index_put((real,), self._normalised(rows[real])).movedim(-1, self.first)
        else:
            y = self._normalised(flat.movedim(self.first, 1)).movedim(1, self.first)
        return torch.unflatten(y, self.first, x.shape[self.first : self.last + 1])

    def _normalised(self, x: torch.Tensor) -> torch.Tensor:
        if self.training and x.numel() == self.size:
            raise LayerError("in training, BN needs more than one value of each feature; give it a larger batch")
        wide = x if x.dtype in (torch.float32, torch.float64) else x.float()
        mean, variance = like(self.running_mean, wide), like(self.running_var, wide)
        weight, bias = (None if own is None else like(own, wide) for own in (self.weight, self.bias))
        y = functional.batch_norm(wide, mean, variance, weight, bias, self.training, self.momentum, self.epsilon)
        if self.training and mean is not self.running_mean:
            self.running_mean.copy_(mean)
            self.running_var.copy_(variance)
        return like(y, x)

    def extra_repr(self) -> str:
        return str(self.size)
