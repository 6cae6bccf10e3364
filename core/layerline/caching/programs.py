"""One entry of the cache: the programs that were compiled for one model, backend and precision."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from ..backend import Backend, Function
from ..capturing.formulas import Formula, flattened, unflattened
from ..errors import Error
from ..extras import missing_among
from ..registry.plugins import Plugins
from .digests import digest_of
from .environment import are_still_found_at, code_stamps, environment_of, is_unchanged, module_origins
from .folder import CacheEntry, CacheFolder
from .stored import StoredProgram

if TYPE_CHECKING:
    from ..capturing.program import Program

Contents = dict[str, Any]


@attrs.frozen
class Opened:
    """A program from the cache. It suits the inputs for which all `conditions` hold."""

    conditions: Sequence[Formula]
    function: Function


class ProgramCache:
    """A key is any JSON data. `contents` is that of the entry that was last found or stored, and otherwise empty."""

    def __init__(self, plugins: Plugins, backend: type[Backend], precision: str, *, is_wanted: bool = True) -> None:
        self._plugins, self._backend, self._precision = plugins, backend.name, precision
        self.folder = CacheFolder.of_user()
        self._kind = self._stored_kind(backend) if is_wanted and self.folder.limit else None
        self._environment = self._kind and environment_of(plugins, self.folder.notes)
        self.is_enabled = bool(self._environment)
        self.is_writable = self.is_enabled and self.folder.create()
        self.entry: CacheEntry | None = None
        self.contents: Contents = {}
        self._is_verified = False

    def has_room_for(self, parameters: int) -> bool:
        return self.is_writable and parameters * {"int8": 1, "bf16": 2}.get(self._precision, 4) < self.folder.limit

    def find(self, key: object, applies: Callable[[Contents], bool] = bool) -> bool:
        """Look for an entry that `applies`. Those that are damaged, or were made by other code, are removed."""
        for entry in self.folder.entries(self._digest(key)):
            if not (contents := entry.contents()):
                entry.remove()
            elif applies(contents):
                if self.entry or not (is_unchanged(contents["code"]) and are_still_found_at(contents["origins"])):
                    entry.remove()
                else:
                    self.entry, self.contents = entry, contents
                    entry.mark_used()
        return self.entry is not None

    def store(self, key: object, model_name: str, fill: Callable[[Path], Contents]) -> None:
        """Make an entry. `fill` writes its programs into a folder with `write`, and gives its contents."""
        if not code_stamps(self._plugins.created):
            return
        about = {"model": model_name, "backend": self._backend, "precision": self._precision}
        try:
            with self.folder.staging() as staged:
                contents = fill(staged)
                if code := code_stamps(self._plugins.created):
                    contents |= {**about, "code": code, "origins": module_origins()}
                    entry = self.folder.publish(staged, self._digest(key), contents)
                    if published := entry.contents():
                        self.entry, self.contents, self._is_verified = entry, published, True
        except OSError as error:
            warnings.warn(f"{self.folder.path}: the compiled model cannot be kept: {error.strerror}", stacklevel=2)

    def write(self, program: "Program", backend: Backend, folder: Path) -> Contents:
        """Write a program into a new subfolder of the entry, and give the JSON data with which to `open` it."""
        assert self._kind is not None
        backend.refuse_missing(program)
        folder.mkdir()
        self._kind.write(program, backend, self._precision, folder)
        return {"folder": folder.name, "conditions": flattened(program.conditions)}

    def open(self, written: Mapping[str, Any] | None, *, is_brief: bool = False) -> Opened | None:
        """A program of the entry, for a few calls if `is_brief`. A damaged entry is removed, and there is then none."""
        if not (written and self.entry and self._kind):
            return None
        try:
            self._is_verified = self._is_verified or self.entry.is_intact(self.contents)
            if self._is_verified:
                function = self._kind(self.entry.folder / written["folder"], is_brief)
                return Opened(unflattened(written["conditions"]), function)
        except Error:
            pass
        self.entry.remove()
        self.entry, self._is_verified = None, False
        return None

    def _digest(self, key: object) -> str:
        return digest_of([self._backend, self._precision, self._environment, key])

    def _stored_kind(self, backend: type[Backend]) -> type[StoredProgram] | None:
        registry = self._plugins.registry("stored_programs")
        if backend.name not in registry or missing_among((entry := registry.entry(backend.name)).requires):
            return None
        kind: type[StoredProgram] = entry.load()
        # A class that was handed to `compile` may have taken the name of an installed backend, and work otherwise.
        is_installed = self._plugins.registry("backends").get(kind.backend) is backend
        return kind if is_installed and self._precision in kind.precisions else None
