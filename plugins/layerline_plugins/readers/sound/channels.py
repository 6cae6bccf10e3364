"""Samples of any type and any number of channels to one row of floats."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import layerline
from layerline import Place

from .track import AudioError

# Channels that have nothing in common leave 1 / channels of their energy in the average.
_CANCELLED = 0.1
_INVERTED_CORRELATION = -0.5
# Some programs write floats in the range of 16, 24 or 32-bit integers. Others go a little past 1, and mean it.
_FULL_SCALES, _HEADROOM = (1, 2**15, 2**23, 2**31), 16


class Mixer:
    """Averages the channels of one recording, or picks `channel`, counting from 0.

    A channel whose phase is opposite to that of the loudest one is inverted first, since the two would cancel out.
    """

    def __init__(self, channel: int | None = None) -> None:
        self._channel = channel
        self._energy = self._expected = self._peak = 0.0
        self._covariances: NDArray[Any] = np.zeros((0, 0))

    def mono(self, samples: NDArray[Any]) -> NDArray[np.float32]:
        """Floats or integers `(N, channels)` as floats `(N,)` between -1 and 1."""
        channels = samples.shape[1]
        if self._channel is not None and not 0 <= self._channel < channels:
            raise AudioError(f"there is no channel {self._channel}; it has {channels}, and they count from 0")
        if self._channel is not None or channels == 1 or not len(samples):
            return self.floats(samples[:, self._channel or 0])
        floats = self.floats(samples)
        with np.errstate(all="ignore"):
            rows = np.ascontiguousarray(floats.T)
            centred = rows - rows.mean(axis=1, keepdims=True)
            covariances = centred @ centred.T
            signs = self._signs(covariances)
            self._energy += float(signs @ covariances @ signs) / channels**2
            self._expected += float(covariances.trace()) / channels**2
            average: NDArray[np.float32] = (floats * signs if (signs < 0).any() else floats).mean(axis=1)
        return average

    def floats(self, samples: NDArray[Any]) -> NDArray[np.float32]:
        """Floats or integers of any shape as floats between -1 and 1."""
        with np.errstate(over="ignore"):
            floats = np.array(samples, np.float32, order="C")
        if samples.dtype.kind != "f":
            half = np.float32(2.0 ** (8 * samples.dtype.itemsize - 1))
            return (floats - half if samples.dtype.kind == "u" else floats) / half
        # A lone click says nothing of the scale, so a hundredth of the samples must be beyond the one before.
        if max(floats.max(initial=0), -floats.min(initial=0)) > max(self._peak, _HEADROOM):
            self._peak = max(self._peak, float(np.percentile(np.abs(floats), 99, method="lower")))
        scale = next((scale for scale in _FULL_SCALES if self._peak <= _HEADROOM * scale), 1)
        return floats if scale == 1 else floats / np.float32(scale)

    def warn_if_cancelled(self, place: Place) -> None:
        """Warn if the channels so far have cancelled out all the same, as three or more can."""
        if self._energy < _CANCELLED * self._expected:
            layerline.warn(
                "its channels cancel out when they are averaged",
                place=place,
                help="pick one with --channel 0, or with the option channel=0 of the reader audio",
            )

    def _signs(self, covariances: NDArray[np.float32]) -> NDArray[np.float32]:
        """1 or -1 for each channel, by all the sound so far. The first channel is never inverted."""
        total = self._covariances = covariances + (
            self._covariances if len(self._covariances) == len(covariances) else 0
        )
        loudest = total.diagonal().argmax()
        is_opposite = total[loudest] < _INVERTED_CORRELATION * np.sqrt(total[loudest, loudest] * total.diagonal())
        return np.where(is_opposite == is_opposite[0], 1, -1).astype(np.float32)
