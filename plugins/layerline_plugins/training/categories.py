"""A column of text beside other inputs: each of its words is a category, with a feature of its own."""

import unicodedata
from collections.abc import Iterable, Sequence

import torch

import layerline
from layerline import Error
from layerline.text import shortened

from ..readers import Row, cell, cell_error
from .columns import Column

_MOST_CATEGORIES = 10_000


class Categories:
    """Letter case and spaces do not count. A category that is not among `names` sets no feature."""

    def __init__(self, column: Column, names: Sequence[str]) -> None:
        self.names = list(names)
        self._column, self._indices = column, {name: index for index, name in enumerate(names)}
        self._has_warned = False

    @classmethod
    def found_in(cls, column: Column, rows: Iterable[Row]) -> "Categories":
        names = sorted({_category(row[column.name]) for row in rows if isinstance(row.get(column.name), str | int)})
        if len(names) > _MOST_CATEGORIES:
            message = f"the column {column.name!r} has {len(names):,} categories, and {_MOST_CATEGORIES:,} is the limit"
            raise Error(message, help="leave it out; a network that reads running text takes no other column")
        return cls(column, names)

    def frame(self, row: Row) -> torch.Tensor:
        written, features = cell(row, self._column.name), torch.zeros(1, len(self.names))
        if not isinstance(written, str | int):
            raise cell_error(self._column.name, f"the cell must be text, not {type(written).__name__}")
        if (index := self._indices.get(_category(written))) is not None:
            features[0, index] = 1
        elif not self._has_warned:
            self._has_warned = True
            message = f"column {self._column.name!r}: training has not seen {shortened(str(written))!r}"
            layerline.warn(f"{message}, so it and any other new category count as none", place=row.place)
        return features


def _category(written: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(written)).casefold().split())
