"""The rows of a table that sum up its other rows, as a spreadsheet's `Total` does."""

import re
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from enum import IntEnum
from itertools import accumulate

from .numerals import numeral_in
from .rows import Row, normalised_name

_SUMS = (
    "totals?|sub-?totals?|sum|summe|gesamt(?:summe|ergebnis)?|insgesamt|zwischensumme|somme|totaux|totale|totales|"
    "totaal|suma|soma|summa|totalt|razem|celkem|toplam|yhteensä|итого|всего|合计|总计|合計|總計|総計|합계"
)
_MEANS = "average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|gemiddelde"
_WORD = re.compile(rf"(?=[^\W\d])\b(?:{_SUMS}|({_MEANS}))\b", re.IGNORECASE)
_PLAIN_LABEL = re.compile(rf"\W*(?:grand )?(?:{_SUMS})\W*", re.IGNORECASE)
_MOST_WORDS = 4
_ZERO = Decimal(0)
# With fewer rows than this, an ordinary last row may be their sum by chance.
_ROWS_WITHOUT_LABEL = 8


class _Evidence(IntEnum):
    NONE = 0
    WEAK = 1
    """The numbers agree, as small ones may by chance."""
    STRONG = 2


def totals_among(rows: Sequence[Row]) -> list[Row]:
    """A word such as Total is not enough, since it may be data: the row's numbers or its gaps must bear it out."""
    labels = {index: labelled for index, row in enumerate(rows) if (labelled := _label_of(row))}
    last = len(rows) - 1
    if last >= _ROWS_WITHOUT_LABEL and last not in labels and _may_be_a_footer(rows):
        labels[last] = 0, ""
    if not labels or len(labels) == len(rows):
        return []
    table = _Table(rows, [row for index, row in enumerate(rows) if index not in labels])
    groups, start = defaultdict(list), 0
    for number, (index, (position, label)) in enumerate(labels.items()):
        row, end, is_plain = rows[index], index - number, _PLAIN_LABEL.fullmatch(label)
        spans = [(start, end), (0, end), (0, len(table.data))]
        evidence = max(table.evidence(row, label, *span) for span in spans)
        if is_plain and end == len(table.data) and table.stands_out(row, position):
            evidence = _Evidence.STRONG
        groups[position, label if is_plain else ""].append((index, evidence))
        start = end
    # Where an ordinary row has such a label too, the label is a category or running text.
    return [
        rows[index]
        for group in groups.values()
        if all(evidence for _, evidence in group) and any(evidence is _Evidence.STRONG for _, evidence in group)
        for index, _ in group
    ]


def _label_of(row: Row) -> tuple[int, str] | None:
    """The position and the text of the first short cell that has a word such as Total."""
    texts = [cell if isinstance(cell, str) else "" for cell in row.cells]
    if _WORD.search("\t".join(texts)):
        for position, text in enumerate(texts):
            if _WORD.search(text) and len(text.split()) <= _MOST_WORDS:
                return position, normalised_name(text)
    return None


def _may_be_a_footer(rows: Sequence[Row]) -> bool:
    """A quick test that spares most tables the adding up: the last row has a number far above those before it."""
    for position in range(len(rows[-1].cells)):
        last, *others = (_likely_value(row, position) or _ZERO for row in rows[: -_ROWS_WITHOUT_LABEL - 1 : -1])
        if _has_many_digits(last) and abs(last) >= sum(map(abs, others), _ZERO) > 0:
            return True
    return False


def _has_many_digits(value: Decimal) -> bool:
    return len(value.as_tuple().digits) >= 3


def _cell(row: Row, position: int) -> str:
    return "" if position >= len(row.cells) or row.cells[position] is None else str(row.cells[position])


def _value(row: Row, position: int) -> Decimal | None:
    numeral = numeral_in(_cell(row, position))
    if numeral and numeral.is_ambiguous:
        return numeral.values[row.header.decimal_mark(position, numeral.mark) or numeral.mark]
    return numeral.values[numeral.mark] if numeral else None


def _likely_value(row: Row, position: int) -> Decimal | None:
    """As `_value`, without looking through the column for a cell such as 1.200 between commas."""
    numeral = numeral_in(_cell(row, position))
    return (
        numeral.values["."]
        if numeral and numeral.mark == "." and row.header.separator == ","
        else _value(row, position)
    )


class _Table:
    def __init__(self, rows: Sequence[Row], data: Sequence[Row]) -> None:
        self.data, self._positions = data, range(len(rows[0].header.names))
        columns = {position: [_value(row, position) for row in data] for position in self._positions}
        numeric = {p: values for p, values in columns.items() if 2 * values.count(None) < len(values)}
        self._sums = {p: [_ZERO, *accumulate(v or _ZERO for v in values)] for p, values in numeric.items()}
        self._counts = {p: [0, *accumulate(map(bool, values), int.__add__)] for p, values in numeric.items()}
        self._largest = {p: max(abs(value or _ZERO) for value in values) for p, values in numeric.items()}

    def evidence(self, row: Row, label: str, start: int, end: int) -> _Evidence:
        """Whether the row's numbers are the sums or the means of the data from `start` to `end`."""
        values = {p: value for p in self._sums if (value := _value(row, p)) is not None}
        sums, means = set(), set()
        for position, value in values.items():
            if self._counts[position][end] - self._counts[position][start] < 2:
                continue
            total = self._sums[position][end] - self._sums[position][start]
            # The cells may have been rounded after they were added up.
            step = Decimal(1).scaleb(int(value.as_tuple().exponent))
            noise = min(step * (end - start) / 2, abs(total) / 1000) + abs(total) / 10**9
            if abs(value - total) <= noise:
                sums.add(position)
            elif abs(value - total / (end - start)) <= step / 2 + noise / (end - start):
                means.add(position)
        if not label:
            has_gap = any(not _cell(row, position) for position in self._positions)
            agrees = len(sums) >= (1 if has_gap else 2) and len(sums | means) >= len(values) - 1
        elif (word := _WORD.search(label)) and word[1]:
            agrees, sums = end == len(self.data) and len(means) == len(values) > 0, means
        else:
            agrees = bool(sums) and 2 * len(sums | means) >= len(values)
        if not agrees:
            return _Evidence.NONE
        is_strong = any(_has_many_digits(values[p]) or (label and abs(values[p]) > self._largest[p]) for p in sums)
        return _Evidence.STRONG if is_strong else _Evidence.WEAK

    def stands_out(self, row: Row, label_position: int) -> bool:
        """Whether a last row that is called Total is unlike the data, though its sums are out of date."""
        return (
            label_position in self._sums
            or any(abs(_value(row, p) or _ZERO) > 2 * largest > 0 for p, largest in self._largest.items())
            or any(not _cell(row, p) and all(_cell(other, p) for other in self.data) for p in self._positions)
        )
