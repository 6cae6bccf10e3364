"""Finds the installed plugins by their entry points, and imports them."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import redirect_stdout, suppress
from importlib.machinery import ModuleSpec
from typing import cast

import importlib_metadata

from .entry import Plugin, normalised
from .guards import recording

_GROUP = "layerline"
_Distributions = Iterable[importlib_metadata.Distribution]
_parse_entry_points = vars(importlib_metadata.Distribution)["entry_points"].fget


class Discovery:
    """Imports the installed plugins, except those that `disable` names.

    A plugin may look up a name while it is imported. `load` is then called again from inside that import, and goes on
    with the other plugins. One that fails or is incomplete during another import is loaded again afterwards.
    """

    def __init__(self, disable: Sequence[str]) -> None:
        installed = sorted(_installed(), key=lambda pair: str(pair[0]))
        self.records = [record for record, _ in installed]
        for record in self.records:
            record.disabled = any(map(record.is_named, disable))
        self._points = {record: point for record, point in installed if point and not record.disabled}
        self._loaded: dict[Plugin, object] = {}
        self._loading: set[Plugin] = set()
        self._complete: set[Plugin] = set()
        self._is_loaded = False
        self._awaited: list[ModuleSpec] = []

    @property
    def is_due(self) -> bool:
        """Whether `load` may give more than it last did."""
        return not self._is_loaded or not all(map(_is_being_imported, self._awaited))

    def load(self) -> list[tuple[Plugin, object]]:
        """Each plugin that can be imported by now, with its module. The record of any other has the cause."""
        for record, point in self._points.items():
            if record not in self._complete and record not in self._loading:
                self._import(record, point)
        loaded = [(record, self._loaded[record]) for record in self._points if record in self._loaded]
        specs = () if len(self._complete) == len(self._points) else map(_spec_of, list(sys.modules.values()))
        self._awaited, self._is_loaded = [spec for spec in specs if spec and _is_being_imported(spec)], True
        return loaded

    def _import(self, record: Plugin, point: importlib_metadata.EntryPoint) -> None:
        self._is_loaded = False
        self._loading.add(record)
        self._loaded.pop(record, None)
        record.errors.clear()
        try:
            # Whatever a plugin prints must not end up in a command's JSON.
            with recording(record, "importing it raised"), redirect_stdout(sys.stderr):
                self._loaded[record], record.module = point.load(), point.module
                if not _is_being_imported(_spec_of(sys.modules.get(point.module))):
                    self._complete.add(record)
        finally:
            self._loading.remove(record)


def ignore_damaged_entry_points() -> None:
    """Make a damaged `entry_points.txt` read as empty for every library. Only a program's `main` may do this.

    PyTorch and JAX read those of all packages as they start, and stop at the first that is damaged.
    """
    importlib_metadata.Distribution.entry_points = property(_readable_entry_points)  # type: ignore[assignment]


def _readable_entry_points(distribution: importlib_metadata.Distribution) -> importlib_metadata.EntryPoints:
    try:
        return importlib_metadata.EntryPoints(_parse_entry_points(distribution))
    except (OSError, TypeError, ValueError):
        return importlib_metadata.EntryPoints()


def _installed() -> Iterator[tuple[Plugin, importlib_metadata.EntryPoint | None]]:
    """Each plugin with its entry point, or with None if that cannot be read. Damage to other packages is ignored.

    Of several copies of one distribution, the first on `sys.path` counts, as it does for an import.
    """
    seen: set[str] = set()
    unnamed: dict[tuple[str, str], importlib_metadata.EntryPoint] = {}
    named: set[tuple[str, str]] = set()
    for distribution in filter(_declares_plugins, cast(_Distributions, importlib_metadata.distributions())):
        name, version = _name_and_version(distribution)
        if name and normalised(name) in seen:
            continue
        seen.add(normalised(name or ""))
        if not (points := _readable_entry_points(distribution).select(group=_GROUP)):
            cause = "its entry_points.txt is damaged; install it again"
            yield Plugin(name or str(distribution), name, version, errors=[cause]), None
        for point in points:
            if name:
                named.add((point.name, point.value))
                yield Plugin(point.name, name, version), point
            else:
                unnamed[point.name, point.value] = point
    # Metadata without a name is often what an interrupted upgrade has left of a plugin that is installed anew.
    yield from ((Plugin(point.name), point) for key, point in unnamed.items() if key not in named)


def _declares_plugins(distribution: importlib_metadata.Distribution) -> bool:
    try:
        return f"[{_GROUP}]" in (distribution.read_text("entry_points.txt") or "")
    except UnicodeDecodeError as error:
        return f"[{_GROUP}]".encode() in error.object
    except OSError:
        return False


def _name_and_version(distribution: importlib_metadata.Distribution) -> tuple[str | None, str | None]:
    with suppress(Exception):
        metadata = distribution.metadata
        return metadata["Name"], metadata.get("Version")
    return None, None


def _spec_of(module: object) -> ModuleSpec | None:
    # Asking a lazy module for an attribute would import it.
    spec: ModuleSpec | None = getattr(module, "__dict__", {}).get("__spec__")
    return spec


def _is_being_imported(spec: ModuleSpec | None) -> bool:
    return getattr(spec, "_initializing", False) is True
