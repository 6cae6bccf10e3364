"""Reads and replaces a user's architecture file with its line endings, byte order mark and permissions kept."""

import os
import shutil
from pathlib import Path

from ..errors import Error
from ..files import read_text, writing_file
from ..limits import MAX_TEXT_BYTES


def exact_text(path: Path) -> str:
    read_text(path, max_bytes=MAX_TEXT_BYTES)
    return path.read_bytes().decode()


def rewrite(path: Path, text: str) -> None:
    if not os.access(path, os.W_OK):
        raise Error("cannot write it: it is read-only", place=path)
    with writing_file(path, overwrite=True) as staged:
        staged.write_bytes(text.encode())
        shutil.copymode(path, staged)
