"""Rows of one column: from a file with one text a line, or from values in memory."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from layerline.files import StrPath, read_text

from .reading import is_list
from .rows import Header, Row


def has_a_text_a_line(path: StrPath) -> bool:
    """Whether the file is plain text, and neither a table nor a list of recordings with their durations."""
    if not is_list(path) or Path(path).suffix.lower() in (".lst", ".xls", ".xlsx", ".ods", ".numbers"):
        return False
    if not Path(path).is_file():
        return True
    fields = [line.split() for line in read_text(path).split("\n") if line.strip()]
    return not fields or not all(len(row) > 2 and "." in row[1] and row[2].replace(".", "").isdigit() for row in fields)


def line_rows(path: StrPath, column: str) -> list[Row]:
    """A row for each line that is not empty."""
    header, lines = Header(str(path), (column,)), map(str.strip, read_text(path).split("\n"))
    return [Row(header, number, (line,)) for number, line in enumerate(lines, 1) if line]


def value_rows(values: Iterable[Any], column: str) -> list[Row]:
    """A row for each value. Errors count the values from 1, as they would count lines."""
    header = Header("<inputs>", (column,))
    return [Row(header, number, (value,)) for number, value in enumerate(values, 1)]
