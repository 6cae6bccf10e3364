"""Reading users' text files, and writing so that nothing is ever left half written."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .diagnostics import Place
from .errors import Error
from .staging import finish_save, is_empty, private_folder, put_file, put_files, set_aside, staged_folder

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
    # Files that were joined with `cat` have further marks.
    return text.replace("\n\ufeff", "\n")


def read_json(path: StrPath, *, max_bytes: int | None = None) -> Any:
    text = read_text(path, max_bytes=max_bytes)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Error(f"this is not JSON: {error}", place=Place(path, getattr(error, "lineno", 1))) from None


@contextmanager
def writing_file(path: StrPath, *, overwrite: bool = False) -> Iterator[Path]:
    """Give a temporary path to write to. It takes the name `path` only if the block ends well.

    A file that is replaced keeps its permissions.
    """
    final = Path(path).resolve()
    with _reporting_faults(path):
        if final.exists() and not (overwrite and final.is_file()):
            raise _exists_error(path, replaceable=final.is_file())
        with private_folder(final.parent, final.name) as folder:
            yield folder / final.name
            put_file(folder / final.name, final)


@contextmanager
def writing_folder(path: StrPath, *, overwrite: bool = False) -> Iterator[Path]:
    """Give a temporary folder to fill. Its files become those of `path`, all at once, only if the block ends well.

    An empty folder counts as absent. With `overwrite`, files of the old folder that the block did not write are kept.
    The folder and the files that are replaced keep their permissions.
    """
    final = Path(path).resolve()

    def refuse_existing() -> None:
        if final.exists() and not (final.is_dir() and (overwrite or is_empty(final))):
            raise _exists_error(path, replaceable=final.is_dir())

    with _reporting_faults(path):
        recover_folder(final)
        refuse_existing()
        with staged_folder(final) as staged:
            yield staged
            refuse_existing()
            put_files(staged, final)


def refuse_input_as_output(output: StrPath, inputs: Iterable[StrPath | None]) -> None:
    """Raise an `Error` if writing the file `output` would replace one of `inputs`, under whatever name."""
    for own in filter(None, inputs):
        with suppress(OSError, ValueError):
            if Path(output).samefile(own):
                raise Error(f"writing it would destroy the input {own}; choose another name", place=output)


def recover_folder(path: StrPath) -> None:
    """Tidy a folder after a save that was killed. This writes, so it is for writers: `layerline.load` needs none."""
    final = Path(path).resolve()
    with _reporting_faults(path):
        if not final.exists() and set_aside(final).is_dir():
            set_aside(final).rename(final)
        if final.is_dir():
            finish_save(final)


@contextmanager
def _reporting_faults(path: StrPath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"cannot write it: {error.strerror or error}", place=path) from error


def _exists_error(path: StrPath, *, replaceable: bool) -> Error:
    replace = ", or replace it with --overwrite (overwrite=True in Python)" if replaceable else ""
    return Error(f"it already exists; choose another name{replace}", place=path)
