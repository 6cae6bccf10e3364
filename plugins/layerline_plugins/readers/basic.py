"""The readers `scalar`, `lambda` and `compose`."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from layerline import ReaderSpec
from layerline.text import shortened

from .tables.numerals import MARKS, Numeral, numeral_in
from .tables.rows import Header, Row, SettingError, apply_reader, cell, cell_error

Reader = Callable[[Mapping[str, Any]], Any]

# Most cells are of this form, which has one meaning and is read at once.
_PLAIN = re.compile(r"-?(?:0\.\d+|\d+(?:\.(?:\d{1,2}|\d{4,}))?)")
_THREE_DECIMALS = re.compile(r"-?\d+\.\d{3}")
_TRUTHS = {"true": 1, "false": 0}


class ScalarReader(ReaderSpec):
    """A cell as a number of `dtype` or, with `one_hot_classes`, as a float32 vector.

    `default_value` stands in for a missing or empty cell. With `smoothing`, the other classes share that much.
    `decimal`, "point" or "comma", settles a cell such as 1.200 where no other cell of its column does.
    """

    def __init__(
        self,
        input_key: str,
        output_key: str | None = None,
        dtype: Any = np.float32,
        default_value: Any = None,
        one_hot_classes: int | None = None,
        smoothing: float | None = None,
        *,
        decimal: str | None = None,
    ) -> None:
        super().__init__(input_key, input_key if output_key is None else output_key)
        if one_hot_classes is not None and not (isinstance(one_hot_classes, Integral) and one_hot_classes >= 1):
            raise SettingError(f"one_hot_classes must be a whole number above 0, not {one_hot_classes!r}")
        if smoothing is not None and not (isinstance(smoothing, Real) and 0 < smoothing < 1):
            raise SettingError(f"smoothing must lie between 0 and 1, and be neither; it is {smoothing!r}")
        if smoothing is not None and (one_hot_classes or 0) < 2:
            raise SettingError("smoothing needs one_hot_classes of at least 2")
        if decimal not in (None, *MARKS):
            raise SettingError(f"decimal must be point or comma, not {decimal!r}")
        try:
            self._kind = np.dtype(dtype).kind
        except TypeError:
            raise SettingError(f"{dtype!r} is not a NumPy dtype") from None
        self.dtype = dtype if isinstance(dtype, type) else np.dtype(dtype).type
        self.default_value = default_value
        self.one_hot_classes = one_hot_classes
        self.smoothing = smoothing
        self.decimal = decimal

    def __call__(self, row: Mapping[str, Any]) -> dict[Any, Any]:
        value = cell(row, self.input_key) if self.default_value is None else row.get(str(self.input_key))
        if _is_empty(value):
            if self.default_value is None:
                raise cell_error(self.input_key, "the cell has no value, and the reader has no default_value")
            value = self.default_value
        if self._kind not in "biuf" and not self.one_hot_classes:
            return {self.output_key: self.dtype(value)}
        number = self._number(value, row)
        return {
            self.output_key: self._one_hot(number, self.one_hot_classes) if self.one_hot_classes else self._cast(number)
        }

    def _number(self, value: Any, row: Mapping[str, Any]) -> int | float:
        written = value
        if isinstance(value, str) and not (_PLAIN.fullmatch(value) or self._has_decimal_point(value, row)):
            numeral = numeral_in(value)
            written = str(self._value_of(numeral, value, row)) if numeral else _TRUTHS.get(value.strip().lower(), value)
        try:
            whole = isinstance(written, Integral) or (isinstance(written, str) and written.lstrip("+-").isdecimal())
            if math.isfinite(number := int(written) if whole else float(written)):
                return number
        except (TypeError, ValueError, OverflowError):
            pass
        raise cell_error(self.input_key, f"{shortened(repr(value))} is not a finite number")

    def _has_decimal_point(self, cell: str, row: Mapping[str, Any]) -> bool:
        """Whether the cell is like 1.200, in a column that is known to write decimals so."""
        if self.decimal or not (_THREE_DECIMALS.fullmatch(cell) and isinstance(row, Row)):
            return False
        return (position := row.header.position(self.input_key)) is not None and row.header.decimal_mark(
            position, "."
        ) == "."

    def _value_of(self, numeral: Numeral, written: str, row: Mapping[str, Any]) -> Decimal:
        if not (numeral.is_ambiguous or numeral.unit):
            return numeral.values[numeral.mark]
        position = row.header.position(self.input_key) if isinstance(row, Row) else None
        header = row.header if isinstance(row, Row) and position is not None else Header("", ())
        spelling = header.spelling(position or 0)
        # An amount without a currency is still an amount, but 15 among percentages may be 15% or 1500%.
        if numeral.unit and len(spelling.units - (set() if numeral.unit == "%" else {""})) > 1:
            raise cell_error(self.input_key, f"{written!r} is in {numeral.unit}, and other cells of the column are not")
        if not numeral.is_ambiguous:
            return numeral.values[numeral.mark]
        is_chosen = self.decimal and len(spelling.marks) != 1
        if mark := MARKS[str(self.decimal)] if is_chosen else header.decimal_mark(position or 0, numeral.mark):
            return numeral.values[mark]
        small, large = sorted(numeral.values.values(), key=abs)
        decimal = str(small).replace(".", "," if header.separator == ";" else ".")
        raise cell_error(
            self.input_key,
            f"{written!r} may mean {large} or {decimal}, and the column's other cells do not tell; write it without a "
            f"mark or with four decimals, or read the column as {self.input_key}:scalar:decimal=point or decimal=comma",
        )

    def _cast(self, number: int | float) -> Any:
        if self._kind != "f" and number != int(number):
            raise cell_error(self.input_key, f"{number} is not a whole number")
        if self._kind == "f":
            fits = abs(number) <= float(np.finfo(self.dtype).max)
        else:
            fits = (
                number in (0, 1)
                if self._kind == "b"
                else np.iinfo(self.dtype).min <= number <= np.iinfo(self.dtype).max
            )
        if not fits:
            raise cell_error(self.input_key, f"{shortened(str(number))} does not fit into {np.dtype(self.dtype)}")
        return self.dtype(number)

    def _one_hot(self, label: int | float, classes: int) -> Any:
        if label != int(label) or not 0 <= label < classes:
            raise cell_error(self.input_key, f"the label {label} is not a whole number from 0 to {classes - 1}")
        vector = np.full(classes, self.smoothing / (classes - 1) if self.smoothing else 0, np.float32)
        vector[int(label)] = 1 - (self.smoothing or 0)
        return vector


def _is_empty(value: Any) -> bool:
    if isinstance(value, str):
        return value.strip().lower() in ("", "nan")
    return value is None or (isinstance(value, float | np.floating) and math.isnan(value))


class LambdaReader(ReaderSpec):
    """`lambda_fn(cell, **kwargs)`. Without `input_key` it gets the row; without `output_key` its result stays bare."""

    def __init__(
        self,
        input_key: str | None,
        output_key: str | None = None,
        lambda_fn: Callable[..., Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(input_key, output_key)
        if lambda_fn is not None and not callable(lambda_fn):
            raise SettingError(f"lambda_fn must be a function, not {lambda_fn!r}")
        self.lambda_fn = lambda_fn
        self.kwargs = kwargs

    def __call__(self, row: Mapping[str, Any]) -> Any:
        value = row if self.input_key is None else cell(row, self.input_key)
        result = value if self.lambda_fn is None else self.lambda_fn(value, **self.kwargs)
        return result if self.output_key is None else {self.output_key: result}


class ReaderCompose(ReaderSpec):
    """Each reader sees the row, and then each mixin sees the result so far. Later keys win."""

    def __init__(self, readers: Iterable[Reader], mixins: Iterable[Reader] | None = None) -> None:
        super().__init__(None)
        self.readers = list(readers)
        self.mixins = list(mixins or ())

    def __call__(self, row: Mapping[str, Any]) -> dict[str, Any]:
        result: dict[str, Any] = {}
        for number, reader in enumerate(self.readers):
            result.update(_values(reader, row, f"readers[{number}]"))
        for number, mixin in enumerate(self.mixins):
            result.update(_values(mixin, dict(result), f"mixins[{number}]"))
        return result


def _values(part: Reader, row: Mapping[str, Any], position: str) -> Mapping[str, Any]:
    values = apply_reader(part, row)
    if not isinstance(values, Mapping):
        name = getattr(part, "__name__", type(part).__name__)
        raise cell_error(
            getattr(part, "input_key", None),
            f"{position}, {name}, returned {type(values).__name__}, not a mapping; give it an output_key",
        )
    return values
