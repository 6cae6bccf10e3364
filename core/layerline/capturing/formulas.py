"""Numbers that depend on the shape of a program's input."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar
from weakref import WeakValueDictionary

Number = int | float

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "mul": operator.mul,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "max": max,
    "min": min,
    "truediv": operator.truediv,
    "pow": operator.pow,
    "abs": abs,
    "float": float,
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
    "round": round,
    "sqrt": math.sqrt,
    "log": math.log,
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.not_,
}
_CHAINED = ("add", "mul", "max", "min", "and", "or")
_SYMPY_NAMES = {
    "FloorDiv": "floordiv",
    "CleanDiv": "floordiv",
    "PythonMod": "mod",
    "IntTrueDiv": "truediv",
    "FloatTrueDiv": "truediv",
    "PowByNatural": "pow",
    "FloatPow": "pow",
    "ToFloat": "float",
    "FloorToInt": "floor",
    "CeilToInt": "ceil",
    "ceiling": "ceil",
    "TruncToInt": "trunc",
    "RoundToInt": "round",
    "OpaqueUnaryFn_sqrt": "sqrt",
    "OpaqueUnaryFn_log": "log",
    "Equality": "eq",
    "Unequality": "ne",
    "StrictLessThan": "lt",
    "LessThan": "le",
    "StrictGreaterThan": "gt",
    "GreaterThan": "ge",
}


class NoFormula(Exception):
    """An expression does not follow from the input's shape by any of the known functions."""


class Formula:
    """`function` of one or two `operands`, with Python's meaning. Equal formulas are the same object.

    The function "input" is the size of the input's dimension `operands[0]`.
    """

    function: str
    operands: tuple["Number | Formula", ...]
    _made: ClassVar["WeakValueDictionary[object, Formula]"] = WeakValueDictionary()

    def __new__(cls, function: str, *operands: "Number | Formula") -> "Formula":
        key = function, operands, tuple(map(type, operands))
        if (formula := cls._made.get(key)) is None:
            formula = cls._made[key] = super().__new__(cls)
            formula.function, formula.operands = function, operands
        return formula

    def at(self, shape: Sequence[int], known: "dict[Formula, Any] | None" = None) -> Any:
        """The value for an input of this shape. `known` carries results over from one call to the next."""
        known = {} if known is None else known
        # A deep network nests formulas further than Python can recurse.
        pending = [self]
        while self not in known:
            last = pending[-1]
            if unknown := [x for x in last.operands if isinstance(x, Formula) and x not in known]:
                pending.append(unknown[0])
                continue
            values: list[Any] = [known[x] if isinstance(x, Formula) else x for x in pending.pop().operands]
            known[last] = shape[values[0]] if last.function == "input" else _FUNCTIONS[last.function](*values)
        return known[self]

    def __repr__(self) -> str:
        return f"{self.function}({', '.join(map(repr, self.operands))})"

    def __add__(self, other: "Count") -> "Formula":
        return Formula("add", self, other)

    def __sub__(self, other: "Count") -> "Formula":
        return self + other * -1

    def __rsub__(self, other: int) -> "Formula":
        return self * -1 + other

    def __mul__(self, other: "Count") -> "Formula":
        return Formula("mul", self, other)

    def __floordiv__(self, other: int) -> "Formula":
        return Formula("floordiv", self, other)

    def __mod__(self, other: int) -> "Formula":
        return Formula("mod", self, other)

    __radd__, __rmul__ = __add__, __mul__


Count = int | Formula


def larger(a: Count, b: Count) -> Count:
    return max(a, b) if isinstance(a, int) and isinstance(b, int) else Formula("max", a, b)


def smaller(a: Count, b: Count) -> Count:
    return min(a, b) if isinstance(a, int) and isinstance(b, int) else Formula("min", a, b)


def all_hold(conditions: Sequence[Formula], shape: Sequence[int]) -> bool:
    known: dict[Formula, Any] = {}
    return all(condition.at(shape, known) for condition in conditions)


def flattened(formulas: Sequence[Formula]) -> dict[str, Any]:
    """The formulas as JSON data: rows of a function and its operands, in which `[n]` stands for row `n`."""
    numbers: dict[Formula, int] = {}
    pending = list(formulas)
    while pending:
        if unknown := [x for x in pending[-1].operands if isinstance(x, Formula) and x not in numbers]:
            pending.append(unknown[0])
        else:
            numbers.setdefault(pending.pop(), len(numbers))
    rows = [[own.function, *([numbers[x]] if isinstance(x, Formula) else x for x in own.operands)] for own in numbers]
    return {"rows": rows, "results": [numbers[own] for own in formulas]}


def unflattened(data: Mapping[str, Any]) -> list[Formula]:
    made: list[Formula] = []
    for function, *operands in data["rows"]:
        made.append(Formula(function, *(made[x[0]] if isinstance(x, list) else x for x in operands)))
    return [made[number] for number in data["results"]]


def translated(expression: Any, symbols: Mapping[Any, Formula]) -> Number | Formula:
    """One of PyTorch's SymPy expressions, with `symbols` in place of its own."""
    if expression in symbols:
        return symbols[expression]
    kind = type(expression).__name__
    if kind in ("BooleanTrue", "BooleanFalse"):
        return bool(expression)
    if expression.is_Number:
        return int(expression) if expression.is_Integer else float(expression)
    function = _SYMPY_NAMES.get(kind, kind.lower())
    if function not in _FUNCTIONS:
        raise NoFormula(expression)
    first, *others = (translated(operand, symbols) for operand in expression.args)
    if function not in _CHAINED:
        return Formula(function, first, *others)
    for other in others:
        first = _sum(first, other) if function == "add" else Formula(function, first, other)
    return first


def _sum(a: Number | Formula, b: Number | Formula) -> Number | Formula:
    """Whole offsets are merged, so that a length which comes back to an earlier one is that formula again."""
    if isinstance(a, int) and isinstance(b, Formula) and b.function == "add" and isinstance(b.operands[0], int):
        a, b = a + b.operands[0], b.operands[1]
    return b if isinstance(a, int) and a == 0 else Formula("add", a, b)
