"""Optional dependencies."""

import importlib
from types import ModuleType

from .errors import Error


def import_extra(module: str, extra: str) -> ModuleType:
    """Import `module`, or raise an `Error` with the command that installs Layerline's `extra`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Error(
            f'this needs the extra "{extra}" ({error}); install it with: pip install "layerline[{extra}]"'
        ) from None
