"""Audio to text from Python: a model put together with its features, tokens and decoder."""

import warnings
from collections.abc import Iterable, Iterator
from typing import TypedDict, Unpack

import torch
from numpy.typing import ArrayLike

import layerline
from layerline import Diagnostic, Error, Model, Place
from layerline.files import StrPath

from .aligning import aligned
from .beam_settings import Beam
from .decoder import DecoderSetup, decoders
from .emitting import Emitter
from .features import Features
from .front_end import FrontEnd, audio_front_end
from .lm_words import words_of
from .network import Network
from .pipeline import Pipeline
from .recordings import Input, mono, recordings_in
from .settings import SpeechSettings, speech_settings
from .targets import Targets
from .tokens import Tokens, read_tokens
from .transcript import Transcript, Word

_BATCH_SECONDS = 40


class Options(TypedDict, total=False):
    """The options of `core transcribe`, with those of the beam search in `beam`."""

    tokens: StrPath | None
    decoder: str | None
    beam: Beam | None
    dialect: str | None
    language: str | None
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

    def align(self, audio: Input, text: str) -> Transcript:
        """The words of a known text, each with its time in one recording and a confidence."""
        recordings = recordings_in([audio], self._pipeline.column_names)
        if len(recordings) != 1:
            raise Error(f"a text is aligned to one recording, and this names {len(recordings):,}")
        return Transcript(recordings[0].id, aligned(self._pipeline, recordings[0], text))

    def stream(self, blocks: Iterable[ArrayLike]) -> Iterator[Word]:
        """Each word as soon as it is certain, from blocks of samples at `rate` that may come as they are recorded."""
        check_streams(self._pipeline)
        place, channel = Place("the stream"), self._pipeline.emitter.channel
        return self._pipeline.streamed((mono(block, self.rate, self.rate, channel, place) for block in blocks), place)


def pipeline_for(
    source: Model | StrPath, options: Options, name: StrPath | None = None, lexicon: StrPath | None = None
) -> Pipeline:
    """The pipeline of a model or a path. `name` is the path of a model that is already loaded, for errors."""
    segment, pause, beam = options.get("segment"), options.get("pause"), options.get("beam")
    for option, seconds, least in (("segment", segment, 0.5), ("pause", pause, 0.1)):
        if seconds is not None and not least <= seconds <= 86_400:
            raise Error(f"--{option} is in seconds, from {least} to 86400, and cannot be {seconds}")
    if isinstance(source, Model) and options.get("language") and name is None:
        raise Error("a language is picked when the model is loaded: layerline.load(name, language=...)")
    model = source if isinstance(source, Model) else load_model(source, options)
    name = name if isinstance(source, Model) else source
    try:
        settings = speech_settings(model)
        front_end = audio_front_end(settings)
        targets = _targets(model, settings, options.get("tokens"), beam, lexicon)
        _check_classes(model, front_end, targets.tokens)
        loss = settings.criterion.learned_loss(model, len(targets.tokens), targets.tokens.blank)
    except Error as error:
        raise (error if name is None else error.at(name)) from None
    chosen = options.get("decoder") or ("beam" if beam else settings.decoder)
    frames_per_second = front_end.rate / front_end.hop / (model.report.stride or 1)
    decoder = decoders[chosen](DecoderSetup(targets, loss, frames_per_second, beam))
    backend, precision = options.get("backend", "auto"), options.get("precision", "fp32")
    network = Network(
        model, backend, precision, options.get("batchsize", 32), _BATCH_SECONDS * front_end.rate // front_end.hop
    )
    return Pipeline(settings, Emitter(front_end, network, segment, pause, options.get("channel")), targets, decoder)


def load_model(path: StrPath, options: Options) -> Model:
    return layerline.load(path, options.get("dialect"), language=options.get("language"))


def check_streams(pipeline: Pipeline) -> None:
    """Refuse a model that cannot stream, with the setting and the lines at fault."""
    front_end, network = pipeline.emitter.front_end, pipeline.emitter.network
    if not network.runs_module:
        raise Error("a stream runs on the backend torch in fp32; leave out --backend and --precision")
    faults: list[Diagnostic] = []
    if front_end.stream() is None:
        reason = f"the front end {front_end.settings.kind} reads the whole utterance"
        if isinstance(front_end, Features):
            setting = pipeline.settings.names["left"]
            reason = f"they are normalised over the whole utterance, since it was trained without {setting}"
        faults.append(Diagnostic("error", None, f"the model's features cannot stream: {reason}"))
    try:
        layerline.stream(network.model)
    except Error as error:
        faults += error.diagnostics
    if faults:
        raise Error(*faults)


def _targets(
    model: Model, settings: SpeechSettings, tokens: StrPath | None, beam: Beam | None, lexicon: StrPath | None
) -> Targets:
    lines = read_tokens(tokens) if tokens else model.tokens
    if lines is None and model.architecture.nlabel == 0:
        raise Error(
            "this is a pretrained encoder with no head; fine-tune it on your transcripts with core train --init"
        )
    if lines is None:
        hint = f"; it was trained with {settings.tokens_file}" if settings.tokens_file else ""
        raise Error(f"the model does not hold its tokens, so give their file with --tokens{hint}")
    lexicon, most_words = (beam.lexicon, beam.maxword if beam.maxword > 0 else None) if beam else (lexicon, None)
    targets = Targets(lines, settings, lexicon=lexicon, most_words=most_words, source=str(tokens or "the tokens file"))
    if beam and beam.lm and beam.needs_lexicon and not lexicon:
        targets.use_words(words := words_of(beam.lm)[:most_words])
        if not targets.lexicon:
            raise Error("the model's tokens spell none of its words", place=beam.lm, help="spell them with --lexicon")
        if left := len(words) - len(targets.lexicon):
            layerline.warn(f"the tokens cannot spell {left:,} of its {len(words):,} words", place=beam.lm)
    return targets


def _check_classes(model: Model, front_end: FrontEnd, tokens: Tokens) -> None:
    # A layer that states no reach may need more frames than the report knows of.
    timing, usual = model.report.timing, front_end.frames(front_end.rate // 2)
    silence = torch.zeros(max(timing.shortest or 1, min(usual, timing.longest or usual)), front_end.nfeat)
    classes = Network(model, "torch", "fp32", 1, 1).emissions([silence])[0].shape[1]
    if classes != len(tokens):
        added = f" and {' '.join(tokens.names[len(tokens.lines) :])}" if len(tokens) > len(tokens.lines) else ""
        raise Error(
            f"the network has {classes:,} classes, but the {len(tokens.lines):,} lines of {tokens.source}{added} "
            f"make {len(tokens):,}; it needs the tokens that it was trained with"
        )
