"""The compiled program of one saved model: found in the cache, or put there."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..capturing.formulas import Formula, unflattened
from ..errors import Error, InputError
from ..extras import missing_among
from ..files import StrPath
from ..model.saving.dependencies import reporting_dependencies
from ..model.saving.saved import ImportNote
from ..model.saving.sources import MODEL_FILES, files_of
from ..registry.plugins import default_plugins
from ..staging import version_of
from .digests import digest_of, file_digest, remembered_digest
from .environment import are_still_found_at, code_stamps, environment_of, is_unchanged, module_origins
from .folder import CacheEntry, CacheFolder
from .snapshot import Snapshot
from .stored import StoredProgram

if TYPE_CHECKING:
    import torch

    from ..model.model import Model

Rows = Callable[[NDArray[np.float32]], NDArray[Any] | None]
"""One signal `(N,)` to the model's output `(T', NLABEL)`, or to None if the program does not suit its length."""
_Dependencies = dict[str, str | None]
"""The digest of each file that an importer looked for, or None if it was absent."""


class _ChangedError(Error):
    """The files of a model are no longer those of its entry."""


class ModelCache:
    """The place in the cache for a model that `layerline.load` would read from `path`, with a front end before it.

    `options` is JSON data for all else that decides the program or its facts. `facts` is what `store` was given, if
    the cache has an entry. Nothing but `store` imports torch.
    """

    def __init__(self, path: StrPath, backend: str, precision: str, options: object = None) -> None:
        self._name, self._path, self._backend, self._precision = str(path), Path(path), backend, precision
        self._plugins, self._folder = default_plugins(), CacheFolder.of_user()
        self._kind = self._stored_kind() if self._folder.limit else None
        environment = self._kind and environment_of(self._plugins, self._folder.notes)
        self._context = [backend, precision, options, environment] if environment else None
        self._is_writable = bool(self._context) and self._folder.create()
        self._snapshot = Snapshot(self._path) if self._context else None
        self._base = Path()
        """The folder of the first of the files. Further dependencies are named from there, so a copy shares them."""
        self._dependencies: _Dependencies = {}
        self._files = self._digests() if self._context else None
        self._entry: CacheEntry | None = None
        self._contents: dict[str, Any] = {}
        self._notes: list[str] = []
        self._has_loaded = False
        if self._files and self._find():
            for is_led_by_path, text in self._contents["notes"]:
                warnings.warn(f"{path}:{text}" if is_led_by_path else text, ImportNote, stacklevel=2)

    @property
    def facts(self) -> Any:
        return self._contents.get("facts")

    @property
    def has_program(self) -> bool:
        return bool(self._entry and self._contents["program"])

    @property
    def can_store(self) -> bool:
        """Whether `store` is worth a try: it is not for a model that is known not to compile."""
        return self._is_writable and self._entry is None

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Load the model inside this. Its warnings are kept with the entry, and its files must be those of `facts`."""
        if self._context is None:
            yield
            return
        version = version_of(self._path, MODEL_FILES)
        looked_at: dict[Path, str | None] = {}

        def note(path: Path) -> None:
            if (path := path.parent.resolve() / path.name) not in looked_at:
                looked_at[path] = self._digest_of(path)

        try:
            with warnings.catch_warnings(record=True, action="always") as caught, reporting_dependencies(note):
                yield
        finally:
            for own in () if self._contents else caught:
                warnings.warn_explicit(own.message, own.category, own.filename, own.lineno)
        self._notes = [str(own.message) for own in caught if own.category.__module__.startswith("layerline")]
        before, self._files = self._files or {}, self._digests()
        # Loading may fetch files, but none may change meanwhile.
        self._has_loaded = self._files is not None and before.items() <= self._files.items()
        self._has_loaded &= version == version_of(self._path, MODEL_FILES)
        self._dependencies = {os.path.relpath(path, self._base): digest for path, digest in looked_at.items()}
        self._has_loaded &= self._still_holds(self._contents.get("dependencies", self._dependencies), self._digest_of)
        if self._contents and not self._has_loaded:
            raise _ChangedError("the model has changed since it was opened; start again", place=self._path)
        self._is_writable &= self._has_loaded

    def load(self, load: Callable[[StrPath], "Model"]) -> "Model":
        """`load(path)` inside `loading`. A model folder that was saved over since still gives the earlier model."""
        digests = self._files
        try:
            with self.loading():
                return load(self._name)
        except _ChangedError:
            assert self._snapshot
            with self._snapshot.copied() as folder:
                if {path.name: file_digest(path) for path in folder.iterdir()} != digests:
                    raise
                self._files = digests
                return load(folder)

    def open(self, *, is_brief: bool = False) -> Rows | None:
        """The stored program, for a few calls if `is_brief`. A damaged one is removed, and there is then none."""
        if not (self._entry and self._kind and self.has_program):
            return None
        try:
            if self._entry.is_intact(self._contents):
                return _rows_of(self._kind(self._entry.folder, is_brief), self._contents["program"])
        except Error:
            pass
        self._entry.remove()
        self._entry = None
        return None

    def store(self, model: "Model", front: "torch.nn.Module", length: int, facts: object) -> None:
        """Compile the model, unchanged since `loading`, behind `front`: signals `(B, N)` to frames `(B, T, NFEAT)`.

        `length` is a usual N. If the model cannot be compiled, the entry says so, and `open` gives None.
        """
        from .compiling import write_program

        bytes_each = {"int8": 1, "bf16": 2}.get(self._precision, 4)
        is_ready = self.can_store and self._has_loaded and model.report.params * bytes_each < self._folder.limit
        self._is_writable = False
        if not (is_ready and self._kind and code_stamps(self._plugins.created)):
            return
        # The same content may later be opened under another name.
        notes = [[own.startswith(f"{self._name}:"), own.removeprefix(f"{self._name}:")] for own in self._notes]
        about = {"model": self._name, "backend": self._backend, "precision": self._precision}
        try:
            with self._folder.staging() as staged:
                try:
                    program = write_program(self._kind, model, front, length, self._precision, staged)
                except Error:
                    program = None
                if code := code_stamps(self._plugins.created):
                    contents = {**about, "program": program, "facts": facts, "notes": notes, "code": code}
                    contents |= {"dependencies": self._dependencies, "origins": module_origins()}
                    entry = self._folder.publish(staged, self._key, contents)
                    if published := entry.contents():
                        self._entry, self._contents = entry, published
        except OSError as error:
            warnings.warn(f"{self._folder.path}: the compiled model cannot be kept: {error.strerror}", stacklevel=2)

    @property
    def _key(self) -> str:
        return digest_of([self._context, self._files])

    def _stored_kind(self) -> type[StoredProgram] | None:
        registry = self._plugins.registry("stored_programs")
        if self._backend not in registry or missing_among((entry := registry.entry(self._backend)).requires):
            return None
        kind: type[StoredProgram] = entry.load()
        return kind if self._precision in kind.precisions else None

    def _digests(self) -> dict[str, str] | None:
        try:
            if files := files_of(self._path, self._plugins):
                self._base = next(iter(files.values())).parent.resolve()
            return (
                None if files is None else {n: remembered_digest(own, self._folder.notes) for n, own in files.items()}
            )
        except (Error, OSError):
            return None

    def _digest_of(self, path: Path) -> str | None:
        try:
            return remembered_digest(path, self._folder.notes) if path.is_file() else None
        except OSError:
            return "unreadable"

    def _still_holds(self, dependencies: _Dependencies, current: Callable[[Path], str | None]) -> bool:
        return all(current(self._base / name) == digest for name, digest in dependencies.items())

    def _find(self) -> bool:
        """Entries with one key may differ in their dependencies, as those of two fine-tunings of one model do."""
        current = cache(self._digest_of)
        for entry in self._folder.entries(self._key):
            if not (contents := entry.contents()):
                entry.remove()
            elif self._still_holds(contents["dependencies"], current):
                if self._entry or not (is_unchanged(contents["code"]) and are_still_found_at(contents["origins"])):
                    entry.remove()
                else:
                    self._entry, self._contents = entry, contents
                    entry.mark_used()
        return self._entry is not None


def _rows_of(program: StoredProgram, described: Mapping[str, Any]) -> Rows:
    conditions, dim = unflattened(described["conditions"]), described["frames"]

    def rows(signal: NDArray[np.float32]) -> NDArray[Any] | None:
        known: dict[Formula, Any] = {}
        if not all(condition.at((1, len(signal)), known) for condition in conditions):
            return None
        try:
            y = program(np.ascontiguousarray(signal[None], np.float32))
        except InputError:
            return None
        return y.reshape(1, -1) if dim is None else np.moveaxis(y, dim, 0).reshape(y.shape[dim], -1)

    return rows
