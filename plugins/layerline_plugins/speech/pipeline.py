"""Samples to words: whole utterances in batches, long audio in pieces, and streams."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import attrs
import numpy as np
import torch

import layerline
from layerline import Diagnostic, Error, InputError, Place

from .cutting import Samples, pieces
from .decoder import Decoder
from .front_end import FrontEnd
from .network import Network
from .recordings import Recording
from .settings import SpeechSettings
from .targets import Targets
from .transcript import Transcript, Word
from .words import Segment

# The longest utterances of the usual corpora are taken whole. Shorter pieces make attention cheaper.
_WHOLE_SECONDS = 40
_PIECE_SECONDS = 20
_BLOCK_SECONDS = 10
_POOL_SECONDS = 120
_POOL_PIECES = 8
_PAUSE_SECONDS = 0.25

_Recordings = list[tuple[Recording, Samples]]


@attrs.frozen
class Pipeline:
    settings: SpeechSettings
    front_end: FrontEnd
    network: Network
    targets: Targets
    decoder: Decoder
    segment: float | None
    pause: float | None
    channel: int | None

    @property
    def rate(self) -> int:
        return self.front_end.rate

    def transcripts(self, recordings: Sequence[Recording]) -> Iterator[Transcript]:
        """The transcripts in order. Short recordings are gathered, so that those of like length share a batch."""
        seconds = [recording.seconds() for recording in recordings]
        streams = self._streams_long_audio
        whole = sum(own for own in seconds if not (streams and own > _WHOLE_SECONDS))
        self.network.compile_if_worthwhile(whole * self.rate / self.front_end.hop)
        waiting: _Recordings = []
        samples = 0
        for recording in recordings:
            result = self._read_or_transcribe(recording)
            if not isinstance(result, Transcript):
                waiting.append((recording, result))
                samples += len(result)
            if isinstance(result, Transcript) or samples >= _POOL_SECONDS * self.rate:
                yield from self._transcribe_batch(waiting)
                waiting, samples = [], 0
            if isinstance(result, Transcript):
                yield result
        yield from self._transcribe_batch(waiting)

    def streamed(self, blocks: Iterable[Samples], place: Place, start: float = 0) -> Iterator[Word]:
        """The words of audio that begins `start` seconds into its file."""
        first = round(start * self.rate)
        features, network, search = self.front_end.stream(), layerline.stream(self.network.model), self.decoder.start()
        assert features is not None
        total = 0
        for block in itertools.chain(blocks, [None]):
            last, samples = block is None, np.zeros(0, np.float32) if block is None else block
            total += len(samples)
            if last and self._warn_if_too_short(place, total):
                return
            emissions = network.push(features.push(samples, last=last))
            emissions = torch.cat([emissions, network.finish()]) if last else emissions
            yield from self._with_times(
                search.push(_checked_finite(place, emissions), last=last), 1, first, first + total
            )

    @property
    def column_names(self) -> list[str]:
        """What the table that the model learned from called its audio and its text, if it named them."""
        return [column.name for column in self.settings.columns]

    @property
    def _streams_long_audio(self) -> bool:
        timing = self.network.model.report.timing
        can_stream = self.front_end.stream() is not None and timing.streamable and not timing.longest
        return can_stream and self.network.runs_module and not (self.segment or self.pause)

    def _read_or_transcribe(self, recording: Recording) -> Samples | Transcript:
        """The samples of a short recording, to be batched. For a long one, or one that fails, its transcript."""
        whole = 0 if self.pause else self._most_samples(_WHOLE_SECONDS)
        blocks, head = recording.blocks(self.rate, _BLOCK_SECONDS, self.channel), [np.zeros(0, np.float32)]
        try:
            for block in blocks:
                head.append(block)
                if sum(map(len, head)) > max(whole, self._fewest_samples):
                    return Transcript(
                        recording.id, tuple(self._transcribe_long(recording, itertools.chain(head, blocks)))
                    )
        except Error as error:
            return Transcript(recording.id, error=error)
        samples = np.concatenate(head)
        return Transcript(recording.id) if self._warn_if_too_short(recording.place, len(samples)) else samples

    def _transcribe_long(self, recording: Recording, blocks: Iterable[Samples]) -> Iterator[Word]:
        if self._streams_long_audio:
            yield from self.streamed(blocks, recording.place, recording.start)
            return
        cut = pieces(blocks, self.rate, self._most_samples(_PIECE_SECONDS), self.pause or _PAUSE_SECONDS)
        usable = ((start, samples) for start, samples in cut if len(samples) >= self._fewest_samples)
        while pool := list(itertools.islice(usable, _POOL_PIECES)):
            found = self.network.emissions([self.front_end.features_of(samples) for _, samples in pool])
            for (start, samples), emissions in zip(pool, found, strict=True):
                yield from self._decode(recording, emissions, start, len(samples)).words

    def _transcribe_batch(self, waiting: _Recordings) -> Iterator[Transcript]:
        try:
            found = self.network.emissions([self.front_end.features_of(samples) for _, samples in waiting])
        except InputError as error:
            # The network refuses some length, so each recording is tried alone.
            for one in waiting:
                alone = Transcript(one[0].id, error=_refusal_of(one[0], error))
                yield from self._transcribe_batch([one]) if len(waiting) > 1 else [alone]
            return
        for (recording, samples), emissions in zip(waiting, found, strict=True):
            try:
                yield self._decode(recording, emissions, 0, len(samples))
            except Error as error:
                yield Transcript(recording.id, error=error)

    def _decode(self, recording: Recording, emissions: torch.Tensor, start: int, samples: int) -> Transcript:
        search, start = self.decoder.start(), start + round(recording.start * self.rate)
        segments = search.push(_checked_finite(recording.place, emissions), last=True)
        words = self._with_times(segments, self.front_end.frames(samples) / len(emissions), start, start + samples)
        return Transcript(recording.id, tuple(words), letters=search.letters)

    def _samples_per_output(self, observed_stride: float) -> float:
        return (self.network.model.report.stride or observed_stride) * self.front_end.hop

    def _with_times(self, segments: list[Segment], observed_stride: float, start: int, end: int) -> list[Word]:
        """Words with their times, in audio that runs from the sample `start` to `end`."""

        def seconds(frames: int) -> float:
            return round(min(start + frames * self._samples_per_output(observed_stride), end) / self.rate, 3)

        return [Word(word.text, seconds(word.start), seconds(word.end)) for word in segments]

    def _most_samples(self, usual_seconds: float) -> int:
        wanted, frames = round((self.segment or usual_seconds) * self.rate), self.network.model.report.timing.longest
        return min(wanted, self.front_end.samples(frames)) if frames else wanted

    @property
    def _fewest_samples(self) -> int:
        return self.front_end.samples(self.network.model.report.timing.shortest or 1)

    def _warn_if_too_short(self, place: Place, samples: int) -> bool:
        if samples < self._fewest_samples:
            held = f"lasts {1000 * samples / self.rate:.0f} ms" if samples else "is empty"
            needed = f"the model needs {1000 * self._fewest_samples / self.rate:.0f} ms"
            layerline.warn(f"the audio {held}, and {needed}, so there are no words", place=place)
        return samples < self._fewest_samples


def _refusal_of(recording: Recording, error: Error) -> Error:
    """The network's error, led by the recording even where it points into the architecture."""
    if error.diagnostic.place is None:
        return error.at(recording.place)
    return Error(Diagnostic("error", recording.place, "the network cannot take it"), *error.diagnostics)


def _checked_finite(place: Place, emissions: torch.Tensor) -> torch.Tensor:
    if not (emissions < torch.inf).all():
        raise Error("the network's scores are not finite numbers; its weights or the audio are damaged", place=place)
    return emissions
