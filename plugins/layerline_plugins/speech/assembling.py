"""A model put together with its features, tokens and decoder, as the user's options say."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

import attrs

import layerline
from layerline import Diagnostic, Error
from layerline.files import StrPath

from .decoding.beam_settings import Beam
from .decoding.decoder import Decoder, DecoderSetup, decoders
from .decoding.transducer import TransducerDecoder
from .emissions.emitting import Emitter
from .emissions.model_info import ModelInfo
from .emissions.running import SpeechRunner
from .emissions.speech_model import SpeechModel
from .pipeline import Pipeline
from .segmenting.segmenter import SegmenterSettings, segmenters
from .settings import SpeechSettings
from .spelling.targets import Targets
from .spelling.tokens import Tokens, read_tokens, without_bare_replabels

if TYPE_CHECKING:
    from layerline import Model


class Options(TypedDict, total=False):
    """The options of `core transcribe`, with those of the beam search in `beam`."""

    tokens: StrPath | None
    decoder: str | None
    beam: Beam | None
    dialect: str | None
    language: str | None
    task: str | None
    backend: str
    device: str | None
    precision: str
    batchsize: int
    segmenter: str | None
    segment: float | None
    pause: float | None
    channel: int | None


def open_model(source: "Model | StrPath", options: Options) -> SpeechModel:
    for option, seconds, least in (("segment", options.get("segment"), 0.5), ("pause", options.get("pause"), 0.1)):
        if seconds is not None and not least <= seconds <= 86_400:
            raise Error(f"--{option} is in seconds, from {least} to 86400, and cannot be {seconds}")
    backend, precision = options.get("backend", "auto"), options.get("precision", "fp32")
    return SpeechModel(
        source, backend, options.get("device"), precision, options.get("dialect"), options.get("language")
    )


def pipeline_for(
    model: SpeechModel, options: Options, lexicon: StrPath | None = None, *, spells: bool = False
) -> Pipeline:
    """If it `spells` texts and is given no `lexicon`, it takes the one that the model was trained with."""
    beam = options.get("beam")
    try:
        info, settings = model.info, model.info.settings
        chosen = _decoder_name(settings, options)
        lexicon = lexicon or (beam and beam.lexicon) or None
        if not lexicon and (spells or (chosen == "beam" and beam and beam.needs_lexicon and not info.joiner)):
            lexicon = _own_lexicon(settings, model.name)
        targets = _targets(model, options, lexicon)
        kind = _decoder_class(info, chosen, options)
    except Error as error:
        raise (error if model.name is None else error.at(model.name)) from None
    setup = DecoderSetup(
        targets,
        SpeechRunner(model, options.get("batchsize", 32)),
        None if chosen == "greedy" else beam or (Beam() if chosen == "beam" else None),
        options.get("language"),
        options.get("task"),
        beam.maxdecoderoutputlen if beam else 0,
    )
    return Pipeline(setup, emitter_for(setup.runner, options), kind(setup), chosen)


def emitter_for(runner: SpeechRunner, options: Options) -> Emitter:
    info, segment, pause = runner.model.info, options.get("segment"), options.get("pause")
    lengths, name = info.lengths, options.get("segmenter") or info.settings.segmenter
    if name == "none" and pause:
        raise Error("--pause does not go with --segmenter none, which cuts at no pause")
    settings = SegmenterSettings(
        rate=lengths.rate,
        limit=min(filter(None, [lengths.padded_to, lengths.most]), default=None),
        segment=round(segment * lengths.rate) if segment else None,
        pause=pause,
        may_overlap=not info.has_parts,
        is_pretrained=info.is_pretrained,
        backend=runner.model.backend,
    )
    may_stream = (name == "none" or (name == "pauses" and not options.get("segmenter"))) and not (segment or pause)
    return Emitter(runner, lengths, segmenters[name](settings), may_stream, options.get("channel"))


def _decoder_name(settings: SpeechSettings, options: Options) -> str:
    beam, own = options.get("beam"), "greedy" if decoders[settings.decoder].has_own_beam else settings.decoder
    return options.get("decoder") or ("beam" if beam and not beam.is_greedy else own)


def _decoder_class(info: ModelInfo, chosen: str, options: Options) -> type[Decoder]:
    own = TransducerDecoder if info.joiner and info.settings.decoder == "greedy" else decoders[info.settings.decoder]
    kind = own if own.has_own_beam and chosen in ("greedy", "beam") else decoders[chosen]
    if not kind.has_languages and options.get("language") not in (None, info.language):
        raise Error(f"the model has no choice of languages, so it cannot take {options['language']!r}")
    if not kind.has_languages and options.get("task") not in (None, "transcribe"):
        raise Error(f"the model can only transcribe, not {options['task']}")
    return kind


def _own_lexicon(settings: SpeechSettings, model: StrPath | None) -> Path | None:
    """The lexicon that the model was trained with: in its folder, where its flags say, or in a folder above it.

    A relative name started from the folder that the trainer worked in, which need not be today's working folder.
    """
    if not settings.lexicon_file:
        return None
    named = Path(os.path.expanduser(settings.lexicon_file))  # noqa: PTH111
    path = Path(model).resolve() if model and os.path.exists(model) else None  # noqa: PTH110
    folders = list(filter(Path.is_dir, [path, *path.parents][:3])) if path else []
    # `core train` keeps a copy under this name.
    candidates = [*([path / "lexicon.txt"] if path else []), *(folder / named.name for folder in folders[:1])]
    candidates += [named] if named.is_absolute() else []
    candidates += [folder / name for folder in folders for name in (named, named.name)]
    candidates += [named] if len(named.parts) > 1 else []
    return next(filter(os.path.isfile, candidates), None)


def with_language(pipeline: Pipeline, language: str) -> Pipeline:
    """The same model, for audio in this language."""
    setup = attrs.evolve(pipeline.setup, language=language)
    kind = _decoder_class(setup.info, pipeline.decoder_name, Options(language=language))
    return attrs.evolve(pipeline, setup=setup, decoder=kind(setup))


def streams_words(pipeline: Pipeline, options: Options) -> bool:
    """Whether live audio goes through the network as a stream. Otherwise the voice detector cuts it into sentences."""
    segmenter = options.get("segmenter")
    if segmenter not in (None, "none", "voice"):
        raise Error(f"live audio is cut by the segmenter voice, or by none, and not by {segmenter}")
    if segmenter == "none":
        check_streams(pipeline)
        return True
    if segmenter or options.get("segment") or options.get("pause"):
        return False
    # A network with a longest input may stream up to that length.
    if (lengths := pipeline.emitter.lengths).most:
        with suppress(Error):
            check_streams(pipeline)
            return True
    return lengths.can_stream


def check_streams(pipeline: Pipeline) -> None:
    """Refuse a model that cannot stream, with the setting and the lines at fault."""
    from .features.spectral import Features

    model = pipeline.emitter.runner.model
    if model.info.decoder:
        raise Error("a model with a decoder needs the whole utterance, and cannot stream")
    faults, front_end = list[Diagnostic](), model.front_end
    if front_end.stream() is None:
        reason = f"the front end {front_end.settings.kind} reads the whole utterance"
        if isinstance(front_end, Features):
            setting = pipeline.settings.names["left"]
            reason = f"they are normalised over the whole utterance, since it was trained without {setting}"
        faults.append(Diagnostic("error", None, f"the model's features cannot stream: {reason}"))
    try:
        layerline.stream(model.module)
    except Error as error:
        faults += error.diagnostics
    if faults:
        raise Error(*faults)


def _targets(model: SpeechModel, options: Options, lexicon: StrPath | None) -> Targets:
    info, tokens, beam = model.info, options.get("tokens"), options.get("beam")
    lines, settings, kind = read_tokens(tokens) if tokens else info.tokens, info.settings, info.loss
    if lines is None and not info.has_head:
        raise Error(
            "this is a pretrained encoder with no head; fine-tune it on your transcripts with core train --init"
        )
    if lines is None:
        hint = f"; it was trained with {settings.tokens_file}" if settings.tokens_file else ""
        raise Error(f"the model does not hold its tokens, so give their file with --tokens{hint}")
    source, most_words = str(tokens or "the tokens file"), beam.maxword if beam and beam.maxword > 0 else None
    own = without_bare_replabels(lines, settings.targets.replabel, info.classes, kind.has_blank + len(kind.end_tokens))
    targets = Targets(own, settings, lexicon=lexicon, most_words=most_words, source=source, loss=kind)
    if not info.classes:
        from .emissions.inspecting import classes_of

        classes_of(model.module, model.front_end)
    _check_classes(info.classes, targets.tokens)
    return targets


def _check_classes(classes: int, tokens: Tokens) -> None:
    if classes != len(tokens):
        added = f" and {' '.join(tokens.names[len(tokens.lines) :])}" if len(tokens) > len(tokens.lines) else ""
        raise Error(
            f"the network has {classes:,} classes, but the {len(tokens.lines):,} lines of {tokens.source}{added} "
            f"make {len(tokens):,}; it needs the tokens that it was trained with"
        )
