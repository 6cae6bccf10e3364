"""Audio to text from Python: a model put together with its features, tokens and decoder."""

import itertools
import warnings
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from layerline import Error
from layerline.files import StrPath

from ..readers.sound.channels import Mixer
from .alignment.aligning import aligned, check_aligns
from .assembling import Options, open_model, pipeline_for, streams_words, with_language
from .audio.recordings import Input, Recording, channels_of, recordings_in
from .decoding.beam_settings import Beam
from .live import Session, Sessions, for_live_audio, sentences
from .pipeline import Pipeline
from .settings import speech_settings
from .spelling.targets import Targets
from .transcript import Transcript, Word

if TYPE_CHECKING:
    import torch

    from layerline import Model


def transcribe(model: "Model | StrPath", *inputs: Input | list[Input], **options: Unpack[Options]) -> list[Transcript]:
    """A transcript for each recording in `inputs`: sound files, folders or lists, bytes, or `(samples, rate)`.

    One that cannot be read gives a warning and a transcript with an `error`, and the others are still done.
    """
    transcripts = list(Transcriber(model, **options).transcribe(*inputs))
    for transcript in transcripts:
        if transcript.error:
            warnings.warn(str(transcript.error), stacklevel=2)
    return transcripts


class Transcriber:
    """A model, a model folder or a checkpoint, loaded once for many calls."""

    def __init__(self, model: "Model | StrPath", **options: Unpack[Options]) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}; those of the beam search go in beam=Beam()")
        self._options, self._pipeline = options, pipeline_for(open_model(model, options), options)
        self._pipeline.emitter.runner.is_one_job = False

    @property
    def rate(self) -> int:
        """The model's sample rate, to which all audio is converted."""
        return self._pipeline.rate

    def transcribe(self, *inputs: Input | list[Input], language: str | None = None) -> Iterator[Transcript]:
        """The transcripts in order, as they are done. One of a recording that cannot be read has an `error`.

        `language` holds for this call alone.
        """
        return self._for(language).transcripts(recordings_in(inputs, self._pipeline.column_names))

    def session(self, *, language: str | None = None) -> Session:
        """For pushing in the audio of one recording as it comes."""
        return Session(self._for(language))

    def sessions(self, *, language: str | None = None) -> Sessions[Any]:
        """For pushing in the audio of several recordings as it comes."""
        return Sessions(self._for(language))

    def align(self, audio: Input, text: str) -> Transcript:
        """The words of a known text, each with its time in one recording and a confidence."""
        recordings = recordings_in([audio], self._pipeline.column_names)
        if len(recordings) != 1:
            raise Error(f"a text is aligned to one recording, and this names {len(recordings):,}")
        check_aligns(self._pipeline)
        self._pipeline.emitter.prepare_for(recordings)
        return aligned(self._pipeline, recordings[0], text)

    def stream(self, blocks: Iterable[ArrayLike]) -> Iterator[Word]:
        """Each word as soon as it is certain, from blocks of samples at `rate` that may come as they are recorded."""
        emitter = self._pipeline.emitter
        scaler, mixer = Mixer(), Mixer(emitter.channel)
        chunks = (mixer.mono(channels_of(block, self.rate, self.rate, scaler)) for block in blocks)
        sound = emitter.sound_of(Recording("the stream", (np.zeros(0), self.rate)))
        if streams_words(self._pipeline, self._options):
            return self._pipeline.streamed(chunks, sound)
        return itertools.chain.from_iterable(sentences(for_live_audio(self._pipeline), chunks, sound))

    def _for(self, language: str | None) -> Pipeline:
        return with_language(self._pipeline, language) if language else self._pipeline


def decode(model: "Model", features: "torch.Tensor") -> list[int]:
    """One utterance `(T, NFEAT)` to the classes that greedy decoding gives, without blanks or the end."""
    from .emissions.inspecting import emissions_of

    settings, emissions = speech_settings(model), emissions_of(model, features)
    if model.decoder and settings.decoder != "greedy":
        options = Options(backend="torch", segmenter="none", beam=Beam(beamsize=1))
        return pipeline_for(open_model(model, options), options).decoder.best_path(emissions)
    kind = settings.criterion.loss_class
    classes = kind.classes_of(model) if model.parts else emissions.shape[1]
    blank = Targets(model.tokens, settings).tokens.blank if model.tokens else classes - 1 if kind.has_blank else None
    path = settings.criterion.learned_loss(model, classes, blank).to(emissions.device).best_path(emissions)
    merged = [index for index, _ in itertools.groupby(path)] if kind.merges_repeats else path
    return [index for index in merged if index != blank]
