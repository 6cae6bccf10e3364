"""The small files of a model of transformers, which its model folder keeps for the way back."""

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import attrs

from layerline import Error, Saved
from layerline.text import shortened
from layerline.typed_json import from_json, to_json

from ..training.tasks.tokenizer import TOKENIZER_SETTING
from .config import CONFIG
from .repository import Repository
from .tokenizing.vocabulary import TOKENIZER, tokenizer_settings

if TYPE_CHECKING:
    from layerline import Model

_SETTING = "transformers"
# These keys name paths on the machine that saved the model.
_PRIVATE_KEY = re.compile(r"_[^_].*|name_or_path|.*_file")
_FILE_NAME = re.compile(r"([\w-]+/)?[\w-]+\.json")


@attrs.frozen
class _Origin:
    files: Mapping[str, str]


def origin_of(repository: Repository, saved: Saved) -> dict[str, Any]:
    """The model's setting that keeps the JSON files which its family has read."""
    if TOKENIZER in repository.texts:
        tokenizer_settings(repository.tokenizer_folder)
    held_otherwise = (TOKENIZER, "vocab.json") if TOKENIZER_SETTING in saved.settings else ()
    files = {
        name: json.dumps(_without_paths(json.loads(text))) if name.endswith("config.json") else text
        for name, text in repository.texts.items()
        if name not in held_otherwise and not name.endswith(".index.json")
    }
    return {_SETTING: to_json(_Origin(files))}


def original_files(model: "Model") -> dict[str, Any]:
    """The contents of each file that the model came with."""
    if not model.settings.get(_SETTING):
        advice = "only a model that was imported from transformers can; if this one was, import it again"
        raise Error("the model does not keep a config of transformers, so it cannot go back", help=advice)
    files = {}
    for name, text in from_json(_Origin, model.settings[_SETTING], f'the setting "{_SETTING}"').files.items():
        try:
            files[name] = json.loads(text)
        except (ValueError, RecursionError):
            files[name] = None
        if not _FILE_NAME.fullmatch(name) or not isinstance(files[name], list if name == "modules.json" else dict):
            raise Error(f'the setting "{_SETTING}" is damaged: it cannot hold {shortened(name)!r} like this')
    return {CONFIG: {}} | files


def _without_paths(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _without_paths(item) for key, item in value.items() if not _PRIVATE_KEY.fullmatch(key)}
