"""What shapes a compiled program beside its model: the processor, the plugins and the code that ran."""

import os
import platform
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from ..registry.entry import Plugin
from ..registry.plugins import Plugins
from .digests import remembered_digest

Stamps = Mapping[str, Sequence[int]]
"""The size and the time of the last change of each file, by its path."""

# The user's script, and a module that older versions of PyTorch write anew in each process.
_NOT_STAMPED = ("main__", "_remote_module_non_scriptable")


def environment_of(plugins: Plugins, notes: Path) -> list[object] | None:
    """JSON data for the processor, Python and the plugins, or None if a plugin has no package or has just changed.

    The digests of large files are noted in the folder `notes`.
    """
    records = plugins.records()
    if any(record.distribution is None for record in records):
        return None
    described = []
    try:
        for record in records:
            files = _files_of_package(record)
            # This process may still run what was there before.
            if any(path.stat().st_ctime > plugins.created for path in files.values()):
                return None
            content = {name: remembered_digest(path, notes) for name, path in files.items()}
            described.append([str(record), record.disabled, bool(record.errors), content])
    except OSError:
        return None
    return [_processor(), sys.version, sys.prefix, described]


def _files_of_package(plugin: Plugin) -> dict[str, Path]:
    """The files of the plugin's package by name, with its data, such as keywords that are written as text."""
    parts = (plugin.module or "").split(".")
    modules = (sys.modules.get(".".join(parts[:end])) for end in range(1, len(parts) + 1))
    # A namespace package has no file, and may hold other distributions too.
    file = next((Path(path) for module in modules if (path := _file_of(module))), None)
    # Layerline's own files are many, and their stamps tell enough.
    if file is None or plugin.distribution == "layerline":
        return {}
    paths = [file] if file.stem != "__init__" else _files_below(file.parent)
    return {path.relative_to(file.parent).as_posix(): path for path in paths}


def _files_below(package: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(package):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        yield from (path for name in names if not name.startswith(".") and (path := Path(parent, name)).is_file())


def module_origins() -> dict[str, str]:
    """The file of each imported top-level module, apart from the standard library's."""
    return {
        name: os.path.realpath(path)
        for name, module in list(sys.modules.items())
        if "." not in name and name not in sys.stdlib_module_names and not name.endswith(_NOT_STAMPED)
        if (path := _file_of(module)) and vars(module).get("__name__") == name
    }


def are_still_found_at(origins: Mapping[str, str]) -> bool:
    """Whether no import would now give another copy of one of these modules, as after an editable install."""
    for name, origin in origins.items():
        with suppress(ImportError, ValueError):
            if (spec := find_spec(name)) and spec.origin and os.path.realpath(spec.origin) != origin:
                return False
    return True


def code_stamps(since: float) -> Stamps | None:
    """The stamps of all imported modules, or None if a file has changed `since`, so that older code may be running."""
    stamps = {}
    for name, module in list(sys.modules.items()):
        if (path := _file_of(module)) and not name.endswith(_NOT_STAMPED):
            with suppress(OSError):
                status = os.stat(path)  # noqa: PTH116
                if status.st_ctime > since:
                    return None
                stamps[os.path.abspath(path)] = [status.st_size, status.st_mtime_ns]  # noqa: PTH100
    return stamps


def is_unchanged(stamps: Stamps) -> bool:
    try:
        found = zip(map(os.stat, stamps), stamps.values(), strict=True)
        return all([status.st_size, status.st_mtime_ns] == stamp for status, stamp in found)
    except OSError:
        return False


def _file_of(module: object) -> str | None:
    path = getattr(module, "__dict__", {}).get("__file__")
    return path if isinstance(path, str) else None


def _processor() -> list[str]:
    with suppress(OSError), Path("/proc/cpuinfo").open() as file:
        return re.findall(r"^(?:model name|flags|Features)\s*: (.*)", file.read(8192), re.MULTILINE)[:2]
    return [platform.machine(), platform.processor()]
