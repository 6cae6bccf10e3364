"""One row of a data file, and the errors that point at it."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import attrs

from layerline import Error, Place, describe
from layerline.text import listed, shortened

from .numerals import Spelling

_ROWS_TO_JUDGE = 2000


class RowError(Error, ValueError):
    """A row cannot be read. One that comes from a dataset starts with the file and the line."""


class MissingFileError(RowError):
    """A cell names a file that does not exist."""


class SettingError(Error, ValueError):
    """A reader cannot work with these arguments."""


@attrs.frozen(eq=False)
class Header:
    """What the rows of one file share. `separator` is None where the file is no table."""

    file: str
    names: tuple[str, ...]
    separator: str | None = None
    positions: dict[str, int] = attrs.field(init=False, repr=False)
    records: list[Sequence[Any]] = attrs.field(init=False, repr=False, factory=list)
    """The cells of every row, from which the spelling of a column's numbers is found."""
    totals: list["Row"] = attrs.field(init=False, repr=False, factory=list)
    """The rows that were left out because they sum up the others."""
    assumed_marks: dict[int, str] = attrs.field(init=False, repr=False, factory=dict)
    """By position, the decimal mark of a column for which this file shows none."""
    _spellings: dict[int, Spelling] = attrs.field(init=False, repr=False, factory=dict)

    def __attrs_post_init__(self) -> None:
        named = [(name, position) for position, name in enumerate(self.names) if name]
        object.__setattr__(
            self, "positions", {normalised_name(name): position for name, position in named} | dict(named)
        )

    def position(self, name: object) -> int | None:
        """The index of the column called `name`, in any letter case."""
        if not isinstance(name, str):
            return None
        return self.positions[name] if name in self.positions else self.positions.get(normalised_name(name))

    def add_alias(self, alias: str, name: str) -> None:
        """Let the column called `name` be found as `alias` too."""
        if (position := self.position(name)) is not None:
            self.positions[alias] = position

    def spelling(self, position: int) -> Spelling:
        if position not in self._spellings:
            self._spellings[position] = _spelling_in(self.records, position)
        return self._spellings[position]

    def decimal_mark(self, position: int, written: str) -> str | None:
        """The decimal mark for a cell such as 1.200, whose mark is `written`, or None if that cannot be known."""
        spelling = self.spelling(position)
        elsewhere = None if spelling.marks else self._common_mark or self.assumed_marks.get(position)
        return spelling.decimal_mark(written, self.separator, elsewhere)

    @cached_property
    def _common_mark(self) -> str | None:
        spellings = (_spelling_in(self.records[:_ROWS_TO_JUDGE], position) for position in range(len(self.names)))
        marks = {mark for spelling in spellings if spelling.is_numeric for mark in spelling.marks}
        return marks.pop() if len(marks) == 1 else None


def _spelling_in(records: Iterable[Sequence[Any]], position: int) -> Spelling:
    return Spelling.of(cells[position] for cells in records if position < len(cells))


class Row(Mapping[str, Any]):
    """Cells by column name, which matches in any letter case. `file` and `line` say where the row was written."""

    __slots__ = ("cells", "header", "line")

    def __init__(self, header: Header, line: int, cells: Sequence[Any]) -> None:
        self.header = header
        self.line = line
        self.cells = cells

    @property
    def file(self) -> str:
        return self.header.file

    @property
    def place(self) -> Place:
        return Place(self.file, self.line)

    def __getitem__(self, name: str) -> Any:
        position = self.header.position(name)
        if position is None or position >= len(self.cells):
            raise KeyError(name)
        return self.cells[position]

    def __iter__(self) -> Iterator[str]:
        return filter(None, self.header.names[: len(self.cells)])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"<Row {self.file}:{self.line} {dict(self)}>"


def normalised_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def cell_error(column: object, reason: str) -> RowError:
    """The error for a bad cell. Whoever reads the rows adds the file and the line."""
    return RowError(reason if column is None else f"column {column!r}: {reason}")


def file_error(column: object, error: Error | OSError, path: Path) -> RowError:
    """The error for a cell whose file, `path`, could not be read."""
    reason = error.diagnostic.message if isinstance(error, Error) else f"cannot read it: {error.strerror}"
    return (RowError if os.path.exists(path) else MissingFileError)(f"column {column!r}: {path}: {reason}")  # noqa: PTH110


def cell(row: Mapping[str, Any], column: Any) -> Any:
    """`row[column]`, or an error that says which columns there are."""
    try:
        return row[column]
    except KeyError:
        raise cell_error(column, f"the row has no such column; it has {quoted_names(row)}") from None


def quoted_names(names: Iterable[object]) -> str:
    """Up to twelve names in quotes, as a list for a message."""
    shown = [repr(shortened(str(name))) for name in names]
    return listed([*shown[:12], "more"] if len(shown) > 12 else shown) if shown else "none"


def apply_reader(reader: Callable[[Mapping[str, Any]], Any], row: Mapping[str, Any]) -> Any:
    """`reader(row)`, with whatever it raises as a `RowError` that names the column."""
    try:
        return reader(row)
    except RowError:
        raise
    except Exception as error:
        raise cell_error(getattr(reader, "input_key", None), describe(error)) from error
