"""CSV, TSV, JSON Lines and list files as rows."""

import csv
import io
import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from layerline import Place
from layerline.files import StrPath, read_text
from layerline.text import counted, shortened

from .lists import list_lines
from .numbered import numbered_rows
from .rows import Header, Row, RowError, normalised_name

LIST_COLUMNS = ("id", "audio", "duration", "text")
_SEPARATORS = {".csv": ",;\t|", ".tsv": "\t,;|"}
_JSON_LINES = (".jsonl", ".ndjson", ".json")
_SPREADSHEETS = (".xls", ".xlsx", ".ods", ".numbers")
_RECORDS_TO_JUDGE = 50
_COMMA_NUMBER = re.compile(r'(?:^|;)[ "]*+-?\d++,\d++[ "]*+(?:;|$)', re.MULTILINE)
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')

Record = tuple[int, list[str]]


def read_rows(path: StrPath, columns: Collection[str] = ()) -> list[Row]:
    """The rows of a file, whose suffix gives its format; any other than those of tables and JSON means a list.

    Naming some `columns` that the file has settles which line is the header, where a title stands above it.
    """
    if os.path.isdir(path):  # noqa: PTH112
        return list(numbered_rows(path))
    suffix = Path(path).suffix.lower()
    if suffix in _SEPARATORS:
        return list(_table_rows(str(path), _SEPARATORS[suffix], columns))
    if suffix in _JSON_LINES:
        return list(_json_rows(str(path)))
    if suffix in _SPREADSHEETS:
        raise RowError("this is a spreadsheet; save it as CSV in UTF-8", place=path)
    header = Header(str(path), LIST_COLUMNS)
    return [Row(header, line, cells) for line, *cells in list_lines(path)]


def is_list(path: StrPath) -> bool:
    """Whether `read_rows` takes the file as a list, and not as a table or JSON Lines."""
    return Path(path).suffix.lower() not in (*_SEPARATORS, *_JSON_LINES, ".wrd") and not os.path.isdir(path)  # noqa: PTH112


def _json_rows(file: str) -> Iterator[Row]:
    headers: dict[tuple[str, ...], Header] = {}
    for number, line in enumerate(read_text(file).split("\n"), 1):
        if not (line := line.strip().removeprefix("\ufeff")):
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = (
                f"{error.msg} at character {error.colno}" if isinstance(error, json.JSONDecodeError) else "too large"
            )
            message = f"this is not JSON ({cause}); JSON Lines has one whole object on each line"
            raise RowError(message, place=Place(file, number)) from None
        if not isinstance(record, dict):
            raise RowError(f"each line must be one JSON object, not {shortened(line)}", place=Place(file, number))
        names = tuple(record)
        if names not in headers:
            headers[names] = Header(file, names)
        yield Row(headers[names], number, tuple(record.values()))


def _table_rows(file: str, separators: str, columns: Collection[str]) -> Iterator[Row]:
    text = read_text(file)
    if declared := re.match(r'"?sep=(.)"?\n', text, re.IGNORECASE):
        separators, text = declared[1], text[declared.end() - 1 :]
    separator, start = _layout(file, text, separators, columns)
    records = islice(_records(file, text, separator), start, None)
    line, names = next(records, (1, []))
    while names and not names[-1]:
        names.pop()
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise RowError(f"the header has two columns called {shortened(twice[0])!r}", place=Place(file, line))
    header = Header(file, tuple(names), separator, separator == ";" and bool(_COMMA_NUMBER.search(text)))
    for line, cells in records:
        if any(cells[len(names) :]):
            raise RowError(
                f"the row has {counted(len(cells), 'cell')}, and the header has {len(names)}; "
                f"put quotes around a cell that holds {separator!r}, and keep any title above the header in one cell",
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
