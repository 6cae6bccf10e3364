"""The files that the flags name. As in Flashlight, paths start from the working folder."""

import os
import shlex
from pathlib import Path

from layerline import Error
from layerline.files import recover_folder

from ....readers import table_in
from ..parsing.reading import Flags

_PREFIXES = {"arch": "archdir", "tokens": "tokensdir", "train": "datadir", "valid": "datadir"}


def file_of(flags: Flags, name: str) -> Path | None:
    """The file or folder that the flag names, if it is set."""
    return _existing(flags, name, flags.text(name)) if flags.text(name) else None


def run_folder(flags: Flags) -> Path:
    if not flags.text("rundir"):
        raise flags.error("rundir", "must name the folder to save into")
    return Path(os.path.expanduser(flags.text("rundir")), flags.text("runname"))  # noqa: PTH111


def continued_folder(flags: Flags, written: str) -> Path:
    """The run that `continue` names. As in Flashlight, that path already includes any `runname`."""
    folder = Path(os.path.expanduser(written))  # noqa: PTH111
    for candidate in folder, folder / flags.text("runname"):
        recover_folder(candidate / "last")
        if (candidate / "last").exists() or (candidate / "best").exists():
            return candidate
    refuse_flashlight_run(folder)
    raise Error("it holds no run to continue; leave out `continue` to start one", place=folder)


def refuse_flashlight_run(folder: Path) -> None:
    """Raise an `Error` that says how to go on, if this is a run folder or a checkpoint that Flashlight wrote."""
    checkpoints = [folder] if folder.is_file() else sorted(folder.glob("[0-9]*_model_last.bin"))
    if checkpoints and not (folder / "last").exists():
        raise Error(
            "Flashlight's runs cannot be resumed, since their optimiser and their place in the data are not read",
            place=folder,
            help=f"go on from the weights with: core train fork {shlex.quote(str(checkpoints[-1]))} "
            "--flagsfile FILE --rundir NEW_FOLDER",
        )


def training_files(flags: Flags) -> list[Path]:
    if not (written := _items(flags, "train")):
        raise flags.error("train", "must name the lists or tables to train on")
    return [table_in(_existing(flags, "train", item), "train") for item in written]


def validation_files(flags: Flags) -> dict[str, Path]:
    """Each validation set by its name, which is that of its file unless it is written as `name:path`."""
    files: dict[str, Path] = {}
    for item in _items(flags, "valid"):
        name, colon, written = map(str.strip, item.partition(":"))
        if not colon or os.path.exists(_with_prefix(flags, "valid", item)):  # noqa: PTH110
            name, written = Path(item).stem if Path(item).stem not in files else item, item
        if name in files:
            raise flags.error("valid", f"has two sets called {name}")
        files[name] = table_in(_existing(flags, "valid", written), "validation")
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
