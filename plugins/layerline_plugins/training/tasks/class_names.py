"""Labels as people type them: `Yes`, `yes` and `YES` are one class, and so are `1` and `1.0`."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from layerline import Error

from ...readers import Header, Row
from .columns import Column
from .inputs import token_counts, tokens_if_text

# A table writes a column of whole numbers like this once one of its cells is empty.
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0")


def class_names_in(column: Column, rows: Sequence[Row]) -> list[str]:
    """The classes of a column of text, sorted. Each has the spelling that most rows give it."""
    counts = token_counts(column, rows, "label")
    if _unit(column) == "letters":
        return sorted(counts)
    names: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        name = names.setdefault(_key(label), label)
        if name != label and len(label) == 1 and label.isalpha():
            raise Error(
                f"column {column.name!r}: the letters {name!r} and {label!r} could be one class or two",
                place=next(row.place for row in rows if label in tokens_if_text(column, row, "label")),
                help="give a tokens file with one class a line; a letter that it has in one case only is taken in both",
            )
    return sorted(names.values())


class Spellings:
    """Respells the labels of a row as `names` has them. A label that is among the names as written stays as it is."""

    def __init__(self, column: Column, names: Iterable[str]) -> None:
        self._column, self._exact = column, set(names)
        counts = Counter(map(_key, self._exact))
        self._by_key = {_key(name): name for name in self._exact if counts[_key(name)] == 1}

    def of(self, row: Row) -> Row:
        labels = [] if _unit(self._column) == "letters" else tokens_if_text(self._column, row, "label")
        if self._exact.issuperset(labels):
            return row
        respelled = (label if label in self._exact else self._by_key.get(_key(label), label) for label in labels)
        return Row(Header(row.file, (self._column.name,)), row.line, [" ".join(respelled)])


def _unit(column: Column) -> str:
    return str(column.options.get("unit", "label"))


def _key(label: str) -> str:
    whole = _WHOLE_NUMBER.fullmatch(label)
    return whole[1] if whole else label.casefold()
