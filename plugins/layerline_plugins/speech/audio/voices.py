"""Tells channels that carry different speech, as the two sides of a call do, from those that carry the same sound."""

import bisect
import itertools
from collections.abc import Mapping, Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from ..arrays import Samples
from ..scripts import ends_sentence
from ..transcript import Word

_FRAME_SECONDS, _FRAMES_A_WINDOW = 0.032, 32
_LOWEST_HERTZ, _HIGHEST_HERTZ = 200, 4000
# In decibels: speech rises this far above its own quiet moments, as steady noise does not, and is above the second.
_LEAST_RANGE, _INAUDIBLE = 6, -85
# Spectrograms that correlate by more than this show the same sound, whatever its delay, phase or echo.
_ALIKE = 0.4
# In decibels: a copy that is so much quieter has only leaked from the other channel. A word that is within the second
# of the usual leak is taken for one.
_LEAK, _LEAK_SPREAD = 18, 6
_MOST_SHARED = 0.25
_TURN_PAUSE_SECONDS = 0.7
_SAME_TIME_SECONDS, _MOST_REPEATED = 0.3, 0.3


class ChannelComparison:
    """Compares each pair of channels, a second at a time."""

    def __init__(self, rate: int, channels: int) -> None:
        self._frame, self._channels = max(2, round(rate * _FRAME_SECONDS)), channels
        self._frames_a_second = rate / self._frame
        hertz = np.fft.rfftfreq(self._frame, 1 / rate)
        self._bins = (hertz >= min(_LOWEST_HERTZ, rate / 4)) & (hertz <= _HIGHEST_HERTZ)
        self._waiting = np.zeros((0, channels), np.float32)
        self._levels: list[Samples] = []
        # Each counts seconds. In `[i, j]`, both have the same sound; `i` has a sound that `j` lacks; it leaks into `j`.
        self._shared, self._alone, self._leaking, self._leak_sums = np.zeros((4, channels, channels))

    def add(self, block: Samples) -> None:
        """Take the next samples `(N, channels)`."""
        if block.shape[1] != self._channels:
            block = np.zeros((len(block), self._channels), np.float32)
        samples = np.concatenate([self._waiting, block])
        whole = len(samples) - len(samples) % self._frame
        frames, self._waiting = samples[:whole].T.reshape(self._channels, -1, self._frame), samples[whole:]
        window = np.hanning(self._frame).astype(np.float32) / self._frame
        spectra = np.abs(np.fft.rfft(frames * window)[:, :, self._bins]).astype(np.float32)
        levels = 10 * np.log10((spectra * spectra).sum(axis=2) + 1e-12)
        self._levels.append(levels)
        for part in np.array_split(np.arange(levels.shape[1]), max(1, round(levels.shape[1] / _FRAMES_A_WINDOW))):
            if len(part):
                self._compare(spectra[:, part], levels[:, part])

    def _compare(self, spectra: Samples, levels: Samples) -> None:
        quiet, loud = np.percentile(levels, [10, 95], axis=1)
        is_active = (loud - quiet > _LEAST_RANGE) & (loud > _INAUDIBLE)
        shapes = np.sqrt(spectra)
        shapes = (shapes - shapes.mean(axis=1, keepdims=True)).reshape(self._channels, -1)
        shapes /= np.maximum(np.linalg.norm(shapes, axis=1, keepdims=True), 1e-12)
        is_alike, louder_by = shapes @ shapes.T > _ALIKE, loud[:, None] - loud
        leaks = is_alike & is_active[:, None] & (louder_by >= _LEAK)
        self._shared += is_alike & (is_active[:, None] | is_active) & (np.abs(louder_by) < _LEAK)
        self._alone += (is_active[:, None] & ~is_alike) | leaks
        self._leaking += leaks
        self._leak_sums += leaks * louder_by

    def voices(self) -> list[list[int]]:
        """The channels of each voice. Those that hold only silence or steady noise belong to none, unless all do."""
        is_apart = (
            (self._alone > 0) & (self._alone.T > 0) & (self._shared <= _MOST_SHARED * (self._alone + self._alone.T))
        )
        groups: list[list[int]] = []
        for channel in np.flatnonzero(self._shared.diagonal()).tolist():
            if group := next((group for group in groups if not is_apart[channel, group].all()), None):
                group.append(channel)
            else:
                groups.append([channel])
        return groups or [list(range(self._channels))]

    def without_leaks(self, words: Sequence[Word], channel: int, start: float) -> list[Word]:
        """The channel's words, but for those that are only another's leak. Its samples began `start` seconds in."""
        others = np.flatnonzero(self._leaking[:, channel] > _MOST_SHARED * self._alone[:, channel])
        if not len(others):
            return list(words)
        leaks: NDArray[np.float64] = self._leak_sums[others, channel] / self._leaking[others, channel]
        levels = np.concatenate(self._levels, axis=1)

        def has_leaked(word: Word) -> bool:
            first, end = (round((time - start) * self._frames_a_second) for time in (word.start, word.end))
            loudest = levels[:, max(0, first - 2) : end + 3].max(axis=1, initial=_INAUDIBLE)
            return bool((loudest[others] - loudest[channel] > leaks - _LEAK_SPREAD).any())

        return [word for word in words if not has_leaked(word)]


def say_the_same(voices: Mapping[int, Sequence[Word]]) -> bool:
    """Whether two channels have many of the same words at the same times, however unlike they sound."""
    for fewer, more in itertools.combinations(sorted(filter(None, voices.values()), key=len), 2):
        starts = [word.start for word in more]

        def is_repeated(word: Word, more: Sequence[Word] = more, starts: list[float] = starts) -> bool:
            first, end = (bisect.bisect(starts, word.start + sign * _SAME_TIME_SECONDS) for sign in (-1, 1))
            return any(other.text.casefold() == word.text.casefold() for other in more[first:end])

        if sum(map(is_repeated, fewer)) > _MOST_REPEATED * len(fewer):
            return True
    return False


def in_turns(voices: Mapping[int, Sequence[Word]]) -> list[Word]:
    """The words of all channels, each with its channel. Each turn stays whole, and turns go by their start."""
    turns: list[list[Word]] = []
    for channel, words in voices.items():
        for index, word in enumerate(words):
            before = words[index - 1]
            if not index or word.start - before.end >= _TURN_PAUSE_SECONDS or ends_sentence(before.text, word.text):
                turns.append([])
            turns[-1].append(attrs.evolve(word, channel=channel))
    return [word for turn in sorted(turns, key=lambda turn: turn[0].start) for word in turn]
