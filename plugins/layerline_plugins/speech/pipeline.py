"""Samples to words: whole utterances in batches, long audio in pieces, and streams."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import attrs
import numpy as np
import torch

import layerline
from layerline import Error, InputError, Place

from ..readers.audio import Samples
from .beam import BeamDecoder, BeamSearch
from .cutting import pieces
from .features import Features, FeatureStream
from .losses.loss import Loss
from .network import Network
from .recordings import Recording
from .targets import Targets
from .transcript import Transcript, Word
from .words import PathReader, Spoken

# The longest utterances of the usual corpora are taken whole. Shorter pieces make attention cheaper.
_WHOLE_SECONDS = 40
_PIECE_SECONDS = 20
_BLOCK_SECONDS = 10
_POOL_SECONDS = 120
_POOL_PIECES = 8
_PAUSE_SECONDS = 0.25
_LOOK_BACK_SECONDS = 2

_Waiting = list[tuple[Recording, Samples]]


class _Greedy:
    def __init__(self, loss: Loss, targets: Targets) -> None:
        self._search, self._reader = loss.search(), PathReader(targets)
        self.letters: list[Spoken] = []

    def push(self, emissions: torch.Tensor, *, last: bool = False) -> list[Spoken]:
        self.letters = self._reader.letters(self._search.push(emissions, last=last), last=last)
        return self._reader.joined(self.letters, last=last)


@attrs.frozen
class Pipeline:
    features: Features
    network: Network
    targets: Targets
    loss: Loss
    beam: BeamDecoder | None
    segment: float | None
    pause: float | None

    @property
    def rate(self) -> int:
        return self.features.settings.rate

    def transcripts(self, recordings: Sequence[Recording]) -> Iterator[Transcript]:
        """In order. Short recordings wait for one another, so that those of like length share a batch."""
        seconds = [recording.seconds() for recording in recordings]
        whole = sum(own for own in seconds if not (self._streams_long_audio and own > _WHOLE_SECONDS))
        self.network.expect(whole * self.rate / self.features.settings.hop)
        waiting: _Waiting = []
        samples = 0
        for recording in recordings:
            heard = self._heard(recording)
            if not isinstance(heard, Transcript):
                waiting.append((recording, heard))
                samples += len(heard)
            if isinstance(heard, Transcript) or samples >= _POOL_SECONDS * self.rate:
                yield from self._together(waiting)
                waiting, samples = [], 0
            if isinstance(heard, Transcript):
                yield heard
        yield from self._together(waiting)

    def streamed(self, blocks: Iterable[Samples], place: Place) -> Iterator[Word]:
        features, network, search = FeatureStream(self.features), layerline.stream(self.network.model), self._search()
        heard = 0
        for block in itertools.chain(blocks, [None]):
            last, samples = block is None, np.zeros(0, np.float32) if block is None else block
            heard += len(samples)
            if last and self._too_short(place, heard):
                return
            emissions = network.push(features.push(samples, last=last))
            emissions = torch.cat([emissions, network.finish()]) if last else emissions
            yield from self._timed(search.push(_finite(place, emissions), last=last), 1, 0, heard)

    @property
    def _streams_long_audio(self) -> bool:
        timing = self.network.model.report.timing
        can_stream = self.features.settings.local and timing.streamable and not timing.longest
        return can_stream and self.network.plain and not (self.segment or self.pause)

    def _heard(self, recording: Recording) -> Samples | Transcript:
        """The samples of a short recording. A long one, or one that fails, is finished here."""
        whole = 0 if self.pause else self._longest(_WHOLE_SECONDS)
        blocks, head = recording.blocks(self.rate, _BLOCK_SECONDS), [np.zeros(0, np.float32)]
        try:
            for block in blocks:
                head.append(block)
                if sum(map(len, head)) > max(whole, self._shortest):
                    return Transcript(recording.id, tuple(self._long(recording, itertools.chain(head, blocks))))
        except Error as error:
            return Transcript(recording.id, error=error)
        samples = np.concatenate(head)
        return Transcript(recording.id) if self._too_short(recording.place, len(samples)) else samples

    def _long(self, recording: Recording, blocks: Iterable[Samples]) -> Iterator[Word]:
        if self._streams_long_audio:
            yield from self.streamed(blocks, recording.place)
            return
        cut = pieces(blocks, self.rate, self._longest(_PIECE_SECONDS), self.pause or _PAUSE_SECONDS)
        usable = ((start, samples) for start, samples in cut if len(samples) >= self._shortest)
        while pool := list(itertools.islice(usable, _POOL_PIECES)):
            found = self.network.emissions([self.features.of(samples) for _, samples in pool])
            for (start, samples), emissions in zip(pool, found, strict=True):
                yield from self._decoded(recording, emissions, start, len(samples)).words

    def _together(self, waiting: _Waiting) -> Iterator[Transcript]:
        try:
            found = self.network.emissions([self.features.of(samples) for _, samples in waiting])
        except InputError as error:
            # The network refuses some length, so each recording is tried alone.
            for one in waiting:
                alone = Transcript(one[0].id, error=error.at(one[0].place))
                yield from self._together([one]) if len(waiting) > 1 else [alone]
            return
        for (recording, samples), emissions in zip(waiting, found, strict=True):
            try:
                yield self._decoded(recording, emissions, 0, len(samples))
            except Error as error:
                yield Transcript(recording.id, error=error)

    def _decoded(self, recording: Recording, emissions: torch.Tensor, start: int, samples: int) -> Transcript:
        search = self._search()
        spoken = search.push(_finite(recording.place, emissions), last=True)
        words = self._timed(spoken, self.features.settings.frames(samples) / len(emissions), start, start + samples)
        letters = tuple(letter.text for letter in search.letters) if isinstance(search, _Greedy) else None
        return Transcript(recording.id, tuple(words), letters=letters)

    def _search(self) -> _Greedy | BeamSearch:
        if not self.beam:
            return _Greedy(self.loss, self.targets)
        return self.beam.start(max(1, round(_LOOK_BACK_SECONDS * self.rate / self._frame_samples(1))))

    def _frame_samples(self, observed_stride: float) -> float:
        return (self.network.model.report.stride or observed_stride) * self.features.settings.hop

    def _timed(self, spoken: list[Spoken], observed_stride: float, start: int, end: int) -> list[Word]:
        """Words with their times, in audio that runs from the sample `start` to `end`."""

        def seconds(frames: int) -> float:
            return round(min(start + frames * self._frame_samples(observed_stride), end) / self.rate, 3)

        return [Word(word.text, seconds(word.start), seconds(word.end)) for word in spoken]

    def _longest(self, usual_seconds: float) -> int:
        wanted, frames = round((self.segment or usual_seconds) * self.rate), self.network.model.report.timing.longest
        return min(wanted, self.features.settings.samples(frames)) if frames else wanted

    @property
    def _shortest(self) -> int:
        return self.features.settings.samples(self.network.model.report.timing.shortest or 1)

    def _too_short(self, place: Place, samples: int) -> bool:
        if samples < self._shortest:
            held = f"lasts {1000 * samples / self.rate:.0f} ms" if samples else "is empty"
            needed = f"the model needs {1000 * self._shortest / self.rate:.0f} ms"
            layerline.warn(f"the audio {held}, and {needed}, so there are no words", place=place)
        return samples < self._shortest


def _finite(place: Place, emissions: torch.Tensor) -> torch.Tensor:
    if not (emissions < torch.inf).all():
        raise Error("the network's scores are not finite numbers; its weights or the audio are damaged", place=place)
    return emissions
