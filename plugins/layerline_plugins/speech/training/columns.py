"""`--columns`: which reader reads which column of the data."""

import json
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

import layerline
from layerline.text import shortened

from ...readers.rows import Row, applied, cell_error, shown_names
from ...readers.tables import AUDIO_COLUMNS, TEXT_COLUMNS
from .flagsfile import Flags

_USUAL = {"audio": AUDIO_COLUMNS, "text": TEXT_COLUMNS}
_FORM = "COLUMN:READER for each input and then for the target, as in --columns=path:audio,label:text"


@attrs.frozen
class Column:
    name: str
    reader: str
    options: Mapping[str, Any] = attrs.field(factory=dict)

    def made(self, **settings: Any) -> layerline.ReaderSpec:
        try:
            reader: layerline.ReaderSpec = layerline.readers[self.reader](
                self.name, self.name, **{**settings, **self.options}
            )
        except (TypeError, ValueError) as error:
            raise layerline.Error(f"--columns: {self.reader} cannot read the column {self.name!r}: {error}") from None
        return reader

    def read(self, reader: layerline.ReaderSpec, row: Row) -> Any:
        values = applied(reader, row)
        if not isinstance(values, Mapping) or len(values) != 1:
            raise cell_error(self.name, f"the reader {self.reader} must give a dict of one value")
        return next(iter(values.values()))


def named_columns(flags: Flags) -> list[Column]:
    """What `--columns` says, which may be nothing. An option of a reader follows it as `:name=value`."""
    columns = []
    for item in filter(str.strip, flags.text("columns").split(",")):
        name, *words = map(str.strip, item.split(":"))
        if not (name and words) or not all("=" in option for option in words[1:]):
            raise flags.refusal("columns", f"has {shortened(item)!r}; write {_FORM}")
        try:
            layerline.readers.entry(words[0])
        except layerline.UnknownNameError as error:
            raise flags.refusal("columns", f"cannot be read: {error}") from None
        pairs = (option.partition("=") for option in words[1:])
        columns.append(Column(name, words[0], {key: _value(value) for key, _, value in pairs}))
    return columns


def names_sought(columns: Sequence[Column]) -> list[str]:
    """The names by which to recognise a table's header."""
    return [column.name for column in columns] or [name for names in _USUAL.values() for name in names]


def usual_columns(rows: Sequence[Row]) -> list[Column]:
    """The audio and the text of lists, and of tables whose columns have the usual names.

    Files may differ in these names, so the headers of the later ones learn those of the first.
    """
    columns: list[Column] = []
    for header in dict.fromkeys(row.header for row in rows):
        found = {reader: [n for n in names if header.position(n) is not None] for reader, names in _USUAL.items()}
        if not columns and not all(found.values()):
            shown = shown_names(header.names)
            raise layerline.Error(f"its columns are {shown}; say how to read them: {_FORM}", place=header.file)
        columns = columns or [Column(names[0], reader) for reader, names in found.items()]
        for column in columns:
            if own := found[column.reader]:
                header.add_alias(column.name, own[0])
                if own[1:]:
                    choice = f"the {column.reader} is taken from {own[0]!r}, not from {own[1]!r}"
                    warnings.warn(f"{header.file}: {choice}; --columns chooses otherwise", stacklevel=1)
    return columns


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
