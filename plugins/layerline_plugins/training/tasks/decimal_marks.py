"""The decimal marks of the training table, which settle a cell such as 1.200 in a later table of a few rows."""

from collections.abc import Sequence

from layerline import Model

from ...readers import Header, Row
from .columns import Column
from .saved import SavedColumns

DecimalMarks = dict[str, dict[str, str]]
"""By a table's separator, and then by the column's name."""


def share_decimal_marks(columns: Sequence[Column], rows: Sequence[Row], earlier: Model | None) -> DecimalMarks:
    """Give each table the marks of the `earlier` model and of the other tables that have the same separator."""
    names = [column.name for column in columns if column.reader == "scalar"]
    headers = [header for header in dict.fromkeys(row.header for row in rows) if header.separator]
    marks = {separator: dict(by_column) for separator, by_column in SavedColumns.of(earlier).decimal_marks.items()}
    for header in headers:
        for name in names:
            if mark := _shown_by(header, name):
                marks.setdefault(str(header.separator), {}).setdefault(name, mark)
    for header in headers:
        # A table of one column shows no separator, so it may be of any kind.
        for separator in marks if len(header.names) == 1 else [str(header.separator)]:
            for name, mark in marks.get(separator, {}).items():
                if (position := header.position(name)) is not None and mark in (".", ","):
                    header.assumed_marks[position] = mark
    return marks


def _shown_by(header: Header, name: str) -> str | None:
    if (position := header.position(name)) is None:
        return None
    if header.separator == ";":
        return header.decimal_mark(position, ".")
    has_comma = any("," in cells[position] for cells in header.records if position < len(cells))
    return header.decimal_mark(position, ",") if has_comma else None
