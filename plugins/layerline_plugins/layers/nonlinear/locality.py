"""Finds out whether a stranger's activation works on each frame alone, as nearly all do."""

from collections.abc import Callable

import torch

from layerline import Shape

_FRAMES, _ROWS = 12, 3


def keeps_frames_apart(build: Callable[[], torch.nn.Module], x: Shape) -> bool:
    """Whether every slice along time and the batch gives, alone, what it gives as part of the whole."""
    dims = [3 - axis for axis in (x.time, x.batch) if axis is not None]
    sizes = list(x.at(1, 1)[::-1])
    for dim, size in zip(dims, (_FRAMES, _ROWS), strict=False):
        sizes[dim] = size
    with torch.no_grad(), torch.random.fork_rng([]):
        module = build().eval()
        sample = 3 * torch.randn(sizes, generator=torch.Generator().manual_seed(0))
        whole = module(sample.clone())
        for dim in dims:
            try:
                apart = torch.cat([module(part.clone()) for part in sample.split(1, dim)], dim)
            except (RuntimeError, ValueError):
                return False
            if apart.shape != whole.shape or not torch.allclose(apart, whole, atol=1e-5, equal_nan=True):
                return False
    return True
