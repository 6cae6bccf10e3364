"""Cutting long audio into pieces that a network can take whole."""

from collections.abc import Iterable, Iterator

import numpy as np

from ..readers.audio import Samples

_PAUSE_SECONDS = 0.2


def pieces(blocks: Iterable[Samples], longest: int, rate: int) -> Iterator[Samples]:
    """Pieces of at most `longest` samples. Each ends at its quietest moment between 50% and 90% of that length."""
    held = np.zeros(0, np.float32)
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) > longest:
            first, last = longest // 2, longest * 9 // 10
            cut = max(1, first + _quietest(held[first:last], min(round(_PAUSE_SECONDS * rate), longest // 10)))
            yield held[:cut]
            held = held[cut:]
    if len(held):
        yield held


def _quietest(samples: Samples, width: int) -> int:
    if not width:
        return 0
    # Differences, unlike the samples, are deaf to hum and to an offset.
    energy = np.cumsum(np.square(np.diff(samples, prepend=samples[0]), dtype=np.float64))
    return int((energy[width:] - energy[:-width]).argmin()) + width // 2
