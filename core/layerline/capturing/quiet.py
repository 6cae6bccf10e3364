"""Silences the exporter, which warns of its own internals and prints half a graph when it fails.

Only the calling thread is silenced. The usual ways, such as `logging.disable`, would silence the whole program.
"""

import logging
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from typing import Any


class _ThreadFilter:
    """Drops what one thread writes. It serves as a logging filter, a warning filter's pattern and a stream."""

    def __init__(self) -> None:
        self.thread: int | None = threading.get_ident()
        self._stream = sys.stderr

    def match(self, _: object) -> bool:
        return threading.get_ident() == self.thread

    def filter(self, record: logging.LogRecord) -> bool:
        return not self.match(record)

    def write(self, text: str) -> int:
        return len(text) if self.match(text) else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def quiet_thread() -> Iterator[None]:
    """While this is entered, the thread's warnings, its standard error and its lines in PyTorch's logs are dropped."""
    silencer: Any = _ThreadFilter()
    ignore = ("ignore", silencer, Warning, None, 0)
    with ExitStack() as stack:
        for name, logger in list(logging.root.manager.loggerDict.items()):
            if name.partition(".")[0] == "torch" and isinstance(logger, logging.Logger):
                logger.addFilter(silencer)
                stack.callback(logger.removeFilter, silencer)
        stack.enter_context(redirect_stderr(silencer))
        filters: Any = warnings.filters
        filters.insert(0, ignore)
        try:
            yield
        finally:
            # Another thread may have kept the stream, or a copy of the filters.
            silencer.thread = None
            with suppress(ValueError):
                filters.remove(ignore)
