"""Recordings to words. Short ones are gathered into batches."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import attrs
import numpy as np

from layerline import Diagnostic, Error, InputError, Place

from .arrays import as_tensor
from .cutting import Samples
from .decoder import ArraySearch, Decoder, DecoderSetup, Search
from .emitting import Block, Emitter, Timeline, checked_finite
from .recordings import Recording
from .settings import SpeechSettings
from .targets import Targets
from .transcript import Transcript, Word

_POOL_SECONDS = 120

_Recordings = list[tuple[Recording, Samples]]


@attrs.frozen
class Pipeline:
    setup: DecoderSetup
    emitter: Emitter
    decoder: Decoder
    decoder_name: str

    @property
    def settings(self) -> SpeechSettings:
        return self.setup.facts.settings

    @property
    def targets(self) -> Targets:
        return self.setup.targets

    @property
    def rate(self) -> int:
        return self.emitter.lengths.rate

    @property
    def column_names(self) -> list[str]:
        """What the table that the model learned from called its audio and its text, if it named them."""
        return [column.name for column in self.settings.columns]

    def transcripts(self, recordings: Sequence[Recording]) -> Iterator[Transcript]:
        """The transcripts in order. Short recordings are gathered, and are computed while the next ones are read."""
        self.emitter.prepare_for(recordings)
        worker, previous = ThreadPoolExecutor(1), iter(list[Transcript]())
        try:
            for waiting, other in self._pools(recordings):
                # A decoder takes all the cores itself, and would only be held up.
                yield from previous if self.setup.facts.has_decoder else ()
                blocks = worker.submit(self.emitter.utterances, [(own.start, samples) for own, samples in waiting])
                yield from previous
                previous = self._transcribe_batch(waiting, blocks.result)
                if other:
                    yield from previous
                    yield self._transcribe_alone(*other)
            yield from previous
        finally:
            worker.shutdown(cancel_futures=True)

    def streamed(self, chunks: Iterable[Samples], place: Place, start: float = 0) -> Iterator[Word]:
        """The words of audio that begins `start` seconds into its file."""
        return self._words(self.emitter.streamed(chunks, place, start), place, [])

    def _pools(
        self, recordings: Iterable[Recording]
    ) -> Iterator[tuple[_Recordings, tuple[Recording, Iterator[Block] | Error] | None]]:
        """Runs of short recordings with their samples, each with any long or faulty recording that ends it."""
        waiting: _Recordings = []
        samples = 0
        for recording in recordings:
            try:
                found: Samples | Iterator[Block] | Error = self.emitter.read(recording)
            except Error as error:
                found = error
            if isinstance(found, np.ndarray):
                waiting.append((recording, found))
                samples += len(found)
            if not isinstance(found, np.ndarray) or samples >= _POOL_SECONDS * self.rate:
                yield waiting, None if isinstance(found, np.ndarray) else (recording, found)
                waiting, samples = [], 0
        yield waiting, None

    def _transcribe_alone(self, recording: Recording, blocks: Iterator[Block] | Error) -> Transcript:
        if isinstance(blocks, Error):
            return Transcript(recording.id, error=blocks)
        try:
            languages: list[str] = []
            words = tuple(self._words(blocks, recording.place, languages))
            return Transcript(recording.id, words, language=statistics.mode(languages) if languages else None)
        except Error as error:
            return Transcript(recording.id, error=error)

    def _transcribe_batch(self, waiting: _Recordings, pending: Callable[[], list[Block]]) -> Iterator[Transcript]:
        try:
            blocks = pending()
        except InputError as error:
            # The network refuses some length, so each recording is tried alone.
            for recording, samples in waiting:
                again = partial(self.emitter.utterances, [(recording.start, samples)])
                refused = Transcript(recording.id, error=_refusal_of(recording, error))
                yield from self._transcribe_batch([(recording, samples)], again) if len(waiting) > 1 else [refused]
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
    emissions = checked_finite(place, block.emissions)
    if isinstance(search, ArraySearch):
        segments = search.push(emissions, last=block.last)
    else:
        segments = search.push(as_tensor(emissions), last=block.last)
    return [Word(own.text, *timeline.span(own.start, own.end)) for own in segments]


def _refusal_of(recording: Recording, error: Error) -> Error:
    """The network's error, led by the recording even where it points into the architecture."""
    if error.diagnostic.place is None:
        return error.at(recording.place)
    return Error(Diagnostic("error", recording.place, "the network cannot take it"), *error.diagnostics)
