"""Readers, the files that they read, and a dataset over them. Each name is imported on first use."""

from typing import TYPE_CHECKING

from ..lazy import lazy_names

if TYPE_CHECKING:
    from .audio import audio_blocks, audio_seconds, channel_blocks
    from .basic import LambdaReader, ReaderCompose, ScalarReader
    from .channels import Mixer
    from .corpora import table_in
    from .dataset import Dataset, collate
    from .lists import SOUND_SUFFIXES, file_named_in, find_file
    from .paths import ArrayReader, AudioReader
    from .rows import Header, MissingFileError, Row, RowError, apply_reader, cell, cell_error, quoted_names
    from .stretches import Stretch, stretch_of
    from .tables import is_list, read_rows
    from .text import TextReader, split_text
    from .track import AudioError

__all__ = [
    "SOUND_SUFFIXES", "ArrayReader", "AudioError", "AudioReader", "Dataset", "Header", "LambdaReader",
    "MissingFileError", "Mixer", "ReaderCompose", "Row", "RowError", "ScalarReader", "Stretch", "TextReader",
    "apply_reader", "audio_blocks", "audio_seconds", "cell", "cell_error", "channel_blocks", "collate",
    "file_named_in", "find_file", "is_list", "quoted_names", "read_rows", "split_text", "stretch_of", "table_in",
]  # fmt: skip

_MODULES = {
    "audio": "audio_blocks audio_seconds channel_blocks",
    "basic": "LambdaReader ReaderCompose ScalarReader",
    "channels": "Mixer",
    "corpora": "table_in",
    "dataset": "Dataset collate",
    "lists": "SOUND_SUFFIXES file_named_in find_file",
    "paths": "ArrayReader AudioReader",
    "rows": "Header MissingFileError Row RowError apply_reader cell cell_error quoted_names",
    "stretches": "Stretch stretch_of",
    "tables": "is_list read_rows",
    "text": "TextReader split_text",
    "track": "AudioError",
}

__getattr__ = lazy_names(__package__, _MODULES)
