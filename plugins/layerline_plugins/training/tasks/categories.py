"""A column of text beside other inputs: each of its words is a category, with a feature of its own."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from types import NoneType

import torch

import layerline
from layerline import Error
from layerline.text import shortened

from ...readers import Row, cell
from ...readers.tables.rows import cell_error
from .columns import Column

_MOST_CATEGORIES = 10_000
_PLAIN = (str, int, float, NoneType)


class Categories:
    """Letter case, spaces and a last full stop do not count. A category not among `names` sets no feature."""

    def __init__(self, column: Column, names: Sequence[str]) -> None:
        self.names = list(names)
        self._column, self._indices = column, {name: index for index, name in enumerate(names)}
        self._loose_indices = {_loosely(name): index for name, index in self._indices.items()}
        self._has_warned = False

    @classmethod
    def found_in(cls, column: Column, rows: Iterable[Row]) -> "Categories":
        cells = (row[column.name] for row in rows if isinstance(row.get(column.name, ()), _PLAIN))
        names = sorted(set(map(_loosely, set(map(_category, cells)))))
        if len(names) > _MOST_CATEGORIES:
            message = f"the column {column.name!r} has {len(names):,} categories, and {_MOST_CATEGORIES:,} is the limit"
            raise Error(message, help="leave it out; a network that reads running text takes no other column")
        return cls(column, names)

    def frame(self, row: Row) -> torch.Tensor:
        written, features = cell(row, self._column.name), torch.zeros(1, len(self.names))
        if not isinstance(written, _PLAIN):
            raise cell_error(self._column.name, f"the cell must be text, not {type(written).__name__}")
        name = _category(written)
        if (index := self._indices.get(name, self._loose_indices.get(_loosely(name)))) is not None:
            features[0, index] = 1
        elif not self._has_warned:
            self._has_warned = True
            message = f"column {self._column.name!r}: training has not seen {shortened(str(written))!r}"
            layerline.warn(f"{message}, so it and any other new category count as none", place=row.place)
        return features


def _category(written: object) -> str:
    """JSON's null and NaN are an empty cell, and its 1.0 is 1, which is how pandas writes a column with gaps."""
    if written is None or (isinstance(written, float) and math.isnan(written)):
        return ""
    if isinstance(written, float) and written.is_integer():
        return str(int(written))
    return " ".join(unicodedata.normalize("NFC", str(written)).casefold().split())


def _loosely(name: str) -> str:
    """Without full-width letters and a last full stop. A saved model may have categories that differ only so."""
    plain = unicodedata.normalize("NFKC", name)
    return plain.rstrip(". ") or plain
