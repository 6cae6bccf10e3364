"""A table with its predictions beside it, written as CSV, TSV, JSON or JSON Lines."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TextIO

import attrs

from layerline import Error
from layerline.text import json_text, printable

from ...readers.tables.csv_lines import csv_line

if TYPE_CHECKING:
    from ...readers import Header, Row

Predicted = tuple["Row", Mapping[str, Any] | Error]


@attrs.frozen
class PredictedTable:
    """`headings` has each column's heading by its key in `rows`. They differ only where several have no name."""

    headings: dict[str, str]
    rows: list[dict[str, Any]]

    @classmethod
    def of(cls, predicted: Sequence[Predicted]) -> "PredictedTable":
        """Every row of the file, with its own cells and then the new ones, which never replace those."""
        keys = {header: _keys_of(header) for header in dict.fromkeys(row.header for row, _ in predicted)}
        headings = {key: name for header in keys for key, name in zip(keys[header], header.names, strict=True)}
        results = [(row, {} if isinstance(cells, Error) else cells) for row, cells in predicted]
        results += [(row, {}) for header in keys for row in header.totals]
        taken, new_keys = {key.casefold() for key in headings}, {}
        for name in dict.fromkeys(name for _, cells in results for name in cells) or ["prediction"]:
            new_keys[name] = name
            while new_keys[name].casefold() in taken:
                new_keys[name] = f"new_{new_keys[name]}"
        rows = [
            dict(zip(keys[row.header], row.cells, strict=False)) | {key: cells.get(n) for n, key in new_keys.items()}
            for row, cells in sorted(results, key=lambda result: result[0].line)
        ]
        return cls(headings | {key: key for key in new_keys.values()}, rows)


def _keys_of(header: "Header") -> list[str]:
    """The names of the columns. Of those without one, as pandas writes its index, all but the first get one."""
    first_unnamed = header.names.index("") if "" in header.names else None
    return [name if name or i == first_unnamed else f"Unnamed: {i}" for i, name in enumerate(header.names)]


def _write_csv(table: PredictedTable, file: TextIO, separator: str) -> None:
    for row in table.headings, *table.rows:
        line = csv_line(map(row.get, table.headings), separator)
        file.write(printable(line) if file.isatty() else line)


def _write_json(table: PredictedTable, file: TextIO) -> None:
    file.write(json_text(_without_nan(table.rows)) + "\n")


def _write_json_lines(table: PredictedTable, file: TextIO) -> None:
    file.writelines(json.dumps(_without_nan(row), ensure_ascii=False) + "\n" for row in table.rows)


def _without_nan(value: Any) -> Any:
    """JSON has no NaN or infinity, though Python reads and writes them. They become null."""
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_nan, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


WRITERS: dict[str, Callable[[PredictedTable, TextIO], None]] = {
    "csv": partial(_write_csv, separator=","),
    "tsv": partial(_write_csv, separator="\t"),
    "json": _write_json,
    "jsonl": _write_json_lines,
    "ndjson": _write_json_lines,
}
