"""Arithmetic with Python's precedence, on numbers of bounded size. Nothing is passed to `eval`."""

import math
import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from ...contract.faults import LayerError
from ...limits import MAX_EXPRESSION_TOKENS, MAX_NESTING, MAX_SIZE
from ...text import shortened

Number = int | float
Lookup = Callable[[str], Number]
Expression = Callable[[Lookup], Number]

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
FUNCTIONS: dict[str, Callable[..., Any]] = {"min": min, "max": max}
TERM = rf"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|{NAME.pattern}"

_TOKEN = re.compile(rf"{TERM}|\*\*|//|[<>=!]=|\S")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_SUMS = {"+": operator.add, "-": operator.sub}
_PRODUCTS = {"*": operator.mul, "/": operator.truediv, "//": operator.floordiv, "%": operator.mod}
_INSTEAD = {"^": "a power is written **", "=": "a comparison is written ==", ",": "commas belong inside min and max"}


class ExpressionError(LayerError):
    """A text is not an expression."""


def evaluate(text: str, lookup: Lookup) -> Number:
    """The value of `text`. `lookup` gives that of a variable. Raises `LayerError`."""
    try:
        return _compiled(text)(lookup)
    except ZeroDivisionError:
        raise LayerError(f"{shortened(text)} divides by zero") from None
    except OverflowError:
        raise LayerError(f"{shortened(text)} is past the limit of {MAX_SIZE:,} for a number") from None


@lru_cache(maxsize=4096)
def _compiled(text: str) -> Expression:
    return _Parser(text).whole()


def _bounded(value: Number) -> Number:
    if not abs(value) <= MAX_SIZE:
        raise OverflowError
    return value


def _power(base: Number, exponent: Number) -> Number:
    if base < 0 and exponent % 1:
        raise LayerError(f"the negative number {base} has no power of {exponent}")
    if abs(base) > 1 and exponent * math.log2(abs(base)) > MAX_SIZE.bit_length():
        raise OverflowError
    return _bounded(base**exponent)


class _Parser:
    """Recursive descent, from the loosest operators to the tightest. Each method gives a function of the variables."""

    def __init__(self, text: str) -> None:
        self._text, self._tokens, self._depth = text, _TOKEN.findall(text)[::-1], 0
        if len(self._tokens) > MAX_EXPRESSION_TOKENS:
            raise LayerError(f"the expression is longer than the limit of {MAX_EXPRESSION_TOKENS} terms and signs")

    def whole(self) -> Expression:
        expression = self._comparison()
        if self._tokens:
            raise self._unexpected(self._tokens[-1])
        return expression

    def _unexpected(self, token: str) -> ExpressionError:
        advice = "an expression may have spaces only inside brackets, and each bracket must be closed"
        cause = f"{shortened(token)} cannot stand there" if token else "it is unfinished"
        message = f"{shortened(self._text)} is not a number or an expression: {cause}"
        return ExpressionError(message, help=_INSTEAD.get(token, advice if token in ("", *_PRODUCTS) else None))

    def _takes(self, token: str) -> bool:
        return self._tokens[-1:] == [token] and bool(self._tokens.pop())

    def _expect(self, token: str) -> None:
        if not self._takes(token):
            raise self._unexpected("".join(self._tokens[-1:]))

    def _chain(
        self, operators: dict[str, Any], operand: Callable[[], Expression]
    ) -> tuple[Expression, list[tuple[Any, Expression]]]:
        first, rest = operand(), []
        while self._tokens and self._tokens[-1] in operators:
            rest.append((operators[self._tokens.pop()], operand()))
        return first, rest

    def _comparison(self) -> Expression:
        first, rest = self._chain(_COMPARISONS, lambda: self._folded(_SUMS, self._product))

        def compare(lookup: Lookup) -> Number:
            left = first(lookup)
            for holds, operand in rest:
                if not holds(left, left := operand(lookup)):
                    return 0
            return 1

        return compare if rest else first

    def _product(self) -> Expression:
        return self._folded(_PRODUCTS, self._signed)

    def _folded(self, operators: dict[str, Any], operand: Callable[[], Expression]) -> Expression:
        first, rest = self._chain(operators, operand)

        def fold(lookup: Lookup) -> Number:
            value = first(lookup)
            for apply, other in rest:
                value = _bounded(apply(value, other(lookup)))
            return value

        return fold if rest else first

    def _signed(self) -> Expression:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise LayerError(f"the expression is nested deeper than the limit of {MAX_NESTING}")
        try:
            if self._takes("-"):
                negated = self._signed()
                return lambda lookup: -negated(lookup)
            if self._takes("+"):
                return self._signed()
            base = self._atom()
            if not self._takes("**"):
                return base
            exponent = self._signed()
            return lambda lookup: _power(base(lookup), exponent(lookup))
        finally:
            self._depth -= 1

    def _atom(self) -> Expression:
        token = self._tokens.pop() if self._tokens else ""
        if token == "(":
            inner = self._comparison()
            self._expect(")")
            return inner
        if NAME.fullmatch(token):
            return self._call(token) if self._takes("(") else lambda lookup: lookup(token)
        if not re.match(r"\.?[0-9]", token):
            raise self._unexpected(token)
        number = _bounded(float(token))
        number = int(token.lstrip("0") or 0) if token.isdecimal() else number
        return lambda lookup: number

    def _call(self, name: str) -> Expression:
        if (function := FUNCTIONS.get(name.casefold())) is None:
            raise ExpressionError(f"there is no function {shortened(name)}; there are min and max")
        arguments = [self._comparison()]
        while self._takes(","):
            arguments.append(self._comparison())
        self._expect(")")
        return lambda lookup: function([argument(lookup) for argument in arguments])
