"""Optional dependencies."""

import importlib
import importlib.util
import re
from collections.abc import Iterable
from types import ModuleType

import importlib_metadata

from .errors import Error


def import_extra(module: str, extra: str) -> ModuleType:
    """Import `module`, or raise an `Error` with the command that installs Layerline's `extra`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        command = install_command("layerline", extra, [module])
        raise Error(f"this needs the extra layerline[{extra}] ({error}); install it with: {command}") from None


def missing_among(modules: Iterable[str]) -> list[str]:
    """The modules that are not installed. None is imported."""
    return [module for module in modules if importlib.util.find_spec(module.partition(".")[0]) is None]


def install_command(distribution: str | None, extra: str | None, modules: Iterable[str]) -> str:
    """The pip command for an extra. It names the extra's packages, since the distribution may be on no index."""
    requirements = (importlib_metadata.requires(distribution) or []) if distribution and extra else []
    marker = re.compile(rf"""extra\s*==\s*["']{re.escape(extra or "")}["']""")
    wanted = [
        f'"{requirement.partition(";")[0].strip()}"' for requirement in requirements if marker.search(requirement)
    ]
    return " ".join(["pip install", *(wanted or modules)])
