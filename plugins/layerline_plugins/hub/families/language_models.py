"""What language models share: their table of tokens, their tokenizer, and the ways in which they end."""

from collections.abc import Mapping
from typing import Any

import torch

from layerline import Error, Saved

from ...training.tasks.tokenizer import TOKENIZER_SETTING
from ..config import KNOWN_RELEASE
from ..exporting.lines import Lines
from ..family import Written
from ..repository import Repository
from ..template import filled
from ..tokenizing.tokenizer import vocabulary_of
from ..tokenizing.vocabulary import label_names
from ..weights import Names, prefixed, renamed, tie_head
from .heads import classifier_settings
from .pooling import Pooling, pooling_files, pooling_of

_HEADS = {"lm_head": "head", "score": "score"}
_CLASSIFIER = "ForSequenceClassification"


def read_language_model(
    repository: Repository,
    template: str,
    values: Mapping[str, Any],
    names: Names,
    *,
    prefix: str = "model.",
    weights: dict[str, torch.Tensor] | None = None,
    usual_tokenizer: str = "",
    usually_tied: bool = False,
    longest: int | None = None,
) -> Saved:
    """A model that scores the next token, classifies a text by its last token, or has no head.

    The template has the lines `$variables` and `$ending`, a variable D, and an embedding `@tokens` of NTOKEN rows.
    `names` is the table for the weights below `prefix`, and `longest` is the most tokens that the model takes.
    """
    config = repository.config
    config.require_class("ForCausalLM", "Model", _CLASSIFIER)
    config.ignore_others(up_to=KNOWN_RELEASE)
    weights = repository.weights(as_stored=True) if weights is None else weights
    weights = renamed(weights, {**names, **_HEADS}, repository.name, prefix)
    if (table := weights.get("layers.tokens.weight", weights.get("layers.head.weight"))) is None or not table.dim():
        raise Error("the weights have no table of tokens", place=repository.name)
    size, classes = config.get("vocab_size", len(table)), len(weights.get("layers.score.weight", ()))
    pooling = Pooling() if classes else pooling_of(repository)
    is_tied = config.get("tie_word_embeddings", usually_tied)
    is_tied = is_tied and tie_head(weights, "layers.tokens.weight", "layers.head.weight")
    generates = not (classes or pooling.lines) and (is_tied or "layers.head.weight" in weights)
    if not generates:
        weights.pop("layers.head.weight", None)
    if not (generates or classes or pooling.lines) and config.is_class("ForCausalLM", "LMHeadModel"):
        raise Error("the weight lm_head.weight is missing, and the config does not tie it", place=repository.name)
    vocabulary = vocabulary_of(
        repository,
        size,
        generates=generates,
        usual_class=usual_tokenizer,
        longest=pooling.longest or longest,
        truncates=bool(pooling.longest),
    )
    head = [f"@head L D NLABEL bias=0{' tie=@tokens' * is_tied}"] if generates else pooling.lines
    otherwise = [".else", *(f"  {line}" for line in head)] if head else []
    shared = {
        "variables": [
            f".let NTOKEN {size}",
            f".let NLABEL {size if generates else classes}",
            f".let CLASSIFY {int(bool(classes))}",
        ],
        "ending": [".if CLASSIFY", "  LAST", "  @score L D NLABEL bias=0", *otherwise, ".end"],
    }
    return Saved(
        text=filled(template, {**values, **shared}),
        dialect="flashlight",
        weights=weights,
        tokens=vocabulary.tokens if generates else label_names(config, classes) or None,
        settings={**classifier_settings(config, classes), **vocabulary.settings},
    )


def write_language_model(
    lines: Lines,
    settings: Mapping[str, Any],
    names: Names,
    *,
    stem: str,
    prefix: str = "model.",
    head: str = "ForCausalLM",
) -> Written:
    """The way back for `read_language_model`. The names of transformers' classes start with `stem`, such as "Llama"."""
    table = lines.layer("tokens", "E")
    if TOKENIZER_SETTING in lines.model.settings and not lines.model.settings[TOKENIZER_SETTING]:
        raise Error("the model was tuned on other tokens than its tokenizer's, and transformers needs a tokenizer")
    settings = {**settings, "vocab_size": table.tokens}
    if "score" in lines:
        kind, settings = _CLASSIFIER, settings | lines.labels()
    elif "head" in lines:
        kind, settings = head, settings | {"tie_word_embeddings": lines.is_tied("head")}
    else:
        kind, prefix, settings = "Model", "", settings | {"tie_word_embeddings": False}
    files = pooling_files(lines, table.size) | ({} if kind == head else {"generation_config.json": None})
    weights = lines.weights({**prefixed(prefix, names), **_HEADS})
    return Written(settings | {"architectures": [stem + kind]}, weights, files)
