"""Audio to text from Python: a model put together with its features, tokens and decoder."""

import warnings
from collections.abc import Iterable, Iterator
from typing import TypedDict, Unpack

import torch
from numpy.typing import ArrayLike

import layerline
from layerline import Diagnostic, Error, Model, Place
from layerline.files import StrPath

from .beam_settings import Beam
from .decoder import DecoderSetup, decoders
from .features import Features
from .front_end import FrontEnd, audio_front_end
from .network import Network
from .pipeline import Pipeline
from .recordings import Input, mono, recordings_in
from .settings import SpeechSettings, speech_settings
from .targets import Targets
from .tokens import Tokens, read_tokens
from .transcript import Transcript, Word


class Options(TypedDict, total=False):
    """The options of `core transcribe`, with those of the beam search in `beam`."""

    tokens: StrPath | None
    decoder: str | None
    beam: Beam | None
    dialect: str | None
    backend: str
    precision: str
    batchsize: int
    segment: float | None
    pause: float | None
    channel: int | None


def transcribe(model: Model | StrPath, *inputs: Input | list[Input], **options: Unpack[Options]) -> list[Transcript]:
    """A transcript for each recording in `inputs`: sound files, folders or lists of them, or `(samples, rate)`.

    One that cannot be read gives a warning and a transcript with an `error`, and the others are still done.
    """
    transcripts = list(Transcriber(model, **options).transcribe(*inputs))
    for transcript in transcripts:
        if transcript.error:
            warnings.warn(str(transcript.error), stacklevel=2)
    return transcripts


class Transcriber:
    """A model, a model folder or a checkpoint, loaded once for many calls."""

    def __init__(self, model: Model | StrPath, **options: Unpack[Options]) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}; those of the beam search go in beam=Beam()")
        self._pipeline = pipeline_for(model, options)

    @property
    def rate(self) -> int:
        """The model's sample rate, to which all audio is converted."""
        return self._pipeline.rate

    def transcribe(self, *inputs: Input | list[Input]) -> Iterator[Transcript]:
        """The transcripts in order, as they are done. One of a recording that cannot be read has an `error`."""
        return self._pipeline.transcripts(recordings_in(inputs, self._pipeline.column_names))

    def stream(self, blocks: Iterable[ArrayLike]) -> Iterator[Word]:
        """Each word as soon as it is certain, from blocks of samples at `rate` that may come as they are recorded."""
        check_streams(self._pipeline)
        place, channel = Place("the stream"), self._pipeline.channel
        return self._pipeline.streamed((mono(block, self.rate, self.rate, channel, place) for block in blocks), place)


def pipeline_for(source: Model | StrPath, options: Options, name: StrPath | None = None) -> Pipeline:
    """The pipeline of a model or a path. `name` is the path of a model that is already loaded, for errors."""
    segment, pause, beam = options.get("segment"), options.get("pause"), options.get("beam")
    for option, seconds, least in (("segment", segment, 0.5), ("pause", pause, 0.1)):
        if seconds is not None and not least <= seconds <= 86_400:
            raise Error(f"--{option} is in seconds, from {least} to 86400, and cannot be {seconds}")
    model = source if isinstance(source, Model) else layerline.load(source, options.get("dialect"))
    name = name if isinstance(source, Model) else source
    try:
        settings = speech_settings(model)
        front_end = audio_front_end(settings)
        targets = _targets(model, settings, options.get("tokens"), beam)
        _check_classes(model, front_end, targets.tokens)
        loss = settings.criterion.learned_loss(model, len(targets.tokens), targets.tokens.blank)
    except Error as error:
        raise (error if name is None else error.at(name)) from None
    chosen = options.get("decoder") or ("beam" if beam else settings.decoder)
    frames_per_second = front_end.rate / front_end.hop / (model.report.stride or 1)
    decoder = decoders[chosen](DecoderSetup(targets, loss, frames_per_second, beam))
    backend, precision = options.get("backend", "auto"), options.get("precision", "fp32")
    network = Network(model, backend, precision, options.get("batchsize", 32))
    return Pipeline(settings, front_end, network, targets, decoder, segment, pause, options.get("channel"))


def check_streams(pipeline: Pipeline) -> None:
    """Refuse a model that cannot stream, with the setting and the lines at fault."""
    model = pipeline.network.model
    if not pipeline.network.runs_module:
        raise Error("a stream runs on the backend torch in fp32; leave out --backend and --precision")
    faults: list[Diagnostic] = []
    if pipeline.front_end.stream() is None:
        reason = f"the front end {pipeline.front_end.settings.kind} reads the whole utterance"
        if isinstance(pipeline.front_end, Features):
            setting = pipeline.settings.names["left"]
            reason = f"they are normalised over the whole utterance, since it was trained without {setting}"
        faults.append(Diagnostic("error", None, f"the model's features cannot stream: {reason}"))
    try:
        layerline.stream(model)
    except Error as error:
        faults += error.diagnostics
    if faults:
        raise Error(*faults)


def _targets(model: Model, settings: SpeechSettings, tokens: StrPath | None, beam: Beam | None) -> Targets:
    lines = read_tokens(tokens) if tokens else model.tokens
    if lines is None:
        hint = f"; it was trained with {settings.tokens_file}" if settings.tokens_file else ""
        raise Error(f"the model does not hold its tokens, so give their file with --tokens{hint}")
    lexicon, most_words = (beam.lexicon, beam.maxword if beam.maxword > 0 else None) if beam else (None, None)
    return Targets(lines, settings, lexicon=lexicon, most_words=most_words, source=str(tokens or "the tokens file"))


def _check_classes(model: Model, front_end: FrontEnd, tokens: Tokens) -> None:
    # A layer that states no reach may need more frames than the report knows of.
    timing, usual = model.report.timing, front_end.frames(front_end.rate // 2)
    silence = torch.zeros(max(timing.shortest or 1, min(usual, timing.longest or usual)), front_end.nfeat)
    classes = Network(model, "torch", "fp32", 1).emissions([silence])[0].shape[1]
    if classes != len(tokens):
        added = f" and {' '.join(tokens.names[len(tokens.lines) :])}" if len(tokens) > len(tokens.lines) else ""
        raise Error(
            f"the network has {classes:,} classes, but the {len(tokens.lines):,} lines of {tokens.source}{added} "
            f"make {len(tokens):,}; it needs the tokens that it was trained with"
        )
