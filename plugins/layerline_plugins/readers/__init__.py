"""Readers, the files that they read, and a dataset over them. Each name is imported on first use."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .basic import LambdaReader, ReaderCompose, ScalarReader
    from .dataset import Dataset, collate
    from .paths import ArrayReader, AudioReader
    from .rows import Row, RowError
    from .tables import read_rows
    from .text import TextReader

_MODULES = {
    "ArrayReader": "paths",
    "AudioReader": "paths",
    "Dataset": "dataset",
    "LambdaReader": "basic",
    "ReaderCompose": "basic",
    "Row": "rows",
    "RowError": "rows",
    "ScalarReader": "basic",
    "TextReader": "text",
    "collate": "dataset",
    "read_rows": "tables",
}

__all__ = [
    "ArrayReader",
    "AudioReader",
    "Dataset",
    "LambdaReader",
    "ReaderCompose",
    "Row",
    "RowError",
    "ScalarReader",
    "TextReader",
    "collate",
    "read_rows",
]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
