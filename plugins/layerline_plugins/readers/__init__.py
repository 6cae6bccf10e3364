"""Readers, the files that they read, and a dataset over them. Each name is imported on first use."""

from typing import TYPE_CHECKING

from ..lazy import lazy_names

if TYPE_CHECKING:
    from .audio import AudioError, audio_blocks, audio_seconds
    from .basic import LambdaReader, ReaderCompose, ScalarReader
    from .dataset import Dataset, collate
    from .lists import find_file
    from .paths import ArrayReader, AudioReader
    from .rows import Header, MissingFileError, Row, RowError, apply_reader, cell, cell_error, quoted_names
    from .tables import is_list, read_rows
    from .text import TextReader, split_text

__all__ = [
    "ArrayReader", "AudioError", "AudioReader", "Dataset", "Header", "LambdaReader", "MissingFileError",
    "ReaderCompose", "Row", "RowError", "ScalarReader", "TextReader", "apply_reader", "audio_blocks", "audio_seconds",
    "cell", "cell_error", "collate", "find_file", "is_list", "quoted_names", "read_rows", "split_text",
]  # fmt: skip

_MODULES = {
    "audio": "AudioError audio_blocks audio_seconds",
    "basic": "LambdaReader ReaderCompose ScalarReader",
    "dataset": "Dataset collate",
    "lists": "find_file",
    "paths": "ArrayReader AudioReader",
    "rows": "Header MissingFileError Row RowError apply_reader cell cell_error quoted_names",
    "tables": "is_list read_rows",
    "text": "TextReader split_text",
}

__getattr__ = lazy_names(__package__, _MODULES)
