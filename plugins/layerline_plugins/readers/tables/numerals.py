"""Numbers as tables write them: with a decimal point or comma, marks between thousands, and a unit."""

import re
from collections.abc import Iterable
from decimal import Decimal

import attrs

MARKS = {"point": ".", "comma": ","}
_OTHER_MARK = {".": ",", ",": "."}
_UNIT = "[$€£¥₹₽₩₺]"
_PARTS = re.compile(rf"([-+]?)({_UNIT}?) ?([-+]?[\d.,][\d.,' ]*?(?:[eE][-+]?\d{{1,4}})?) ?({_UNIT}|%|)")
_NEGATIVE_IN_ACCOUNTS = re.compile(r"\((.+)\)|(.+)-")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_SAME_SIGNS = _FULL_WIDTH | str.maketrans("\N{MINUS SIGN}\N{RIGHT SINGLE QUOTATION MARK}\xa0\u202f\u2009", "-'   ")
_FORMS = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(?:\d*"
        rf"|[1-9]\d{{0,2}}([{other}' ])\d{{3}}(?:\1\d{{3}})*"  # 1,234,567
        rf"|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}})"  # 12,34,567, as in India
        rf"(?:[{mark}]\d+)?(?:[eE][-+]?\d+)?"
    )
    for mark, other in _OTHER_MARK.items()
}
_AS_PYTHON = {mark: str.maketrans(mark, ".", f"{other}' ") for mark, other in _OTHER_MARK.items()}
_LONGEST = 100


@attrs.frozen
class Numeral:
    """A cell that holds a number. `values` has its value under each decimal mark that it can be read with."""

    values: dict[str, Decimal]
    unit: str

    @property
    def is_ambiguous(self) -> bool:
        """Whether it is like 1.200, which is 1.2 in one country and 1200 in another."""
        return len(set(self.values.values())) > 1

    @property
    def has_no_mark(self) -> bool:
        return len(self.values) > 1 and not self.is_ambiguous

    @property
    def mark(self) -> str:
        """The decimal mark that gives the smaller value."""
        return min(self.values, key=lambda mark: abs(self.values[mark]))


def numeral_in(cell: object) -> Numeral | None:
    if not isinstance(cell, str) or len(cell) > _LONGEST:
        return None
    text = cell.translate(_SAME_SIGNS).strip()
    if negative := _NEGATIVE_IN_ACCOUNTS.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    if not (parts := _PARTS.fullmatch(text)) or (parts[2] and parts[4]):
        return None
    digits, exponent = parts[1] + parts[3], -2 if parts[4] == "%" else 0
    values = {
        mark: Decimal(digits.translate(_AS_PYTHON[mark])) for mark, form in _FORMS.items() if form.fullmatch(digits)
    }
    values = {mark: value.scaleb(exponent) for mark, value in values.items()} if exponent else values
    return Numeral(values, parts[2] or parts[4]) if values else None


@attrs.frozen
class Spelling:
    """What the cells of one column show about the way that it writes numbers."""

    marks: frozenset[str]
    """The decimal marks of the cells that can be read in only one way."""
    units: frozenset[str]
    is_numeric: bool
    signs_of_thousands: int
    """From 0 to 2, where cells such as 1.200 stand among whole numbers. As decimals, they would have no zero at the
    end, since the whole numbers have none; and they would not all be far below a whole number in the hundreds."""

    @classmethod
    def of(cls, cells: Iterable[object]) -> "Spelling":
        texts = {cell for cell in cells if isinstance(cell, str) and cell}
        numerals = list(filter(None, map(numeral_in, texts)))
        largest_whole = max((abs(n.values["."]) for n in numerals if n.has_no_mark), default=0)
        decimals = [abs(n.values[n.mark]) for n in numerals if n.is_ambiguous]
        has_last_zero = any(value.as_tuple().digits[-1] == 0 for value in decimals)
        are_far_below = largest_whole >= 100 and all(2 * value < largest_whole for value in decimals)
        return cls(
            marks=frozenset(n.mark for n in numerals if len(n.values) == 1),
            units=frozenset(n.unit for n in numerals if any(n.values.values())),
            is_numeric=2 * len(numerals) > len(texts),
            signs_of_thousands=has_last_zero + are_far_below if largest_whole and decimals else 0,
        )

    def decimal_mark(self, written: str, separator: str | None, elsewhere: str | None) -> str | None:
        """The decimal mark for an ambiguous cell with the mark `written`, or None if that cannot be known.

        `elsewhere` is the decimal mark of the rest of the table, if it shows one.
        """
        if self.marks:
            return min(self.marks) if len(self.marks) == 1 else None
        is_usual = written == ("," if separator == ";" else ".")
        if elsewhere is None and not is_usual:
            return _OTHER_MARK[written] if self.signs_of_thousands else None
        if elsewhere in (None, written):
            return None if self.signs_of_thousands > is_usual else written
        return None if is_usual and not self.signs_of_thousands else elsewhere
