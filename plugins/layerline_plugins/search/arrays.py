"""Scores as NumPy arrays, which need no torch, or as tensors, which stay on their device."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = Any


def on_host(x: Array) -> NDArray[Any]:
    """`x` as a NumPy array. That has no bfloat16, so narrow floats become float32."""
    if isinstance(x, np.ndarray):
        return x
    array: NDArray[Any] = (x.float() if x.is_floating_point() and x.element_size() < 4 else x).numpy(force=True)
    return array


def joined(parts: Sequence[Array]) -> Array:
    """Along the first dimension."""
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)

    import torch

    return torch.cat(list(parts))


def log_softmax(scores: Array) -> Array:
    """Along the last dimension."""
    if not isinstance(scores, np.ndarray):
        return scores.float().log_softmax(dim=-1)
    with np.errstate(invalid="ignore"):
        shifted = scores - scores.max(axis=-1, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def largest(scores: Array, count: int) -> tuple[list[list[float]], list[list[int]]]:
    """The `count` largest scores of each row, and their places. Only those leave the device."""
    values, places = largest_arrays(scores, count)
    return values.tolist(), places.tolist()


def largest_arrays(scores: Array, count: int) -> tuple[NDArray[Any], NDArray[Any]]:
    if count >= scores.shape[1]:
        return on_host(scores).copy(), np.broadcast_to(np.arange(scores.shape[1]), scores.shape)
    if not isinstance(scores, np.ndarray):
        values, places = scores.max(dim=1, keepdim=True) if count == 1 else scores.topk(count)
        return on_host(values), on_host(places)
    places = scores.argmax(axis=1)[:, None] if count == 1 else np.argpartition(scores, -count)[:, -count:]
    return np.take_along_axis(scores, places, axis=1), places
