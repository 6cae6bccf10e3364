"""What shapes a compiled program beside its model: the processor, the plugins and the code that ran."""

import os
import platform
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ..registry.plugins import Plugins

Stamps = Mapping[str, Sequence[int]]
"""The size and the time of the last change of each file, by its path."""

# The user's script, and a module that older versions of PyTorch write anew in each process.
_NOT_STAMPED = ("main__", "_remote_module_non_scriptable")


def environment_of(plugins: Plugins) -> list[object] | None:
    """JSON data for the processor, Python and the plugins, or None if a plugin has no package and so no version."""
    records = plugins.records()
    if any(record.distribution is None for record in records):
        return None
    return [_processor(), sys.version, sys.prefix, [[str(own), own.disabled, bool(own.errors)] for own in records]]


def code_stamps(since: float) -> Stamps | None:
    """The stamps of all imported modules, or None if a file has changed `since`, so that older code may be running."""
    stamps = {}
    for name, module in list(sys.modules.items()):
        path = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(path, str) and not name.endswith(_NOT_STAMPED):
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


def _processor() -> list[str]:
    with suppress(OSError), Path("/proc/cpuinfo").open() as file:
        return re.findall(r"^(?:model name|flags|Features)\s*: (.*)", file.read(8192), re.MULTILINE)[:2]
    return [platform.machine(), platform.processor()]
