"""One word to one value. Whatever Flashlight would silently misread is an error."""

import math
import re
from collections.abc import Iterable
from typing import Any

from ..contract.arguments import Range
from ..contract.faults import LayerError
from ..contract.grammar import Argument
from ..errors import Error
from ..limits import MAX_INTEGER
from ..text import listed, shortened
from .architecture import Variables

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_WHOLE = re.compile(r"[+-]?[0-9]{1,30}(\.0*)?")
_NUMBER = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf)", re.IGNORECASE)
_TRUTHS = {"0": False, "1": True, "false": False, "true": True}
_DASHES = str.maketrans("\u2212\u2013\u2014", "---")


def variables_from(nfeat: int | None, nlabel: int | None, others: Variables | None) -> dict[str, int | float | str]:
    """All variables, by their names in upper case."""
    given = {name.upper(): value for name, value in (others or {}).items()}
    given |= {name: value for name, value in (("NFEAT", nfeat), ("NLABEL", nlabel)) if value is not None}
    variables: dict[str, int | float | str] = {}
    for name, value in given.items():
        word = str(value).strip()
        if not _NAME.fullmatch(name) or len(word.split()) != 1:
            raise Error(f"{name}={value} is not a variable: the name is letters and digits, and the value one word")
        variables[name] = int(word.partition(".")[0]) if _WHOLE.fullmatch(word) else word
        if name in ("NFEAT", "NLABEL") and not _is_count(variables[name]):
            raise Error(f"{name} must be a whole number from 1 to {MAX_INTEGER:,}, not {shortened(word)}")
    return variables


def input_from(sizes: str | Iterable[int | str], variables: Variables) -> tuple[int | str, ...]:
    """A declared input shape, with its variables filled in. Axes left out have size 1."""
    words = re.findall(r"[^\s,()\[\]]+", sizes) if isinstance(sizes, str) else [str(size) for size in sizes]
    words = [word if word in ("T", "B") else str(variables.get(word, word)) for word in map(str.upper, words)]
    shape = [int(word.partition(".")[0]) if _WHOLE.fullmatch(word) else word for word in words]
    shown = shortened(",".join(words), 80)
    for size in shape:
        if size not in ("T", "B") and not _is_count(size):
            raise Error(
                f"in the input {shown}, {shortened(str(size))} is not T, B, a size from 1 or a defined variable"
            )
    if not 1 <= len(shape) <= 4 or shape.count("T") > 1 or shape.count("B") > 1:
        raise Error(f"the input {shown} must have four sizes, with T and B once at most, such as T,NFEAT,1,B")
    return (*shape, *[1] * (4 - len(shape)))


def value_of(word: str, argument: Argument, variables: Variables) -> Any:
    """The value of `word` for `argument`. The `LayerError` for a bad word may suggest a better one."""
    if argument.kind is not str:
        word = str(variables.get(word.upper(), word))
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
    if not _NUMBER.fullmatch(word):
        raise _not_a_number(word, argument, variables)
    return _number(word, argument)


def _number(word: str, argument: Argument) -> int | float:
    name, shown, limits = argument.name, shortened(word), argument.mark(Range)
    value = float(word)
    if argument.kind is int and abs(value) <= MAX_INTEGER and not _WHOLE.fullmatch(word):
        raise LayerError(f"{name} must be a whole number, not {shown}", suggest=int(value) if value % 1 == 0 else None)
    if limits and (wanted := limits.complaint(value)):
        percent = limits.most <= 1 < value < 100 and value % 1 == 0 and argument.kind is float
        raise LayerError(f"{name} must be {wanted}, not {shown}", suggest=value / 100 if percent else None)
    if argument.kind is int and abs(value) > MAX_INTEGER:
        raise LayerError(f"{name} is {shown}, which is past the limit of {MAX_INTEGER:,}")
    if math.isinf(value) and limits != Range():
        raise LayerError(f"{name} must be finite, not {shown}")
    return int(value) if argument.kind is int else value


def _not_a_number(word: str, argument: Argument, variables: Variables) -> LayerError:
    shown = shortened(word)
    if word.upper() in ("NFEAT", "NLABEL"):
        return LayerError(f"{word} has no value", help=f"pass --{word.lower()} N ({word.lower()}=N in Python)")
    if _NAME.fullmatch(word):
        defined = f"; {listed(variables)} {'is' if len(variables) == 1 else 'are'}" if variables else ""
        return LayerError(
            f"{shown} is not defined{defined}", help=f"write a number, or add it with --set {shown}=VALUE"
        )
    message = f"{shown} is not a number"
    if word.endswith((",", ";")):
        return LayerError(message, help="put only spaces between arguments")
    mended = word.translate(_DASHES).replace(",", "." if argument.kind is float else "")
    return LayerError(message, suggest=mended if _NUMBER.fullmatch(mended) else None)


def _is_count(value: object) -> bool:
    return isinstance(value, int) and 1 <= value <= MAX_INTEGER
