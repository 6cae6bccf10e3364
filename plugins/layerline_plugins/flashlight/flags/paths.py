"""The files that the flags name. As in Flashlight, paths start from the working folder."""

import os
from pathlib import Path

from .reading import Flags

_PREFIXES = {"arch": "archdir", "tokens": "tokensdir", "train": "datadir", "valid": "datadir"}


def file_of(flags: Flags, name: str) -> Path | None:
    """The file or folder that the flag names, if it is set."""
    return _existing(flags, name, flags.text(name)) if flags.text(name) else None


def run_folder(flags: Flags) -> Path:
    if not flags.text("rundir"):
        raise flags.error("rundir", "must name the folder to save into")
    return Path(os.path.expanduser(flags.text("rundir")), flags.text("runname"))  # noqa: PTH111


def training_files(flags: Flags) -> list[Path]:
    if not (written := _items(flags, "train")):
        raise flags.error("train", "must name the lists or tables to train on")
    return [_existing(flags, "train", item) for item in written]


def validation_files(flags: Flags) -> dict[str, Path]:
    """Each validation set by its name, which is that of its file unless it is written as `name:path`."""
    files: dict[str, Path] = {}
    for item in _items(flags, "valid"):
        name, colon, written = map(str.strip, item.partition(":"))
        if not colon or os.path.exists(_with_prefix(flags, "valid", item)):  # noqa: PTH110
            name, written = Path(item).stem if Path(item).stem not in files else item, item
        if name in files:
            raise flags.error("valid", f"has two sets called {name}")
        files[name] = _existing(flags, "valid", written)
    return files


def _items(flags: Flags, name: str) -> list[str]:
    return list(filter(None, map(str.strip, flags.text(name).split(","))))


def _with_prefix(flags: Flags, name: str, written: str) -> Path:
    prefix = flags.text(_PREFIXES[name]) if name in _PREFIXES else ""
    return Path(*map(os.path.expanduser, (prefix, written)))


def _existing(flags: Flags, name: str, written: str) -> Path:
    path = _with_prefix(flags, name, written)
    if not os.path.exists(path):  # noqa: PTH110
        start = "" if path.is_absolute() else f"; paths start from the working folder, {Path.cwd()}"
        raise flags.error(name, f"names {path}, which does not exist{start}")
    return path
