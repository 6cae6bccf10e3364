"""Rows for a spreadsheet, in which users' text stays text."""

import csv
import io
import json
import re
from collections.abc import Iterable
from typing import Any

_FORMULA = re.compile(r"\s*[-=+@]|[\t\r]")
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*")


def csv_line(cells: Iterable[Any], separator: str = ",") -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=separator, lineterminator="\n").writerow(map(_as_text, cells))
    return line.getvalue()


def _as_text(cell: Any) -> str:
    """A cell that a spreadsheet would run as a formula gets an apostrophe before it."""
    text = cell if isinstance(cell, str) else "" if cell is None else json.dumps(cell, ensure_ascii=False)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
