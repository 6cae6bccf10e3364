"""The files of a model folder as they were, for a job that outlasts the next save."""

import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ..errors import Error
from ..model.saving.sources import MODEL_FILES, is_model_folder
from ..staging import read_one_save


class Snapshot:
    """Keeps the files open, which costs nothing until they are replaced.

    It is empty for what is no model folder, and on Windows, where an open file would hold up the save.
    """

    def __init__(self, folder: Path) -> None:
        self._files: dict[str, BinaryIO] = {}
        stack = ExitStack()
        weakref.finalize(self, stack.close)

        def opened(paths: dict[str, Path]) -> dict[str, BinaryIO]:
            stack.close()
            return {name: stack.enter_context(path.open("rb")) for name, path in paths.items() if path.exists()}

        if sys.platform != "win32" and is_model_folder(folder):
            with suppress(Error, OSError):
                self._files = read_one_save(folder, MODEL_FILES, opened)

    @contextmanager
    def copied(self) -> Iterator[Path]:
        """A temporary folder that holds the files."""
        with tempfile.TemporaryDirectory() as folder:
            for name, file in self._files.items():
                file.seek(0)
                with Path(folder, name).open("wb") as copy:
                    shutil.copyfileobj(file, copy)
            yield Path(folder)
