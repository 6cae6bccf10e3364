"""CSV, TSV, JSON Lines and list files as rows."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import layerline
from layerline import Place
from layerline.files import StrPath, read_text
from layerline.text import counted, listed, shortened

from .corpora import bar_rows, has_bars_and_no_header, table_in
from .json_rows import json_rows
from .lists import list_lines
from .numbered import numbered_rows
from .rows import Header, Row, RowError, normalised_name
from .totals import totals_among

LIST_COLUMNS = ("id", "audio", "duration", "text")
_SEPARATORS = {".csv": ",;\t|", ".tsv": "\t,;|"}
_JSON_LINES = (".jsonl", ".ndjson", ".json")
_SPREADSHEETS = (".xls", ".xlsx", ".ods", ".numbers")
_RECORDS_TO_JUDGE = 50
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')

Record = tuple[int, list[str]]


def read_rows(path: StrPath, columns: Collection[str] = ()) -> list[Row]:
    """The rows of a file, whose suffix gives its format; any other than those of tables and JSON means a list.

    Naming some `columns` that the file has settles which line is the header, where a title stands above it. Rows that
    sum up the others are left out.
    """
    path = table_in(path) if os.path.isdir(path) else path  # noqa: PTH112
    if os.path.isdir(path):  # noqa: PTH112
        return list(numbered_rows(path))
    suffix = Path(path).suffix.lower()
    if suffix in _SEPARATORS:
        return _as_data(list(_table_rows(str(path), _SEPARATORS[suffix], columns)))
    if suffix in _JSON_LINES:
        return _as_data(list(json_rows(str(path))))
    if suffix in _SPREADSHEETS:
        raise RowError("this is a spreadsheet; save it as CSV in UTF-8", place=path)
    header = Header(str(path), LIST_COLUMNS)
    return [Row(header, line, cells) for line, *cells in list_lines(path)]


def is_list(path: StrPath) -> bool:
    """Whether `read_rows` takes the file as a list, and not as a table or JSON Lines."""
    return Path(path).suffix.lower() not in (*_SEPARATORS, *_JSON_LINES, ".wrd") and not os.path.isdir(path)  # noqa: PTH112


def _as_data(rows: list[Row]) -> list[Row]:
    """Let each header see its rows, and leave out the totals."""
    for row in rows:
        row.header.records.append(row.cells)
    if len({row.header for row in rows}) != 1:
        return rows
    for row in totals_among(rows):
        row.header.totals.append(row)
    if not (totals := rows[0].header.totals):
        return rows
    lines = sorted(row.line for row in totals)
    others = [f"so do the rows on lines {shortened(listed(lines[1:]))}"] if lines[1:] else []
    layerline.warn("this row sums up others, so it is no data", place=Place(rows[0].file, lines[0]), notes=others)
    left_out = set(map(id, totals))
    return [row for row in rows if id(row) not in left_out]


def _table_rows(file: str, separators: str, columns: Collection[str]) -> Iterator[Row]:
    text = read_text(file)
    if has_bars_and_no_header(file, text):
        yield from bar_rows(file, text)
        return
    if declared := re.match(r'"?sep=(.)"?\n', text, re.IGNORECASE):
        separators, text = declared[1], text[declared.end() - 1 :]
    separator, start = _layout(file, text, separators, columns)
    records = islice(_records(file, text, separator), start, None)
    line, names = next(records, (1, []))
    while names and not names[-1]:
        names.pop()
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise RowError(f"the header has two columns called {shortened(twice[0])!r}", place=Place(file, line))
    header = Header(file, tuple(names), separator)
    for line, cells in records:
        if any(cells[len(names) :]):
            advice = "save the table as CSV if a cell" if separator == "\t" else "put quotes around a cell that"
            raise RowError(
                f"the row has {counted(len(cells), 'cell')}, and the header has {len(names)}; "
                f"{advice} holds {separator!r}, and keep any title above the header in one cell",
                place=Place(file, line),
            )
        if separator == "\t" and len(cells) < len(names) and any(cell.count('"') % 2 for cell in cells):
            raise RowError("a cell seems to hold a line break; save such a table as CSV", place=Place(file, line))
        # Tables that were joined with `cat` repeat their header.
        if len(names) == 1 or cells[: len(names)] != names:
            yield Row(header, line, tuple(cells[: len(names)]))


def _layout(file: str, text: str, separators: str, columns: Collection[str]) -> tuple[str, int]:
    """The separator, and how many records stand above the header."""
    wanted = set(map(normalised_name, columns))
    candidates = []
    for preference, separator in enumerate(separators):
        sample: list[list[str]] = []
        with suppress(RowError):
            sample.extend(cells for _, cells in islice(_records(file, text, separator), _RECORDS_TO_JUDGE))
        first_wide = next((start for start, cells in enumerate(sample) if sum(map(bool, cells)) > 1), None)
        for start, cells in enumerate(sample[: _RECORDS_TO_JUDGE // 2]):
            names, below = set(map(normalised_name, filter(None, cells))), sample[start + 1 :]
            width = max(position for position, cell in enumerate(cells, 1) if cell)
            fitting = sum(len(row) >= width and not any(row[width:]) for row in below)
            plausible = start == first_wide and 2 * fitting >= len(below) and (below or not start)
            rank = len(wanted & names), bool(plausible), -start, len(names), fitting, -preference
            candidates.append((rank, separator, start))
    return max(candidates)[1:] if candidates else (separators[0], 0)


def _records(file: str, text: str, separator: str) -> Iterator[Record]:
    """Each record that is not empty, with the line that it starts on."""
    for line, cells in _tab_records(text) if separator == "\t" else _quoted_records(file, text, separator):
        if any(stripped := [cell.removeprefix("\ufeff").strip() for cell in cells]):
            yield line, stripped


def _tab_records(text: str) -> Iterator[Record]:
    # Corpora such as Common Voice leave quotes bare in TSV, where CSV's rules would let one swallow the next rows.
    for number, line in enumerate(io.StringIO(text), 1):
        cells = line.removesuffix("\n").split("\t")
        yield number, [match[1].replace('""', '"') if (match := _QUOTED.fullmatch(c)) else c for c in cells]


def _quoted_records(file: str, text: str, separator: str) -> Iterator[Record]:
    reader, line = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        message = f"a quoted cell does not end as it should ({error}); double a quote inside one"
        raise RowError(message, place=Place(file, line)) from None
