"""The cache folder. An entry is written whole, is named after its own digest, and is never changed."""

import json
import math
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import attrs
import platformdirs

from ..errors import Error
from ..text import shortened
from .digests import digest_of, file_digest

FOLDER_VARIABLE, LIMIT_VARIABLE = "LAYERLINE_CACHE", "LAYERLINE_CACHE_GB"

_USUAL_GIGABYTES = 10
_MANIFEST = "entry.json"
# Only names of these forms are ever deleted, since the user may point to a folder that holds other things.
_ENTRY, _UNFINISHED, _NOTE = (re.compile("[0-9a-f]{32}" + end) for end in ("-[0-9a-f]{32}", r"\.partial", ""))
_DAY = 86_400


@attrs.frozen
class CacheEntry:
    folder: Path

    def contents(self) -> dict[str, Any] | None:
        """What was stored beside the files, or None if that is damaged."""
        with suppress(OSError, ValueError, RecursionError):
            contents: dict[str, Any] = json.loads((self.folder / _MANIFEST).read_bytes())
            if self.folder.name == _name_for(self.folder.name.partition("-")[0], contents):
                return contents
        return None

    def is_intact(self, contents: Mapping[str, Any]) -> bool:
        try:
            return all(file_digest(self.folder / name) == digest for name, digest in contents["files"].items())
        except OSError:
            return False

    def size(self) -> int:
        with suppress(OSError):
            return sum(path.stat().st_size for path in _files_below(self.folder))
        return 0

    def last_used(self) -> float:
        with suppress(OSError):
            return self.folder.stat().st_mtime
        return 0

    def mark_used(self) -> None:
        with suppress(OSError):
            os.utime(self.folder)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


@attrs.frozen
class CacheFolder:
    """`limit` is in bytes. Beyond it, the entries that were used longest ago are removed."""

    path: Path
    limit: int

    @classmethod
    def of_user(cls) -> "CacheFolder":
        written = os.environ.get(LIMIT_VARIABLE, "").strip() or str(_USUAL_GIGABYTES)
        try:
            limit = math.ceil(float(written) * 1e9)
        except (ValueError, OverflowError):
            limit = -1
        if limit < 0:
            raise Error(
                f"{LIMIT_VARIABLE} must be a number of gigabytes, or 0 for no cache, not {shortened(written)!r}"
            )
        path = os.environ.get(FOLDER_VARIABLE) or platformdirs.user_cache_dir("layerline", appauthor=False)
        return cls(Path(path).expanduser().absolute(), limit)

    @property
    def notes(self) -> Path:
        """The folder in which the digests of models' files are noted."""
        return self.path / "digests"

    def create(self) -> bool:
        """Make the folder, for this user alone, if it is not there. Gives whether it can be written to."""
        with suppress(OSError):
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            self.notes.mkdir(exist_ok=True)
            return os.access(self.path, os.W_OK)
        return False

    def entries(self, key: str = "") -> list[CacheEntry]:
        """The entries for a key, or else all, with the one that was used last first."""
        found = (CacheEntry(path) for path in _named(self.path, _ENTRY) if path.name.startswith(key))
        return sorted(found, key=CacheEntry.last_used, reverse=True)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A new folder to fill and to `publish`."""
        folder = self.path / f"{uuid.uuid4().hex}.partial"
        try:
            folder.mkdir()
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def publish(self, staged: Path, key: str, contents: Mapping[str, Any]) -> CacheEntry:
        files = {path.relative_to(staged).as_posix(): file_digest(path) for path in _files_below(staged)}
        text = json.dumps({**contents, "files": files})
        (staged / _MANIFEST).write_text(text, "ascii")
        entry = CacheEntry(self.path / _name_for(key, json.loads(text)))
        try:
            staged.rename(entry.folder)
        except OSError:
            # Another process may just have stored the same.
            if not entry.folder.is_dir():
                raise
        self._trim(entry)
        return entry

    def clear(self) -> None:
        for entry in self.entries():
            entry.remove()
        self._remove_leftovers(math.inf, math.inf)

    def _trim(self, newest: CacheEntry) -> None:
        total = 0
        for entry in dict.fromkeys([newest, *self.entries()]):
            if total + (size := entry.size()) > self.limit:
                entry.remove()
            else:
                total += size
        self._remove_leftovers(time.time() - _DAY, time.time() - 30 * _DAY)

    def _remove_leftovers(self, unfinished_before: float, notes_before: float) -> None:
        for entry in map(CacheEntry, _named(self.path, _UNFINISHED)):
            if entry.last_used() < unfinished_before:
                entry.remove()
        for note in _named(self.notes, _NOTE):
            with suppress(OSError):
                if note.stat().st_mtime < notes_before:
                    note.unlink()


def _files_below(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _name_for(key: str, contents: object) -> str:
    return f"{key}-{digest_of([key, contents])}"


def _named(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    with suppress(OSError):
        return [path for path in folder.iterdir() if pattern.fullmatch(path.name)]
    return []
