"""One word to one value. Whatever Flashlight would silently misread is an error."""

import math
import re
from collections.abc import Iterable
from typing import Any

import attrs

from ...contract.arguments import Range
from ...contract.faults import LayerError
from ...contract.grammar import Argument
from ...diagnostics import Place
from ...errors import Error
from ...limits import MAX_INTEGER
from ...text import listed, shortened
from ..syntax.expressions import NAME, ExpressionError
from ..syntax.words import pieces_of
from .scope import NUMBER, AlreadyReported, Scope, Variables

_WHOLE = re.compile(r"[+-]?[0-9]{1,30}(\.0*)?")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+")
_TRUTHS = {"0": False, "1": True, "false": False, "true": True}
_DASHES = str.maketrans("\u2212\u2013\u2014", "---")


def variables_from(nfeat: int | None, nlabel: int | None, others: Variables | None) -> dict[str, int | float | str]:
    """All variables, by their names in upper case."""
    given = {name.upper(): value for name, value in (others or {}).items()}
    given |= {name: value for name, value in (("NFEAT", nfeat), ("NLABEL", nlabel)) if value is not None}
    variables: dict[str, int | float | str] = {}
    for name, value in given.items():
        word = str(value).strip()
        if not NAME.fullmatch(name) or len(word.split()) != 1:
            raise Error(f"{name}={value} is not a variable: the name is letters and digits, and the value one word")
        variables[name] = int(word.partition(".")[0]) if _WHOLE.fullmatch(word) else word
        if name in ("NFEAT", "NLABEL") and not _is_count(variables[name]):
            raise Error(f"{name} must be a whole number from 1 to {MAX_INTEGER:,}, not {shortened(word)}")
    return variables


def input_from(sizes: str | Iterable[int | str], variables: Variables, free: str = "TB") -> tuple[int | str, ...]:
    """A declared input shape, with its variables filled in. Axes left out have size 1."""
    words = re.findall(r"[^\s,()\[\]]+", sizes) if isinstance(sizes, str) else [str(size) for size in sizes]
    words = [word if word in tuple(free) else str(variables.get(word, word)) for word in map(str.upper, words)]
    shape = [int(word.partition(".")[0]) if _WHOLE.fullmatch(word) else word for word in words]
    shown = shortened(",".join(words), 80)
    for size in shape:
        if size not in tuple(free) and not _is_count(size):
            raise Error(
                f"in the input {shown}, {shortened(str(size))} is not {', '.join(free)}, a size from 1 or a defined "
                "variable"
            )
    if not 1 <= len(shape) <= 4 or any(shape.count(symbol) > 1 for symbol in free):
        raise Error(f"the input {shown} must have four sizes, with {listed(free)} once at most, such as T,NFEAT,1,B")
    return (*shape, *[1] * (4 - len(shape)))


def declared_shape(place: Place, scope: Scope, free: str) -> tuple[int | str, ...]:
    """The shape that an `.input` line gives. Each size is an expression, or one of the letters `free`."""
    words = pieces_of(place, r"[^\s,]+")
    if len(words) == 1 and place.word[0] + place.word[-1] in ("()", "[]") and "," in place.word:
        words = pieces_of(attrs.evolve(place, column=place.column + 1, width=place.width - 2), r"[^\s,]+")
    sizes = [own.word if own.word.upper() in tuple(free) else scope.number_of(own.word, place.line) for own in words]
    try:
        return input_from(map(str, sizes), {}, free)
    except Error as error:
        raise LayerError(error.diagnostic.message) from None


def word_of(place: Place, scope: Scope) -> str:
    """A word, or the value of the variable of that name if the text itself defines one."""
    variable = scope.find(place.word, place.line)
    if variable and variable.value is None:
        raise AlreadyReported
    return str(variable.value) if variable and variable.origin else place.word


def value_of(place: Place, argument: Argument, scope: Scope) -> Any:
    """The value of a word for `argument`. The `LayerError` for a bad word may suggest a better one."""
    word = word_of(place, scope) if argument.kind is str else _worked_out(place, argument, scope)
    if argument.choices:
        for choice in argument.choices:
            if str(choice).casefold() == word.casefold():
                return choice
        raise LayerError(f"{argument.name} must be {listed(argument.choices, 'or')}, not {shortened(word)}")
    if argument.kind is str:
        return word
    if argument.kind is bool:
        if word.casefold() not in _TRUTHS:
            raise LayerError(f"{argument.name} must be 0 or 1, not {shortened(word)}")
        return _TRUTHS[word.casefold()]
    if "/" in place.word and argument.kind is int and "." in word:
        message = f"{argument.name} must be a whole number, and {shortened(place.word)} is {float(word):g}"
        rounded = re.sub("/+", "//", place.word)
        # Rounding a quotient that is used further would move the result by more than the fraction.
        if not re.fullmatch(r"[^/]*//\w+\)?", rounded):
            raise LayerError(message, help="divide with // to round down")
        raise LayerError(message, suggest=rounded, help=f"write {place.rewritten(rounded)} to round down")
    return _number(word, argument)


def _worked_out(place: Place, argument: Argument, scope: Scope) -> str:
    """The word of a number or a truth, with its variables filled in and its arithmetic done."""
    word = place.word
    variable = scope.find(word, place.line) if NAME.fullmatch(word) else None
    plain = word if variable is None else str(variable.value)
    is_one_of_few = argument.kind is bool or argument.choices
    if (NUMBER.fullmatch(plain) and not (variable and isinstance(variable.value, float))) or (
        is_one_of_few and NAME.fullmatch(plain) and (variable is None or isinstance(variable.value, str))
    ):
        return plain
    try:
        number = scope.number_of(word, place.line)
    except ExpressionError as fault:
        raise _not_a_number(word, argument, fault) from None
    return str(int(number)) if number % 1 == 0 else repr(number)


def _number(word: str, argument: Argument) -> int | float:
    name, shown, limits = argument.name, shortened(word), argument.mark(Range)
    value = float(word)
    if argument.kind is int and abs(value) <= MAX_INTEGER and not _WHOLE.fullmatch(word):
        raise LayerError(f"{name} must be a whole number, not {shown}", suggest=int(value) if value % 1 == 0 else None)
    if limits and (wanted := limits.complaint(value)):
        percent = limits.most <= 1 < value < 100 and value % 1 == 0 and argument.kind is float
        advice = f"if that is {shown}%, write {value / 100}" if percent else None
        raise LayerError(f"{name} must be {wanted}, not {shown}", help=advice)
    if argument.kind is int and abs(value) > MAX_INTEGER:
        raise LayerError(f"{name} is {shown}, which is past the limit of {MAX_INTEGER:,}")
    if math.isinf(value) and limits != Range():
        raise LayerError(f"{name} must be finite, not {shown}")
    return int(value) if argument.kind is int else value


def _not_a_number(word: str, argument: Argument, fault: ExpressionError) -> LayerError:
    message = f"{shortened(word)} is not a number"
    if word.endswith((",", ";")):
        return LayerError(message, help="put only spaces between arguments")
    mended = word.translate(_DASHES)
    if not _THOUSANDS.fullmatch(mended):
        # In a whole number, the comma of 3,5 may part two arguments.
        mended = mended.replace(",", ".") if argument.kind is float else mended
    elif argument.kind is float and mended.count(",") == 1:
        return LayerError(
            message, help=f"write {mended.replace(',', '')} or {mended.replace(',', '.')}, as you mean it"
        )
    else:
        mended = mended.replace(",", "")
    if NUMBER.fullmatch(mended):
        is_certain = "," not in word or (argument.kind is float and word.startswith("0,"))
        return LayerError(message, suggest=mended, is_certain=is_certain)
    return fault if re.search(r"[-+*/%^()<>=]", word) else LayerError(message)


def _is_count(value: object) -> bool:
    return isinstance(value, int) and 1 <= value <= MAX_INTEGER
