"""Absolute paths tell of a machine and its user, so they stay out of model folders, which people share."""

import re
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

from layerline.files import read_json
from layerline.typed_json import from_json

RUN_PATHS = "paths.json"
"""The file beside `last` and `best` that keeps a run's absolute paths, for resuming."""

_LOCAL = "local_paths"
_ABSOLUTE = re.compile(r"(?:^|[,:])\s*+[/\\~]")
_NO_PATHS = ("surround", "wordseparator", "blank", "columns", "set")
# Messages name these files, and a lexicon is looked for by its name.
_KEPT_BY_NAME = ("tokens", "lexicon")


def absolute_paths(flags: Mapping[str, str]) -> dict[str, str]:
    """The flags that hold an absolute path."""
    return {name: value for name, value in flags.items() if name not in _NO_PATHS and _ABSOLUTE.search(value)}


def shareable(flags: Mapping[str, str]) -> dict[str, str]:
    """The flags without their absolute paths."""
    local = absolute_paths(flags)
    names = {name: PureWindowsPath(local[name]).name for name in _KEPT_BY_NAME if name in local}
    return {name: value for name, value in flags.items() if name not in local} | names


def as_model_settings(flags: Mapping[str, str]) -> dict[str, object]:
    """A checkpoint's flags for `model.settings`. The path of its lexicon is known until the model is saved."""
    lexicon = absolute_paths(flags).get("lexicon")
    return {"flags": shareable(flags), **({_LOCAL: {"lexicon": lexicon}} if lexicon else {})}


def local_lexicon(settings: Mapping[str, object]) -> str | None:
    """The absolute path of the lexicon that a checkpoint names."""
    paths = settings.get(_LOCAL)
    return str(paths["lexicon"]) if isinstance(paths, dict) and "lexicon" in paths else None


def run_paths(folder: Path) -> dict[str, str]:
    """The flags with absolute paths of the run in this folder."""
    path = folder / RUN_PATHS
    return from_json(dict[str, str], read_json(path), "this list of flags", path) if path.exists() else {}
