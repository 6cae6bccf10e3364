"""What a program without Layerline needs to know to turn an exported model's output into words."""

import attrs

from layerline import Error, Model

from ..training.tasks.saved import learned_from_columns
from .emissions.transducer_info import JOINER, JoinerSettings
from .settings import find_speech_settings
from .spelling.targets import Targets
from .spelling.tokens import read_tokens
from .spelling.words import separator_name


def metadata_of(model: Model, tokens_file: str | None) -> dict[str, object]:
    criterion = model.settings.get("criterion")
    unsupported = criterion.get("unsupported") if isinstance(criterion, dict) else None
    return {"missing_decoder": unsupported and f"{unsupported} is not supported", **_decoding(model, tokens_file)}


def _decoding(model: Model, tokens_file: str | None) -> dict[str, object]:
    lines = read_tokens(tokens_file) if tokens_file else model.tokens
    settings = None if learned_from_columns(model) else find_speech_settings(model)
    if settings is None or settings.features is None:
        return {"tokens": lines}
    facts: dict[str, object] = {
        "features": attrs.asdict(settings.features),
        "sample_rate": settings.features.rate,
        "criterion": settings.criterion.name,
    }
    if lines is None:
        return facts
    source = tokens_file or "the model's tokens"
    targets = Targets(lines, settings, source=source)
    tokens, classes = targets.tokens, (model.decoder or model).report.output[0]
    if JOINER in model.parts:
        facts |= {"tokens": tokens.names, "blank": tokens.blank, "word_separator": separator_name(targets)}
        return facts | {JOINER: attrs.asdict(JoinerSettings.of(model))}
    if settings.criterion.loss_class.has_decoder:
        return facts | {"tokens": tokens.names, "decoder": model.decoder and model.decoder.settings}
    if isinstance(classes, int) and classes != len(tokens):
        raise Error(f"the tokens make {len(tokens):,} classes, and the network has {classes:,} outputs", place=source)
    settings.criterion.learned_loss(model, len(tokens))  # This refuses transitions that are missing or damaged.
    return facts | {
        "tokens": tokens.names,
        "blank": tokens.blank,
        "replabel": targets.settings.replabel,
        "surround": targets.settings.surround or None,
        "word_separator": separator_name(targets),
    }
