"""A model put together with its features, tokens and decoder, as the user's options say."""

import os
from pathlib import Path
from typing import TypedDict

import torch

import layerline
from layerline import Diagnostic, Error, Model
from layerline.files import StrPath

from .beam_settings import Beam
from .decoder import Decoder, DecoderSetup, decoders
from .emitting import Emitter
from .features import Features
from .front_end import FrontEnd, audio_front_end
from .network import Network
from .pipeline import Pipeline
from .settings import SpeechSettings, speech_settings
from .targets import Targets
from .tokens import Tokens, read_tokens, without_bare_replabels

_BATCH_SECONDS = 40


class Options(TypedDict, total=False):
    """The options of `core transcribe`, with those of the beam search in `beam`."""

    tokens: StrPath | None
    decoder: str | None
    beam: Beam | None
    dialect: str | None
    language: str | None
    task: str | None
    backend: str
    precision: str
    batchsize: int
    segment: float | None
    pause: float | None
    channel: int | None


def pipeline_for(
    source: Model | StrPath,
    options: Options,
    name: StrPath | None = None,
    lexicon: StrPath | None = None,
    *,
    spells: bool = False,
) -> Pipeline:
    """The pipeline of a model or a path. `name` is the path of a model that is already loaded, for errors.

    If it `spells` texts and is given no `lexicon`, it takes the one that the model was trained with.
    """
    segment, pause, beam = options.get("segment"), options.get("pause"), options.get("beam")
    for option, seconds, least in (("segment", segment, 0.5), ("pause", pause, 0.1)):
        if seconds is not None and not least <= seconds <= 86_400:
            raise Error(f"--{option} is in seconds, from {least} to 86400, and cannot be {seconds}")
    model = source if isinstance(source, Model) else load_model(source, options)
    name = name if isinstance(source, Model) else source
    try:
        settings = speech_settings(model)
        front_end, chosen = audio_front_end(settings), _decoder_name(settings, options)
        lexicon = lexicon or (beam and beam.lexicon) or None
        if not lexicon and (spells or (chosen == "beam" and beam and beam.needs_lexicon)):
            lexicon = _own_lexicon(settings, name)
        targets = _targets(model, settings, front_end, options, lexicon)
        loss = settings.criterion.learned_loss(model, len(targets.tokens), targets.tokens.blank)
        kind = _decoder_class(model, settings, chosen, options)
    except Error as error:
        raise (error if name is None else error.at(name)) from None
    frames_per_second = front_end.rate / front_end.hop / (model.report.stride or 1)
    beam = None if chosen == "greedy" else beam or (Beam() if chosen == "beam" else None)
    decoder = kind(DecoderSetup(targets, loss, frames_per_second, beam, options.get("language"), options.get("task")))
    backend, precision = options.get("backend", "auto"), options.get("precision", "fp32")
    batch = options.get("batchsize", 32), _BATCH_SECONDS * front_end.rate // front_end.hop
    emitter = Emitter(front_end, Network(model, backend, precision, *batch), segment, pause, options.get("channel"))
    return Pipeline(settings, emitter, targets, decoder, chosen)


def load_model(path: StrPath, options: Options) -> Model:
    """In a model folder the weights are settled, so a language is left to its decoder."""
    language = None if Path(path, "model.json").exists() else options.get("language")
    return layerline.load(path, options.get("dialect"), language=language)


def _decoder_name(settings: SpeechSettings, options: Options) -> str:
    beam, own = options.get("beam"), "greedy" if decoders[settings.decoder].has_own_beam else settings.decoder
    return options.get("decoder") or ("beam" if beam and not beam.is_greedy else own)


def _decoder_class(model: Model, settings: SpeechSettings, chosen: str, options: Options) -> type[Decoder]:
    own = decoders[settings.decoder]
    kind = own if own.has_own_beam and chosen in ("greedy", "beam") else decoders[chosen]
    if not kind.has_languages and options.get("language") not in (None, model.settings.get("language")):
        raise Error(f"the model has no choice of languages, so it cannot take {options['language']!r}")
    if not kind.has_languages and options.get("task") not in (None, "transcribe"):
        raise Error(f"the model can only transcribe, not {options['task']}")
    return kind


def _own_lexicon(settings: SpeechSettings, model: StrPath | None) -> Path | None:
    """The lexicon that the model was trained with, where its flags say or else beside it."""
    named = Path(settings.lexicon_file)
    folders = [Path(model), *Path(model).parents][:3] if model else []
    return next(filter(os.path.isfile, [named, *(folder / named.name for folder in folders)]), None)


def check_streams(pipeline: Pipeline) -> None:
    """Refuse a model that cannot stream, with the setting and the lines at fault."""
    front_end, network = pipeline.emitter.front_end, pipeline.emitter.network
    if not network.runs_module:
        raise Error("a stream runs on the backend torch in fp32; leave out --backend and --precision")
    if network.model.decoder:
        raise Error("a model with a decoder needs the whole utterance, and cannot stream")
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
    model: Model, settings: SpeechSettings, front_end: FrontEnd, options: Options, lexicon: StrPath | None
) -> Targets:
    tokens, beam, kind = options.get("tokens"), options.get("beam"), settings.criterion.loss_class
    lines = read_tokens(tokens) if tokens else model.tokens
    if lines is None and model.architecture.nlabel == 0:
        raise Error(
            "this is a pretrained encoder with no head; fine-tune it on your transcripts with core train --init"
        )
    if lines is None:
        hint = f"; it was trained with {settings.tokens_file}" if settings.tokens_file else ""
        raise Error(f"the model does not hold its tokens, so give their file with --tokens{hint}")
    if kind.has_decoder:
        settings.criterion.learned_loss(model, len(lines))
    source, most_words = str(tokens or "the tokens file"), beam.maxword if beam and beam.maxword > 0 else None
    targets, classes = Targets(lines, settings, source=source), _classes(model, front_end)
    own = without_bare_replabels(lines, settings.targets.replabel, classes, kind.has_blank + len(kind.end_tokens))
    if lexicon or own != lines:
        targets = Targets(own, settings, lexicon=lexicon, most_words=most_words, source=source)
    _check_classes(classes, targets.tokens)
    return targets


def _classes(model: Model, front_end: FrontEnd) -> int:
    report = (model.decoder or model).report
    if model.decoder or (report.output.known and report.input.frame_size == front_end.nfeat):
        return report.output.frame_size
    # A layer that states no reach may need more frames than the report knows of.
    timing, usual = model.report.timing, front_end.frames(front_end.rate // 2)
    silence = torch.zeros(max(timing.shortest or 1, min(usual, timing.longest or usual)), front_end.nfeat)
    return Network(model, "torch", "fp32", 1, 1).emissions([silence])[0].shape[1]


def _check_classes(classes: int, tokens: Tokens) -> None:
    if classes != len(tokens):
        added = f" and {' '.join(tokens.names[len(tokens.lines) :])}" if len(tokens) > len(tokens.lines) else ""
        raise Error(
            f"the network has {classes:,} classes, but the {len(tokens.lines):,} lines of {tokens.source}{added} "
            f"make {len(tokens):,}; it needs the tokens that it was trained with"
        )
