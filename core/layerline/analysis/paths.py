"""Looks up the paths by which Python and the command line name a line."""

from collections.abc import Collection

from ..contract.names import INPUT
from ..errors import UnknownNameError
from ..language.expansion.naming import normalised_path
from ..text import closest, listed, shortened

_MOST_COMPARED = 2000


def known_path(path: str, keys: Collection[str]) -> str:
    """The key of the line at `path`. Raises `UnknownNameError` unless it is one of `keys`."""
    if isinstance(path, str) and (key := normalised_path(path)) in keys and not key.startswith("#"):
        return key
    paths = [key for key in keys if not key.startswith("#") and key.rpartition(".")[2] != INPUT]
    close = closest(normalised_path(str(path)), paths[:_MOST_COMPARED])
    there = f"the closest {'is' if len(close) == 1 else 'are'} {listed(close)}" if close else ""
    there = there or (f"its paths start with {listed(paths[:6])}" if paths else "none of its lines has an @name")
    inside = any(key.startswith("#") and key.rpartition(".")[2] == normalised_path(str(path)) for key in keys)
    advice = "a path leads into a block through the name of its use, so give that line an @name" if inside else None
    raise UnknownNameError(f"the network has no line at {shortened(str(path))}; {there}", close, help=advice)
