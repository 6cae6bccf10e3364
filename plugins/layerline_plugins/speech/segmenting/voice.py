"""The segmenter that keeps speech alone, and makes an utterance of each stretch of it."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import soxr

from ..arrays import Samples, head_of
from .cutting import cut_out
from .detector import RATE, STEP, Detector
from .segmenter import Segmenter, SegmenterSettings
from .utterances import STEPS_A_SECOND, Detection

_LONGEST_SECONDS = 20
# The detector's memory starts anew for each window, so it first hears a little of the one before.
_WINDOW_STEPS, _RUN_UP_STEPS = 1000, 100
# The detector misses quiet speech, so it hears each second at one level.
_LEVELLING_STEPS, _FADING_STEPS, _MOST_GAIN = 31, 9, 1000
_USUAL_PEAK, _QUIET_PEAK = 0.3, 0.05


class VoiceSegmenter(Segmenter):
    finds_speech = True

    def __init__(self, settings: SegmenterSettings) -> None:
        super().__init__(settings)
        self._detector = Detector(settings.backend)
        self._step = max(1, round(settings.rate / STEPS_A_SECOND))

    def pieces(self, blocks: Iterable[Samples]) -> Iterator[tuple[int, Samples]]:
        settings, step = self.settings, self._step
        longest = max(1, settings.longest(_LONGEST_SECONDS) // step)
        samples, chances, start = np.zeros(0, np.float32), np.zeros(0, np.float32), 0
        for window, new_chances, is_last in self._windows(blocks):
            samples, chances = np.concatenate([samples, window]), np.concatenate([chances, new_chances])
            spans = Detection(chances, _peaks(samples, step), settings).utterances(longest)
            # What starts after this may yet grow, or be joined to speech that is still to come.
            settled = len(chances) if is_last else max(0, len(chances) - longest - _RUN_UP_STEPS)
            ready = [span for span in spans if span[0] < settled]
            for first, piece in cut_out(samples, start, step, ready):
                yield first, _at_usual_level(piece)
            done = max([settled, *(end for _, end in ready)])
            done = min([done, *(first for first, _ in spans if first >= settled)])
            samples, chances, start = samples[done * step :], chances[done:], start + done * step

    def _windows(self, blocks: Iterable[Samples]) -> Iterator[tuple[Samples, Samples, bool]]:
        """Windows of whole steps: the samples, the chance of speech in each step, and whether it is the last."""
        size, source, is_last = _WINDOW_STEPS * self._step, iter(blocks), False
        run_up = waiting = np.zeros(0, np.float32)
        while not is_last:
            samples, rest = head_of(itertools.chain([waiting], source), size)
            is_last = rest is None
            window, waiting = samples[:size], samples[size:]
            heard = np.concatenate([run_up, window])
            yield window, self._chances(heard)[len(run_up) // self._step :], is_last
            run_up = window[-_RUN_UP_STEPS * self._step :]

    def _chances(self, samples: Samples) -> Samples:
        peaks = _peaks(samples, self._step)
        if not peaks.any():
            return peaks
        loudest = np.lib.stride_tricks.sliding_window_view(np.pad(peaks, _LEVELLING_STEPS // 2), _LEVELLING_STEPS)
        log_gains = np.log(_USUAL_PEAK / np.maximum(loudest.max(axis=1), _USUAL_PEAK / _MOST_GAIN))
        faded = np.convolve(np.pad(log_gains, _FADING_STEPS // 2, "edge"), np.ones(_FADING_STEPS), "valid")
        gains = np.exp(faded / _FADING_STEPS)
        middles = (np.arange(len(peaks)) + 0.5) * self._step
        levelled = (samples * np.interp(np.arange(len(samples)), middles, gains)).astype(np.float32)
        if self.settings.rate != RATE:
            levelled = soxr.resample(np.pad(levelled, (0, -len(samples) % self._step)), self._step, STEP)
        return self._detector.chances(levelled)[: len(peaks)]


def _peaks(samples: Samples, step: int) -> Samples:
    """How far each step's samples swing about their middle."""
    if not len(samples):
        return samples
    steps = np.pad(samples, (0, -len(samples) % step), "edge").reshape(-1, step)
    return np.asarray(np.ptp(steps, axis=1) / 2, np.float32)


def _at_usual_level(samples: Samples) -> Samples:
    """Not every front end evens out the level, so a piece that is very quiet or beyond full scale is scaled."""
    peak = float(np.abs(samples).max(initial=0))
    return samples * np.float32(_USUAL_PEAK / peak) if 0 < peak < _QUIET_PEAK or peak > 2 else samples
