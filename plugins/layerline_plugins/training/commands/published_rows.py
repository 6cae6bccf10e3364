"""The rows that a command gives to a model of text or pictures."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from layerline import Error, Model

from ...readers import Header, Row, read_rows
from ...readers.pictures import PICTURE_SUFFIXES
from ...readers.tables.lines import has_a_text_a_line, line_rows
from ...readers.tables.reading import is_list
from ...readers.tables.rows import quoted_names
from ..tasks.published import input_reader, usual_columns
from ..tasks.saved import SavedColumns, learned_from_columns


class InputRows(NamedTuple):
    rows: list[Row]
    column: str


def published_rows(model: Model, paths: Sequence[Path], column: str | None) -> InputRows | None:
    """The rows of a table, a file of lines, or pictures. None is for a model that reads other columns."""
    reader = input_reader(model)
    if reader is None or (learned_from_columns(model) and SavedColumns.of(model).input_column is None):
        return None
    if reader == "image" and all(path.is_dir() or is_list(path) for path in paths):
        return InputRows(_picture_rows(paths), "image")
    if len(paths) > 1:
        raise Error("give one table or file of texts" + (", or only pictures" if reader == "image" else ""))
    return text_or_table_rows(model, paths[0], column)


def text_or_table_rows(model: Model, path: Path, column: str | None) -> InputRows:
    """Without a `column`, the input is the one that the model learned from, or else has a usual name."""
    learned = SavedColumns.of(model).input_column
    if has_a_text_a_line(path):
        if column:
            raise Error(
                "it has one text a line and no columns; a table's name ends in .csv, .tsv or .jsonl", place=path
            )
        rows, column = line_rows(path, "text"), "text"
    elif rows := read_rows(path, [name for name in (column, learned) if name]):
        header = rows[0].header
        column = column or (learned if header.position(learned) is not None else None)
        column = column or usual_columns(model, path, needs_target=False)[0].name
        if header.position(column) is None:
            raise Error(f"there is no column {column!r}; it has {quoted_names(header.names)}", place=path)
    if not (rows and column):
        raise Error("it has no rows", place=path)
    return InputRows(rows, column)


def _picture_rows(paths: Sequence[Path]) -> list[Row]:
    files = []
    for path in paths:
        inside = (file for file in path.rglob("[!.]*") if file.suffix.lower() in PICTURE_SUFFIXES)
        files += sorted(inside) if path.is_dir() else [path]
    if not files:
        raise Error("it holds no pictures", place=paths[0])
    header = Header("<pictures>", ("image",))
    return [Row(header, number, (str(file),)) for number, file in enumerate(files, 1)]
