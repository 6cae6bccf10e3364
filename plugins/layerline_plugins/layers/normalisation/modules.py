"""Norms, which leave a padded batch's padding out of their statistics."""

from typing import Any

import torch
from torch.nn import functional

from layerline import Frames, LayerError

from ..weighted.modules import like


class LayerNorm(torch.nn.LayerNorm):
    """Normalises over `axes`. The gain and bias are scalars or, with `size`, one for each feature."""

    def __init__(
        self, axes: tuple[int, ...], size: int | None = None, epsilon: float = 1e-5, affine: bool = True
    ) -> None:
        super().__init__(size or 1, epsilon, affine)
        self.dims, self.size = sorted(3 - axis for axis in axes), size

    def forward(self, x: torch.Tensor, frames: Frames | None = None) -> torch.Tensor:
        if frames and frames.time_dim in self.dims:
            y = _over_real_frames(x, self.dims, frames.mask, frames.time_dim, self.eps)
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
        return functional.layer_norm(x, shape, weight, bias, self.eps)

    def extra_repr(self) -> str:
        return f"dims={tuple(self.dims)}"


def _over_real_frames(x: torch.Tensor, dims: list[int], mask: torch.Tensor, time_dim: int, eps: float) -> torch.Tensor:
    """`x` normalised over `dims`, one of which is time, without the frames that `mask` leaves out."""
    wide = torch.where(mask, x, 0).to(torch.promote_types(x.dtype, torch.float32))
    per_frame = x.numel() // x.shape[time_dim]
    mean = wide.sum(dims, keepdim=True)
    count = mask.sum(time_dim, keepdim=True) * (per_frame // mean.numel())
    centred = torch.where(mask, wide - mean / count, 0)
    variance = centred.square().sum(dims, keepdim=True) / count
    return (centred * torch.rsqrt(variance + eps)).to(x.dtype)


class GroupNorm(torch.nn.GroupNorm):
    def forward(self, x: torch.Tensor, frames: Frames | None = None) -> torch.Tensor:
        grouped = torch.unflatten(x, 1, (self.num_groups, -1))
        if frames and frames.time_dim:
            y = _over_real_frames(grouped, [2, 3, 4], frames.mask[:, None], frames.time_dim + 1, self.eps)
        else:
            y = functional.layer_norm(grouped, grouped.shape[2:], eps=self.eps)
        return y.flatten(1, 2) * like(self.weight, x)[:, None, None] + like(self.bias, x)[:, None, None]


class _BatchNormOnAxes(torch.nn.Module):
    """Brings the features, which are dimensions `first` to `last`, to where `_normalised` has them."""

    first: int
    last: int
    num_features: int

    def _normalised(self, x: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    def _load_from_state_dict(self, *arguments: Any, **options: Any) -> None:
        # PyTorch's norms would add their count of batches, which is not among our saved weights.
        torch.nn.Module._load_from_state_dict(self, *arguments, **options)

    def forward(self, x: torch.Tensor, frames: Frames | None = None) -> torch.Tensor:
        flat = x.flatten(self.first, self.last)
        if frames and self.training:
            rows = flat.movedim(self.first, -1)
            real = frames.mask.flatten(self.first, self.last).squeeze(self.first).expand(rows.shape[:-1])
            y = torch.zeros_like(rows).index_put((real,), self._normalised(rows[real])).movedim(-1, self.first)
        else:
            y = self._normalised(flat.movedim(self.first, 1)).movedim(1, self.first)
        return torch.unflatten(y, self.first, x.shape[self.first : self.last + 1])


class BatchNorm(_BatchNormOnAxes, torch.nn.BatchNorm2d):
    running_mean: torch.Tensor
    running_var: torch.Tensor
    num_batches_tracked: torch.Tensor

    def __init__(self, size: int, axes: tuple[int, ...], momentum: float, epsilon: float, affine: bool) -> None:
        super().__init__(size, epsilon, momentum, affine)
        self.axes, self.first, self.last = axes, 3 - max(axes), 3 - min(axes)
        self.register_buffer("num_batches_tracked", self.num_batches_tracked, persistent=False)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if self.affine:
            torch.nn.init.uniform_(self.weight)

    def hand_over(self, successor: torch.nn.Module) -> None:
        """Teach the plain module that `convert_sync_batchnorm` puts in this one's place its axes and padded batches."""
        if type(successor) is torch.nn.SyncBatchNorm:
            successor.__class__ = SyncBatchNorm
            vars(successor).update(axes=self.axes, first=self.first, last=self.last)
            successor.register_buffer("num_batches_tracked", self.num_batches_tracked, persistent=False)

    def is_equivalent(self, other: torch.nn.Module) -> bool:
        """Whether a module of another class computes the same from the same weights and settings."""
        return isinstance(other, SyncBatchNorm)

    def forward(self, x: torch.Tensor, frames: Frames | None = None) -> torch.Tensor:
        if frames and self.training and torch.compiler.is_compiling() and self.momentum is not None:
            return self._over_real_frames(x, frames, self.momentum)
        return super().forward(x, frames)

    def _over_real_frames(self, x: torch.Tensor, frames: Frames, momentum: float) -> torch.Tensor:
        """The same by masked sums, since picking the real frames out would break a compiled graph."""
        dims = [dim for dim in range(4) if not self.first <= dim <= self.last]
        wide = frames.filled(x).to(torch.promote_types(x.dtype, torch.float32))
        count = frames.mask.expand(x.shape).sum(dims, keepdim=True)
        mean = wide.sum(dims, keepdim=True) / count
        centred = frames.filled(wide - mean)
        squares = centred.square().sum(dims, keepdim=True)
        with torch.no_grad():
            self.running_mean.lerp_(like(mean, self.running_mean).flatten(), momentum)
            self.running_var.lerp_(like(squares / (count - 1).clamp(min=1), self.running_var).flatten(), momentum)
        y = centred * torch.rsqrt(squares / count + self.eps)
        return like(
            frames.filled(y * self.weight.view(mean.shape) + self.bias.view(mean.shape)) if self.affine else y, x
        )

    def _normalised(self, x: torch.Tensor) -> torch.Tensor:
        if self.training and x.numel() == self.num_features:
            raise LayerError("in training, BN needs more than one value of each feature; give it a larger batch")
        wide = x if x.dtype in (torch.float32, torch.float64) else x.float()
        mean, variance = like(self.running_mean, wide), like(self.running_var, wide)
        weight, bias = (None if own is None else like(own, wide) for own in (self.weight, self.bias))
        # A momentum of None is PyTorch's way to ask for the plain average.
        momentum = self.momentum or 0
        if self.training and self.momentum is None:
            momentum = 1 / float(self.num_batches_tracked.add_(1))
        y = functional.batch_norm(wide, mean, variance, weight, bias, self.training, momentum, self.eps)
        if self.training and mean is not self.running_mean:
            self.running_mean.copy_(mean)
            self.running_var.copy_(variance)
        return like(y, x)

    def extra_repr(self) -> str:
        return str(self.num_features)


class SyncBatchNorm(_BatchNormOnAxes, torch.nn.SyncBatchNorm):
    def _normalised(self, x: torch.Tensor) -> torch.Tensor:
        wide = x if self.running_mean is None else like(x, self.running_mean)
        return like(torch.nn.SyncBatchNorm.forward(self, wide), x)


class RMSNorm(torch.nn.Module):
    """RMS norm over one dimension, with a gain for each feature."""

    def __init__(self, size: int, dim: int = 3, epsilon: float = 1e-6) -> None:
        super().__init__()
        self.dim, self.epsilon = dim, epsilon
        self.weight = torch.nn.Parameter(torch.ones(size))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = functional.rms_norm(x.movedim(self.dim, 3), self.weight.shape, like(self.weight, x), self.epsilon)
        return y.movedim(3, self.dim)


class L2Norm(torch.nn.Module):
    def __init__(self, axis: int, epsilon: float) -> None:
        super().__init__()
        self.dim, self.epsilon = 3 - axis, epsilon

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        lengths: torch.Tensor = torch.linalg.vector_norm(x, dim=self.dim, keepdim=True)
        return x / lengths.clamp_min(self.epsilon)
