"""The compiled program of one saved model: found in the cache, or put there."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..caching.digests import file_digest, remembered_digest
from ..caching.programs import Contents, Opened, ProgramCache
from ..capturing.formulas import all_hold
from ..errors import Error, InputError
from ..files import StrPath
from ..model.saving.dependencies import reporting_dependencies
from ..model.saving.saved import ImportNote
from ..model.saving.sources import MODEL_FILES, files_of
from ..registry.plugins import default_plugins
from ..runner.target import targets_for
from ..staging import version_of
from ..streaming.hypotheses import Hypotheses
from .snapshot import Snapshot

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

    def __init__(
        self, path: StrPath, backend: str, precision: str, options: object = None, *, device: str | None = None
    ) -> None:
        self._name, self._path, self._options, self._plugins = str(path), Path(path), options, default_plugins()
        self._target = next(targets_for(self._plugins, backend, device, precision))
        self._cache = ProgramCache(self._plugins, self._target.kind, precision, is_wanted=self.device == "cpu")
        self._snapshot = Snapshot(self._path) if self._cache.is_enabled else None
        self._base = Path()
        """The folder of the first of the files. Further dependencies are named from there, so a copy shares them."""
        self._dependencies: _Dependencies = {}
        self._files = self._digests() if self._cache.is_enabled else None
        self._notes: list[str] = []
        self._has_loaded = False
        current = cache(self._digest_of)
        # Entries with one key may differ in their dependencies, as those of two fine-tunings of one model do.
        if self._files and self._cache.find(self._key, lambda entry: self._still_holds(entry["dependencies"], current)):
            for is_led_by_path, text in self._contents["notes"]:
                warnings.warn(f"{path}:{text}" if is_led_by_path else text, ImportNote, stacklevel=2)

    @property
    def device(self) -> str:
        """Where the model is to run."""
        return self._target.device

    @property
    def facts(self) -> Any:
        return self._contents.get("facts")

    @property
    def has_program(self) -> bool:
        return bool(self._cache.entry and self._contents["program"])

    @property
    def can_store(self) -> bool:
        """Whether `store` is worth a try: it is not for a model that is known not to compile."""
        return self._cache.is_writable and self._cache.entry is None

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Load the model inside this. Its warnings are kept with the entry, and its files must be those of `facts`."""
        if not self._cache.is_enabled:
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
        self._cache.is_writable &= self._has_loaded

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
        program = self._cache.open(self._contents.get("program"), is_brief=is_brief)
        return partial(_rows, program, self._contents["program"]["frames"]) if program else None

    def open_decoder(self, load: "Callable[[], Model]", part: str = "decoder") -> Hypotheses | None:
        """The stored steps of one of the model's parts. The model is loaded only for a size that they do not suit."""
        if not (steps := self._contents.get("parts", {}).get(part)):
            return None

        from .steps import stored_stepper

        stepper = stored_stepper(self._cache, steps, self._target, lambda: load().parts[part])
        return Hypotheses(stepper) if stepper else None

    def store(
        self, model: "Model", front: "torch.nn.Module", length: int, facts: object, taps: Sequence[str] = ()
    ) -> None:
        """Compile the model, unchanged since `loading`, behind `front`: signals `(B, N)` to frames `(B, T, NFEAT)`.

        `length` is a usual N, and `taps` are those of its decoder. What cannot be compiled is noted as such in the
        entry, and opens as None.
        """
        from .compiling import write_network, write_steps

        def fill(folder: Path) -> Contents:
            program, steps, backend = None, {}, self._target.kind.with_plugins(self._plugins)
            with suppress(Error):
                program = write_network(self._cache, backend, folder, model, front, length)
                steps = {
                    name: write_steps(self._cache, backend, folder / name, part, taps)
                    for name, part in model.parts.items()
                }
            # The same content may later be opened under another name.
            notes = [[note.startswith(f"{self._name}:"), note.removeprefix(f"{self._name}:")] for note in self._notes]
            return {
                "program": program,
                "parts": steps,
                "facts": facts,
                "notes": notes,
                "dependencies": self._dependencies,
            }

        parameters = sum(part.report.params for part in (model, *model.parts.values()))
        if self.can_store and self._has_loaded and self._cache.has_room_for(parameters):
            self._cache.store(self._key, self._name, fill)
        self._cache.is_writable = False

    @property
    def _contents(self) -> Contents:
        return self._cache.contents

    @property
    def _key(self) -> object:
        return [self._options, self._files]

    def _digests(self) -> dict[str, str] | None:
        try:
            if files := files_of(self._path, self._plugins):
                self._base = next(iter(files.values())).parent.resolve()
            return (
                None
                if files is None
                else {n: remembered_digest(own, self._cache.folder.notes) for n, own in files.items()}
            )
        except (Error, OSError):
            return None

    def _digest_of(self, path: Path) -> str | None:
        try:
            return remembered_digest(path, self._cache.folder.notes) if path.is_file() else None
        except OSError:
            return "unreadable"

    def _still_holds(self, dependencies: _Dependencies, current: Callable[[Path], str | None]) -> bool:
        return all(current(self._base / name) == digest for name, digest in dependencies.items())


def _rows(program: Opened, dim: int | None, signal: NDArray[np.float32]) -> NDArray[Any] | None:
    if not all_hold(program.conditions, (1, len(signal))):
        return None
    try:
        y: NDArray[Any] = program.function(np.ascontiguousarray(signal[None], np.float32))
    except InputError:
        return None
    return y.reshape(1, -1) if dim is None else np.moveaxis(y, dim, 0).reshape(y.shape[dim], -1)
