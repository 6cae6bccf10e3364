"""What an unfinished job has done so far, so that the same command can go on where it stopped."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from layerline import Error
from layerline.files import StrPath

if TYPE_CHECKING:
    from ..audio.recordings import Recording


def digest_of(settings: object, files: Iterable[StrPath | None]) -> str:
    """A text that changes with the settings, and with the size or the time of any of the files."""
    stamps = []
    for file in filter(None, files):
        with suppress(OSError, ValueError):
            if (path := Path(file).resolve()).is_file():
                status = path.stat()
                stamps.append([str(path), status.st_size, status.st_mtime_ns])
    return hashlib.sha256(json.dumps([settings, sorted(stamps)], default=repr).encode()).hexdigest()


class Journal:
    """A hidden file with the `job` on its first line, and then a line with the result of each finished recording.

    A line that a kill left incomplete is passed over.
    """

    def __init__(self, path: Path, job: str) -> None:
        self._path, self._job, self._results = path, job, dict[str, Any]()
        self.is_of_another_job = self._is_started = False
        with suppress(OSError), path.open("rb") as file:
            first = file.readline()
            self._is_started = first == f"{job}\n".encode()
            self.is_of_another_job = first.endswith(b"\n") and not self._is_started
            for line in file if self._is_started else ():
                with suppress(ValueError, TypeError):
                    self._results.update([json.loads(line)])

    def result_of(self, recording: "Recording") -> Any:
        """What was noted for the recording, or None if nothing was, or if its file has changed since."""
        return self._results.get(_key_of(recording)) if self._results and recording.file else None

    def add(self, recording: "Recording", result: object) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            if not self._is_started:
                self._path.unlink(missing_ok=True)
                self._path.touch(0o600)
            with self._path.open("a", encoding="utf-8") as file:
                # The line break comes first, since the line before may be incomplete.
                file.write(f"{'' if self._is_started else self._job}\n{json.dumps([_key_of(recording), result])}")
        except OSError as error:
            raise Error(f"cannot write it: {error.strerror}", place=self._path.parent) from None
        self._is_started = True

    def remove(self) -> None:
        with suppress(OSError):
            self._path.unlink()


def _key_of(recording: "Recording") -> str:
    return digest_of([recording.id, recording.stretch, recording.reference], [recording.file])
