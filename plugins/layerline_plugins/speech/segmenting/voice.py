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
# Live audio is looked at four times a second.
_LIVE_STEPS = 8
_USUAL_PEAK, _QUIET_PEAK = 0.3, 0.05


class VoiceSegmenter(Segmenter):
    finds_speech = True

    def __init__(self, settings: SegmenterSettings) -> None:
        super().__init__(settings)
        self._detector = Detector(settings.backend)
        self.step = max(1, round(settings.rate / STEPS_A_SECOND))

    def pieces(self, blocks: Iterable[Samples]) -> Iterator[tuple[int, Samples]]:
        settings, step = self.settings, self.step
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
        size, source, is_last = _WINDOW_STEPS * self.step, iter(blocks), False
        run_up = waiting = np.zeros(0, np.float32)
        while not is_last:
            samples, rest = head_of(itertools.chain([waiting], source), size)
            is_last = rest is None
            window, waiting = samples[:size], samples[size:]
            heard = np.concatenate([run_up, window])
            yield window, self.chances(heard)[len(run_up) // self.step :], is_last
            run_up = window[-_RUN_UP_STEPS * self.step :]

    def chances(self, samples: Samples) -> Samples:
        """The chance of speech in each step."""
        peaks = _peaks(samples, self.step)
        if not peaks.any():
            return peaks
        loudest = np.lib.stride_tricks.sliding_window_view(np.pad(peaks, _LEVELLING_STEPS // 2), _LEVELLING_STEPS)
        log_gains = np.log(_USUAL_PEAK / np.maximum(loudest.max(axis=1), _USUAL_PEAK / _MOST_GAIN))
        faded = np.convolve(np.pad(log_gains, _FADING_STEPS // 2, "edge"), np.ones(_FADING_STEPS), "valid")
        gains = np.exp(faded / _FADING_STEPS)
        middles = (np.arange(len(peaks)) + 0.5) * self.step
        levelled = (samples * np.interp(np.arange(len(samples)), middles, gains)).astype(np.float32)
        if self.settings.rate != RATE:
            levelled = soxr.resample(np.pad(levelled, (0, -len(samples) % self.step)), self.step, STEP)
        return self._detector.chances(levelled)[: len(peaks)]


class LiveVoice:
    """Cuts audio that is still being recorded. A piece is given once the pause after it is certain.

    It looks after every few steps, so that the pieces do not depend on the sizes of the chunks.
    """

    def __init__(self, segmenter: VoiceSegmenter) -> None:
        self._segmenter, self._step, self._start = segmenter, segmenter.step, 0
        self._waiting = self._recent = self._samples = self._chances = np.zeros(0, np.float32)

    def push(self, samples: Samples | None) -> list[tuple[int, Samples]]:
        """The pieces that end with these samples or, with None, with the recording, each after its first's index."""
        if samples is None:
            return self._look(self._waiting, is_last=True)
        waiting, size = np.concatenate([self._waiting, samples]), _LIVE_STEPS * self._step
        *whole, self._waiting = np.split(waiting, range(size, len(waiting) + 1, size))
        return [piece for new in whole for piece in self._look(new, is_last=False)]

    def _look(self, new: Samples, *, is_last: bool) -> list[tuple[int, Samples]]:
        step, settings = self._step, self._segmenter.settings
        # A step is levelled by what follows it too, so the latest ones are rated again.
        heard, again = np.concatenate([self._recent, new]), min(_LEVELLING_STEPS // 2, len(self._chances))
        rated = self._segmenter.chances(heard)[len(self._recent) // step - again :]
        samples = np.concatenate([self._samples, new])
        chances = np.concatenate([self._chances[: len(self._chances) - again], rated])
        longest = max(1, settings.longest(_LONGEST_SECONDS) // step)
        spans = Detection(chances, _peaks(samples, step), settings).utterances(longest)
        ready = [span for span in spans if is_last or span[1] < len(chances)]
        pieces = [(first, _at_usual_level(piece)) for first, piece in cut_out(samples, self._start, step, ready)]
        done = ready[-1][1] if ready else 0 if spans else max(0, len(chances) - _RUN_UP_STEPS)
        self._samples, self._chances, self._start = samples[done * step :], chances[done:], self._start + done * step
        self._recent = heard[-_RUN_UP_STEPS * step :]
        return pieces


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
