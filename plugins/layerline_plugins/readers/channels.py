"""Several channels to one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import layerline
from layerline import Place

from .decoding import AudioError

# Channels that have nothing in common leave 1 / channels of their energy in the average.
_CANCELLED = 0.1


class Mixer:
    """Averages the channels of one recording, or picks `channel`, counting from 0."""

    def __init__(self, channel: int | None = None) -> None:
        self._channel = channel
        self._energy = self._expected = 0.0

    def mono(self, samples: NDArray[Any]) -> NDArray[np.float32]:
        """Floats or integers `(N, channels)` as floats `(N,)` between -1 and 1."""
        channels = samples.shape[1]
        if self._channel is not None and not 0 <= self._channel < channels:
            raise AudioError(f"there is no channel {self._channel}; it has {channels}, and they count from 0")
        if self._channel is not None or channels == 1:
            return _scaled(samples[:, self._channel or 0])
        scaled = _scaled(samples)
        with np.errstate(all="ignore"):
            average: NDArray[np.float32] = scaled.mean(axis=1)
            if len(samples):
                self._energy += len(samples) * float(average.var())
                self._expected += len(samples) * float(scaled.var(axis=0).mean()) / channels
        return average

    def warn_if_cancelled(self, place: Place) -> None:
        if self._energy < _CANCELLED * self._expected:
            layerline.warn(
                "its channels are in opposite phase, so they cancel out when they are averaged",
                place=place,
                help="pick one with --channel 0, or with the option channel=0 of the reader audio",
            )


def _scaled(samples: NDArray[Any]) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        floats = np.array(samples, np.float32, order="C")
    if samples.dtype.kind == "f":
        return floats
    half = np.float32(2.0 ** (8 * samples.dtype.itemsize - 1))
    return (floats - half if samples.dtype.kind == "u" else floats) / half
