"""Converts between the four axes of a network and rows of frames, `(B, T, features)`."""

import torch

from ..contract.shape import Shape


def from_rows(rows: torch.Tensor, shape: Shape) -> torch.Tensor:
    """`(B, T, features)` laid out as `shape`. If that has no axis for time or the batch, there is one frame or row."""
    free = [(dim, 3 - axis) for dim, axis in enumerate((shape.batch, shape.time)) if axis is not None]
    fixed = [size for size in reversed(shape.sizes) if isinstance(size, int)]
    x = rows.reshape(*(rows.shape[dim] for dim, _ in free), *fixed)
    return x.movedim(list(range(len(free))), [place for _, place in free])


def to_rows(y: torch.Tensor, shape: Shape) -> torch.Tensor:
    """A tensor of `shape` as `(B, T, features)`. Without a time axis it has one frame, and without a batch one row."""
    batch = None if shape.batch in (None, shape.time) else shape.batch
    leading = [3 - axis for axis in (batch, frames_axis(shape)) if axis is not None]
    sizes = [1 if axis is None else y.shape[3 - axis] for axis in (batch, frames_axis(shape))]
    return y.movedim(leading, list(range(len(leading)))).reshape(*sizes, -1)


def frames_axis(shape: Shape) -> int | None:
    """Time or, in an output `(NLABEL, frames, B, 1)` whose frames do not depend on the length, axis 1."""
    return 1 if shape.time is None and shape.batch == 2 else shape.time
