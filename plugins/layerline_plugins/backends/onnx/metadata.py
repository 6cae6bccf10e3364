"""What a program without Layerline needs to know to use an exported file."""

import json

import attrs

from layerline import Error, Model
from layerline_plugins.speech.recipe import criterion_of, feature_settings_of, loss_of, targets_of
from layerline_plugins.speech.tokens import read_tokens
from layerline_plugins.speech.words import separator_name


def metadata_of(model: Model, tokens_file: str | None, precision: str) -> dict[str, str]:
    """Text stands as it is, and all else as JSON. What is unknown is left out."""
    timing = model.report.timing
    lines = read_tokens(tokens_file) if tokens_file else model.tokens
    facts: dict[str, object] = {
        "architecture": model.architecture.text,
        "dialect": model.architecture.dialect,
        "precision": precision,
        "stride": timing.stride,
        "shortest_input": timing.shortest,
        "longest_input": timing.longest,
        "tokens": lines,
        "columns": model.settings.get("columns"),
        **{name: tensor.tolist() for name, tensor in model.extras.items()},
    }
    if takes_audio(model):
        settings = feature_settings_of(model)
        facts |= {"features": attrs.asdict(settings), "sample_rate": settings.rate, "criterion": criterion_of(model)}
        if lines is not None:
            facts |= _decoding(model, lines, tokens_file or "the model's tokens")
    return {
        key: fact if isinstance(fact, str) else json.dumps(fact, ensure_ascii=False)
        for key, fact in facts.items()
        if fact is not None
    }


def takes_audio(model: Model) -> bool:
    return "flags" in model.settings and "columns" not in model.settings


def _decoding(model: Model, lines: list[str], source: str) -> dict[str, object]:
    targets = targets_of(model, lines, source=source)
    tokens, classes = targets.tokens, model.report.output[0]
    if isinstance(classes, int) and classes != len(tokens):
        raise Error(f"the tokens make {len(tokens):,} classes, and the network has {classes:,} outputs", place=source)
    loss_of(model, len(tokens))
    return {
        "tokens": tokens.names,
        "blank": tokens.blank,
        "replabel": targets.settings.replabel,
        "surround": targets.settings.surround or None,
        "word_separator": separator_name(targets),
    }
