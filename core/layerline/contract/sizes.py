"""Sizes that depend on the input's length `T`, on the batch size `B`, or on a further input's length `S`."""

import math
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import reduce
from typing import Any

import attrs

from ..limits import MAX_NESTING, MAX_PERIOD, MAX_SIZE, MAX_STRIDE
from .faults import LayerError


@attrs.frozen
class _Product:
    factors: tuple["Size", ...]


@attrs.frozen
class _Sum:
    terms: tuple["Size", ...]


@attrs.frozen
class _Least:
    terms: tuple["Size", ...]


@attrs.frozen
class _Rule:
    """A size that is `function(inner)` and has no linear form. On average it grows by `slope` for each step."""

    inner: "Size"
    function: Callable[[int], int]
    slope: Fraction


@attrs.frozen(repr=False, cache_hash=True)
class Size:
    """`(factor * base + offset) // divisor`, where the base is a symbol or another expression.

    A size adds, subtracts, multiplies and floor-divides like the `int` that it stands for, so one shape rule serves
    both. Chains of windows fold into this one form, which makes equal sizes compare equal.
    """

    base: "str | Size | _Product | _Sum | _Least | _Rule"
    factor: int = 1
    offset: int = 0
    divisor: int = 1
    symbols: frozenset[str] = attrs.field(init=False, eq=False)
    depth: int = attrs.field(init=False, eq=False)

    def __attrs_post_init__(self) -> None:
        inner = self._operands()
        symbols = (
            frozenset([self.base]) if isinstance(self.base, str) else frozenset().union(*(s.symbols for s in inner))
        )
        object.__setattr__(self, "symbols", symbols)
        object.__setattr__(self, "depth", 1 + sum(size.depth for size in inner))
        if max(self.factor, self.divisor, abs(self.offset)) > MAX_SIZE or self.depth > 2 * MAX_NESTING:
            raise LayerError("the length has been strided or stretched more often than can be followed")

    def _operands(self) -> tuple["Size", ...]:
        if isinstance(self.base, _Product):
            return self.base.factors
        if isinstance(self.base, _Sum | _Least):
            return self.base.terms
        if isinstance(self.base, _Rule):
            return (self.base.inner,)
        return (self.base,) if isinstance(self.base, Size) else ()

    def _with_coefficients(self, factor: int, offset: int, divisor: int) -> "Size":
        if self.base == "?":
            return self
        common = math.gcd(factor, divisor)
        form = factor // common, offset // common, divisor // common
        return self.base if isinstance(self.base, Size) and form == (1, 0, 1) else Size(self.base, *form)

    def __add__(self, other: "int | Size") -> "Size":
        if isinstance(other, Size):
            if UNKNOWN in (self, other):
                return UNKNOWN
            if self.base == other.base and self.divisor == other.divisor == 1:
                return self._with_coefficients(self.factor + other.factor, self.offset + other.offset, 1)
            return 2 * self if self == other else Size(_Sum(tuple(sorted((self, other), key=str))))
        if not isinstance(other, int):
            return NotImplemented
        return self._with_coefficients(self.factor, self.offset + other * self.divisor, self.divisor) if other else self

    __radd__ = __add__

    def __sub__(self, other: int) -> "Size":
        return self + -other

    def __mul__(self, other: "int | Size") -> "Size":
        if UNKNOWN in (self, other):
            return UNKNOWN
        if isinstance(other, Size):
            constant, factors = factorise([self, other])
            return Size(_Product(tuple(sorted(factors, key=str))), constant)
        if other == 1:
            return self
        return (
            self._with_coefficients(self.factor * other, self.offset * other, 1)
            if self.divisor == 1
            else Size(self, other)
        )

    __rmul__ = __mul__

    def __floordiv__(self, other: int) -> "Size":
        return self._with_coefficients(self.factor, self.offset, self.divisor * other)

    def through(self, function: Callable[[int], int], start: int, period: int) -> "int | Size":
        """`function` of this size. From `start` on, it must gain the same amount over every `period` steps."""
        if self == UNKNOWN:
            return self
        slope = Fraction(function(start + period) - function(start), period)
        values = {n: function(n) for n in range(start, start + min(2 * slope.denominator, period) + 1)}
        if slope == 0 and len(set(values.values())) == 1:
            return values[start]
        offset = max(value * slope.denominator - n * slope.numerator for n, value in values.items())
        if slope > 0 and all((n * slope.numerator + offset) // slope.denominator == v for n, v in values.items()):
            return (self * slope.numerator + offset) // slope.denominator
        return Size(_Rule(self, function, slope))

    def at(self, time: int, batch: int = 1, second: int | None = None) -> int:
        """The size for an input of `time` frames and `batch` rows. `second` is `S`, which defaults to `time`."""
        if isinstance(self.base, str):
            base = {"T": time, "B": batch, "S": second or time}[self.base]
        elif isinstance(self.base, _Rule):
            base = self.base.function(self.base.inner.at(time, batch, second))
        else:
            base = self._combined([size.at(time, batch, second) for size in self._operands()])
        return (self.factor * base + self.offset) // self.divisor

    def of_rows(self, lengths: Any) -> Any:
        """`at` for a tensor of lengths. The size must follow from T alone, and be one that `never_falls`."""
        operands = [size.of_rows(lengths) for size in self._operands()] or [lengths]
        is_least = isinstance(self.base, _Least)
        base = reduce(lambda a, b: a.minimum(b), operands) if is_least else self._combined(operands)
        return (self.factor * base + self.offset) // self.divisor

    @property
    def slope(self) -> Fraction:
        """How much the size gains for each further input frame, in the long run."""
        own = Fraction(self.factor, self.divisor) * (self.base.slope if isinstance(self.base, _Rule) else 1)
        slope: Fraction = own * self._combined([size.slope for size in self._operands()])
        return slope

    def _combined(self, values: list[Any]) -> Any:
        return (sum if isinstance(self.base, _Sum) else min if isinstance(self.base, _Least) else math.prod)(values)

    @property
    def period(self) -> int:
        """A number of input frames over which the size always gains the same amount, up to a limit."""
        inner = math.lcm(*(size.period for size in self._operands()))
        if isinstance(self.base, _Rule):
            inner *= self.base.slope.denominator
        return min(inner * (inner * self.slope).denominator, MAX_PERIOD)

    @property
    def is_periodic(self) -> bool:
        """False if the size is the lesser of two that overtake one another at some length."""
        operands = self._operands()
        crosses = isinstance(self.base, _Least) and len({(size.slope, size.symbols) for size in operands}) > 1
        return not crosses and all(size.is_periodic for size in operands)

    @property
    def never_falls(self) -> bool:
        """Whether the size is known never to fall as the input grows."""
        return not isinstance(self.base, _Rule) and all(size.never_falls for size in self._operands())

    def first_reaching(self, target: int) -> int:
        """The shortest input for which this size is at least `target`."""
        if self.base == "T":
            return max(1, -((self.offset - target * self.divisor) // self.factor))
        too_short, enough = 0, 1
        while self.at(enough) < target and enough < MAX_SIZE:
            too_short, enough = enough, 2 * enough
        while enough - too_short > 1:
            middle = (too_short + enough) // 2
            too_short, enough = (middle, enough) if self.at(middle) < target else (too_short, middle)
        return enough

    def always_reaching(self, target: int) -> int:
        """The shortest input from which on this size is at least `target`, though it may fall on the way."""
        start = length = self.first_reaching(target)
        # The size gains over each period of its strides, so one whole period without a dip settles it.
        period = 0 if self.never_falls else min(self.period, MAX_STRIDE)
        while length < start + period and length < MAX_SIZE and self.slope:
            length += 1
            start = start if self.at(length) >= target else length + 1
        return start

    def __str__(self) -> str:
        if isinstance(self.base, _Rule):
            text = f"f({self.base.inner})"
        elif isinstance(self.base, str):
            text = self.base
        elif isinstance(self.base, _Sum):
            text = f"({'+'.join(map(str, self.base.terms))})"
        elif isinstance(self.base, _Least):
            text = f"min({','.join(map(str, self.base.terms))})"
        else:
            text = "*".join(str(size) if size in (T, B, S) else f"({size})" for size in self._operands())
        text = text if self.factor == 1 else f"{self.factor}*{text}"
        text = f"{text}{self.offset:+}" if self.offset else text
        if self.divisor == 1:
            return text
        return f"({text})//{self.divisor}" if self.offset else f"{text}//{self.divisor}"

    __repr__ = __str__


T = Size("T")
B = Size("B")
S = Size("S")
UNKNOWN = Size("?")  # stands in after an error, or where no input was given; it matches everything


def factorise(sizes: Iterable[int | Size]) -> tuple[int, list[Size]]:
    """The product of `sizes`, as a whole number times sizes that have no whole factor left."""
    constant, factors = 1, list[Size]()
    for size in sizes:
        if isinstance(size, int):
            constant *= size
        elif size.divisor > 1:
            factors.append(size)
        elif size.offset == 0 and isinstance(size.base, _Product):
            constant *= size.factor
            factors += size.base.factors
        else:
            whole = math.gcd(size.factor, size.offset)
            constant *= whole
            factors.append(size // whole)
    return constant, factors


def same_size(a: int | Size, b: int | Size) -> bool:
    """Whether two sizes agree for every input."""
    if a == b or UNKNOWN in (a, b):
        return True
    if isinstance(a, int) or isinstance(b, int) or (a.base == b.base == "T") or not _comparable(a, b):
        return False
    return not any(_differences(a, b))


def least(a: int | Size, b: int | Size) -> int | Size:
    """The smaller of two sizes. Where that is always the same one, it is given as it is."""
    if UNKNOWN in (a, b):
        return UNKNOWN
    if isinstance(a, int) or isinstance(b, int):
        return min(a, b) if isinstance(a, int) and isinstance(b, int) else UNKNOWN
    if _comparable(a, b):
        differences = {0} if a == b else set(_differences(a, b))
        if max(differences) <= 0 or min(differences) >= 0:
            return a if max(differences) <= 0 else b
    return Size(_Least(tuple(sorted((a, b), key=str))))


def _comparable(a: Size, b: Size) -> bool:
    """Whether the difference of two sizes repeats itself as the input grows."""
    return a.slope == b.slope and a.symbols == b.symbols and a.is_periodic and b.is_periodic


def _differences(a: Size, b: Size) -> Iterator[int]:
    start, period = 1024, min(math.lcm(a.period, b.period), MAX_PERIOD)
    return (a.at(time, 3, 2 * time) - b.at(time, 3, 2 * time) for time in range(start, start + period + 2))
