"""Text from audio that is still being recorded, a sentence at a time, with any model."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Generic, TypeVar

import attrs
import numpy as np
from numpy.typing import ArrayLike

from layerline import Error

from ..readers.sound.channels import Mixer
from .arrays import Samples
from .audio.recordings import Recording, channels_of
from .audio.sound import Sound
from .emissions.emitting import Piece
from .pipeline import Pipeline
from .segmenting.voice import LiveVoice, VoiceSegmenter
from .transcript import Word
from .transcription import Transcription

Key = TypeVar("Key", bound=Hashable)

# The length of the job that the model gets ready for, in sentences of a few seconds.
_USUAL_JOB = [5.0] * 1000


class LostSpeechError(Error):
    """A decoder gave no text for some speech of a session. `words` are those that `finish` would have given."""

    words: Sequence[Word] = ()


def for_live_audio(pipeline: Pipeline) -> Pipeline:
    """The pipeline with a voice detector whose pieces never overlap, and with its model ready to run."""
    segmenter = VoiceSegmenter(attrs.evolve(pipeline.emitter.segmenter.settings, may_overlap=False))
    pipeline.emitter.runner.prepare_for(_USUAL_JOB)
    return attrs.evolve(pipeline, emitter=attrs.evolve(pipeline.emitter, segmenter=segmenter))


class _Caller:
    """One recording on its way through a pipeline `for_live_audio`."""

    def __init__(self, pipeline: Pipeline, sound: Sound) -> None:
        segmenter = pipeline.emitter.segmenter
        assert isinstance(segmenter, VoiceSegmenter)
        self._emitter, self._sound, self._voice = pipeline.emitter, sound, LiveVoice(segmenter)
        self.transcription = Transcription(sound, pipeline.emitter, pipeline.decoder)

    def pieces(self, samples: Samples | None) -> list[Piece]:
        """The sentences that have ended with these samples or, with None, with the recording."""
        return list(self._emitter.as_pieces(self._voice.push(samples), self._sound))


def sentences(pipeline: Pipeline, chunks: Iterable[Samples], sound: Sound) -> Iterator[list[Word]]:
    """The words of each sentence as soon as it has ended. Speech that a decoder lost is an error at the end."""
    caller, has_speech = _Caller(pipeline, sound), False

    def heard(samples: Samples | None) -> Iterator[list[Word]]:
        nonlocal has_speech
        for block in pipeline.blocks_of(caller.pieces(samples)):
            has_speech = True
            yield from filter(None, [caller.transcription.words_in(block)])

    for chunk in chunks:
        yield from heard(chunk)
    yield from heard(None)
    if not (has_speech or sound.warnings):
        sound.warn("no speech was found in it")
    if error := caller.transcription.error_for_gaps():
        raise error


class Sessions(Generic[Key]):
    """Live recordings under keys of your choice, for one thread at a time. Sentences that end together share a pass."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = for_live_audio(pipeline)
        self._open: dict[Key, tuple[_Caller, Mixer, Mixer]] = {}

    def __iter__(self) -> Iterator[Key]:
        return iter(self._open)

    def push(self, chunks: Mapping[Key, ArrayLike]) -> dict[Key, list[Word]]:
        """Each session's next samples, at the model's rate, to the words of the sentences that have ended.

        A new key opens a session. If any samples are refused, none are taken.
        """
        sessions = {key: self._open.get(key) or self._opened(key) for key in chunks}
        rate = self._pipeline.rate
        samples = {
            key: mixer.mono(channels_of(chunks[key], rate, rate, scaler))
            for key, (_, scaler, mixer) in sessions.items()
        }
        self._open |= sessions
        return self._words(samples)

    def finish(self, key: Key) -> list[Word]:
        """The words that remain. This closes the session, and raises `LostSpeechError` if it missed any speech."""
        if key not in self._open:
            return []
        try:
            words = self._words({key: None})[key]
        finally:
            caller = self._open.pop(key)[0]
        if error := caller.transcription.error_for_gaps():
            lost = LostSpeechError(*error.diagnostics)
            lost.words = words
            raise lost
        return words

    def _opened(self, key: Key) -> tuple[_Caller, Mixer, Mixer]:
        emitter = self._pipeline.emitter
        sound = emitter.sound_of(Recording(str(key), (np.zeros(0), self._pipeline.rate)))
        return _Caller(self._pipeline, sound), Mixer(), Mixer(emitter.channel)

    def _words(self, samples: Mapping[Key, Samples | None]) -> dict[Key, list[Word]]:
        pieces = [(key, piece) for key, chunk in samples.items() for piece in self._open[key][0].pieces(chunk)]
        words = {key: list[Word]() for key in samples}
        for (key, _), block in zip(pieces, self._pipeline.blocks_of([piece for _, piece in pieces]), strict=True):
            words[key] += self._open[key][0].transcription.words_in(block)
        return words


class Session:
    """One live recording. After `finish`, it is ready for the next."""

    _KEY = "the session"

    def __init__(self, pipeline: Pipeline) -> None:
        self._sessions = Sessions[str](pipeline)

    def push(self, samples: ArrayLike) -> list[Word]:
        """The next samples, at the model's rate, to the words of the sentences that have ended."""
        return self._sessions.push({self._KEY: samples})[self._KEY]

    def finish(self) -> list[Word]:
        """The words that remain."""
        return self._sessions.finish(self._KEY)
