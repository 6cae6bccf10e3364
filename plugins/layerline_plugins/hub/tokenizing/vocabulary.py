"""A model's tokens, from the files of its tokenizer."""

import json
from collections.abc import Mapping
from typing import Any

from layerline import Error
from layerline.text import shortened

from ..config import Config
from ..repository import Repository

TOKENIZER = "tokenizer.json"
_SETTINGS = "tokenizer_config.json"


def class_names(repository: Repository, classes: int, *vocabularies: Mapping[str, Any]) -> list[str]:
    """The name of each class, from the first vocabulary that has its number. White space is spelled out."""
    names: dict[int, str] = {}
    for vocabulary in reversed(vocabularies):
        for token, index in vocabulary.items():
            if type(index) is not int:
                raise Error(f"the token {shortened(token)!r} has no number", place=repository.name)
            names[index] = "".join(c if c.isprintable() and c != " " else _spelled_out(c) for c in token)
    if classes > 2 * len(names) + 1024:
        raise Error(f"the model has {classes:,} classes, and {len(names):,} tokens", place=repository.name)
    first = {name: index for index, name in sorted(names.items(), reverse=True) if name}
    return [names[i] if first.get(names.get(i, "")) == i else f"<class_{i}>" for i in range(classes)]


def label_names(config: Config, classes: int) -> list[str]:
    """The names of a classifier's classes."""
    labels = config.get("id2label", dict[str, str]())
    return [" ".join(str(labels.get(str(index), "")).split()) or f"LABEL_{index}" for index in range(classes)]


def _spelled_out(character: str) -> str:
    return f"<U+{ord(character):04X}>" if character.isspace() or character in "\0\ufeff" else character


def tokenizer_settings(folder: Repository) -> Config:
    """Those of `tokenizer_config.json`. In the older form, `special_tokens_map.json` overrides them."""
    values = folder.json(_SETTINGS, optional=True)
    if "added_tokens_decoder" not in values:
        values |= folder.json("special_tokens_map.json", optional=True)
    return Config(values, folder.name, _SETTINGS)


def added_tokens(folder: Repository, settings: Config) -> dict[str, Any]:
    """The id of each token that the tokenizer's settings or `added_tokens.json` add to the vocabulary."""
    if settings.raw("added_tokens_decoder") is None:
        return folder.json("added_tokens.json", optional=True)
    added = settings.get("added_tokens_decoder", dict[str, Any]())
    return {token_text(token): int(index) for index, token in added.items() if index.isdecimal() and len(index) < 10}


def token_text(token: object) -> str:
    """A special token, which is written as text or as an object."""
    return str(token.get("content", "") if isinstance(token, dict) else token)


def names_and_text(folder: Repository, classes: int, tokenizer: Mapping[str, Any]) -> tuple[list[str] | None, str]:
    """The names of the classes and the text of a `tokenizer.json` with these contents, unless they are empty."""
    if not tokenizer:
        return None, ""
    try:
        vocabulary = tokenizer["model"]["vocab"]
        if isinstance(vocabulary, list):
            vocabulary = {piece: index for index, (piece, _) in enumerate(vocabulary)}
        added = {token["content"]: token["id"] for token in tokenizer.get("added_tokens") or ()}
        names = class_names(folder, classes, vocabulary, added)
    except (KeyError, TypeError, ValueError, AttributeError):
        raise Error(f"{TOKENIZER} holds no vocabulary that can be read", place=folder.name) from None
    return names, json.dumps(tokenizer, separators=(",", ":"))
