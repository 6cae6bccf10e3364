"""Readers, the files that they read, and a dataset over them. Each name is imported on first use."""

from typing import TYPE_CHECKING

from ..lazy import lazy_names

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

__getattr__ = lazy_names(__package__, _MODULES)
