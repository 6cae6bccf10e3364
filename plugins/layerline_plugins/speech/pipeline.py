"""Recordings to words. Short ones are gathered into batches."""

import statistics
from collections.abc import Iterable, Iterator, Sequence

import attrs
import numpy as np

from layerline import Diagnostic, Error, InputError, Place

from .cutting import Samples
from .decoder import Decoder, Search
from .emitting import Block, Emitter, Timeline, checked_finite
from .recordings import Recording
from .settings import SpeechSettings
from .targets import Targets
from .transcript import Transcript, Word

_POOL_SECONDS = 120

_Recordings = list[tuple[Recording, Samples]]


@attrs.frozen
class Pipeline:
    settings: SpeechSettings
    emitter: Emitter
    targets: Targets
    decoder: Decoder
    decoder_name: str

    @property
    def rate(self) -> int:
        return self.emitter.front_end.rate

    @property
    def column_names(self) -> list[str]:
        """What the table that the model learned from called its audio and its text, if it named them."""
        return [column.name for column in self.settings.columns]

    def transcripts(self, recordings: Sequence[Recording]) -> Iterator[Transcript]:
        """The transcripts in order. Short recordings are gathered, so that those of like length share a batch."""
        self.emitter.prepare_for(recordings)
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

    def streamed(self, chunks: Iterable[Samples], place: Place, start: float = 0) -> Iterator[Word]:
        """The words of audio that begins `start` seconds into its file."""
        return self._words(self.emitter.streamed(chunks, place, start), place, [])

    def _read_or_transcribe(self, recording: Recording) -> Samples | Transcript:
        """The samples of a short recording, to be batched. For a long one, or one that fails, its transcript."""
        try:
            found = self.emitter.read(recording)
            if isinstance(found, np.ndarray):
                return found
            languages: list[str] = []
            words = tuple(self._words(found, recording.place, languages))
            return Transcript(recording.id, words, language=statistics.mode(languages) if languages else None)
        except Error as error:
            return Transcript(recording.id, error=error)

    def _transcribe_batch(self, waiting: _Recordings) -> Iterator[Transcript]:
        try:
            blocks = self.emitter.utterances([(recording.start, samples) for recording, samples in waiting])
        except InputError as error:
            # The network refuses some length, so each recording is tried alone.
            for one in waiting:
                alone = Transcript(one[0].id, error=_refusal_of(one[0], error))
                yield from self._transcribe_batch([one]) if len(waiting) > 1 else [alone]
            return
        for (recording, _), block in zip(waiting, blocks, strict=True):
            try:
                search = self.decoder.start()
                words = tuple(_pushed(search, Timeline(), block, recording.place))
                yield Transcript(recording.id, words, letters=search.letters, language=search.language)
            except Error as error:
                yield Transcript(recording.id, error=error)

    def _words(self, blocks: Iterable[Block], place: Place, languages: list[str]) -> Iterator[Word]:
        utterance = None
        for block in blocks:
            utterance = utterance or (self.decoder.start(), Timeline())
            yield from _pushed(*utterance, block, place)
            languages += filter(None, [utterance[0].language])
            utterance = None if block.last else utterance


def _pushed(search: Search, timeline: Timeline, block: Block, place: Place) -> list[Word]:
    timeline.add(block)
    search.heard = block.frame_at(block.end)
    segments = search.push(checked_finite(place, block.emissions), last=block.last)
    return [Word(own.text, *timeline.span(own.start, own.end)) for own in segments]


def _refusal_of(recording: Recording, error: Error) -> Error:
    """The network's error, led by the recording even where it points into the architecture."""
    if error.diagnostic.place is None:
        return error.at(recording.place)
    return Error(Diagnostic("error", recording.place, "the network cannot take it"), *error.diagnostics)
