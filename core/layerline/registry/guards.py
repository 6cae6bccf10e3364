"""What becomes of an exception in a plugin's code."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import Error, PluginError, describe
from .entry import Plugin


@contextmanager
def raising(plugin: Plugin, doing: str) -> Iterator[None]:
    """Let an `Error` through, and raise any other exception as a fault of the plugin."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        raise PluginError(f"in the plugin {plugin}, {doing} {describe(error)}") from error


@contextmanager
def recording(plugin: Plugin, doing: str) -> Iterator[None]:
    """Keep any exception among the plugin's errors, and go on."""
    try:
        yield
    except PluginError as error:
        plugin.record(str(error))
    except (Exception, SystemExit) as error:
        plugin.record(f"{doing}: {describe(error)}")
