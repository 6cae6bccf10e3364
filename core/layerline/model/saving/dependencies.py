"""The files that an importer looks at while it reads a model, on which the cache makes its entry depend."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_listener: ContextVar[Callable[[Path], None] | None] = ContextVar("listener", default=None)


def depend_on(path: Path) -> None:
    """Say that the model being read depends on this file or, if there is none, on its absence.

    An importer calls it before it opens, or looks for, a file that its `files` does not list.
    """
    if listener := _listener.get():
        listener(path)


@contextmanager
def reporting_dependencies(listener: Callable[[Path], None]) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
