"""Reading users' text files, and writing so that nothing is ever left half written."""

import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .diagnostics import Place
from .errors import Error

__all__ = [
    "StrPath",
    "is_model_name",
    "read_text",
    "recover_folder",
    "refuse_input_as_output",
    "writing_file",
    "writing_folder",
]

StrPath = str | os.PathLike[str]


def is_model_name(path: StrPath) -> bool:
    """Whether this is a name for an importer to fetch, such as "hf:OWNER/NAME", and not a file or folder."""
    return bool(re.match(r"[A-Za-z][\w+-]+:", os.fspath(path))) and not os.path.lexists(path)


def read_text(path: StrPath, *, max_bytes: int | None = None) -> str:
    """A UTF-8 file's text, without any byte order mark and with every line ending as a plain newline."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(-1 if max_bytes is None else max_bytes + 1)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Error("this is not UTF-8 text; save the file as UTF-8", place=Place(path, line)) from None
    except OSError as error:
        raise Error(f"cannot read it: {error.strerror}", place=path) from None
    if max_bytes is not None and len(text) > max_bytes:
        raise Error(f"the file is larger than the limit of {max_bytes // 2**20} MiB", place=path)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise Error("this is binary data or UTF-16, not UTF-8 text", place=Place(path, line))
    return text


@contextmanager
def writing_file(path: StrPath, *, overwrite: bool = False) -> Iterator[Path]:
    """Give a temporary path to write to. It takes the name `path` only if the block ends well."""
    final = Path(path).resolve()
    if final.exists() and not (overwrite and final.is_file()):
        raise _exists_error(path, replaceable=final.is_file())
    with _temporary_folder(path, final) as staging:
        yield staging / final.name
        _flush(staging)
        (staging / final.name).replace(final)


@contextmanager
def writing_folder(path: StrPath, *, overwrite: bool = False) -> Iterator[Path]:
    """Give a temporary folder to fill. It takes the name `path` only if the block ends well.

    An empty folder counts as absent. With `overwrite`, files of the old folder that the block did not write are kept.
    """
    final = Path(path).resolve()
    recover_folder(final)
    if final.exists() and not (final.is_dir() and (overwrite or not any(final.iterdir()))):
        raise _exists_error(path, replaceable=final.is_dir())
    with _temporary_folder(path, final) as staging:
        yield staging
        _flush(staging)
        if not final.exists():
            staging.rename(final)
        elif final == Path.cwd():
            # Swapping the folder would leave the user's shell in a deleted one.
            for written in list(staging.iterdir()):
                written.replace(final / written.name)
        else:
            _swap(staging, final)


def refuse_input_as_output(output: StrPath, inputs: Iterable[StrPath | None]) -> None:
    """Raise an `Error` if writing the file `output` would replace one of `inputs`, under whatever name."""
    for own in filter(None, inputs):
        with suppress(OSError, ValueError):
            if Path(output).samefile(own):
                raise Error(f"writing it would destroy the input {own}; choose another name", place=output)


def recover_folder(path: StrPath) -> None:
    """Put back the old folder if a process was killed in the instant between setting it aside and replacing it."""
    final = Path(path).resolve()
    if not final.exists() and _backup_path(final).is_dir():
        _backup_path(final).rename(final)


def _swap(staging: Path, final: Path) -> None:
    for kept in final.iterdir():
        target = staging / kept.name
        if target.exists():
            continue
        if kept.is_dir() and not kept.is_symlink():
            shutil.copytree(kept, target, symlinks=True)
        else:
            shutil.copy2(kept, target, follow_symlinks=False)
    shutil.rmtree(_backup_path(final), ignore_errors=True)
    try:
        final.rename(_backup_path(final))
        staging.rename(final)
    finally:
        recover_folder(final)
    shutil.rmtree(_backup_path(final))


def _backup_path(final: Path) -> Path:
    return final.parent / f".{final.name}.replaced"


@contextmanager
def _temporary_folder(shown: StrPath, final: Path) -> Iterator[Path]:
    staging = final.parent / f".{final.name}.{uuid.uuid4().hex[:8]}.partial"
    try:
        staging.mkdir(parents=True)
        yield staging
    except OSError as error:
        raise Error(f"cannot write it: {error.strerror or error}", place=shown) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _flush(folder: Path) -> None:
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("r+b") as file:
                os.fsync(file.fileno())


def _exists_error(path: StrPath, *, replaceable: bool) -> Error:
    replace = ", or replace it with --overwrite (overwrite=True in Python)" if replaceable else ""
    return Error(f"it already exists; choose another name{replace}", place=path)
