"""Variables and blocks. Each is seen from the line after its own to the end of its block."""

import bisect
import re
from collections.abc import Mapping
from typing import Any

import attrs

from ...contract.faults import LayerError
from ...contract.names import Reference
from ...diagnostics import Place
from ...text import closest, listed, shortened
from ..syntax.expressions import NAME, Number, evaluate
from ..syntax.tree import Body, For, Let, statements_in

Variables = Mapping[str, int | float | str]
Value = int | float | str | Reference

HOLE = "_"
NUMBER = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf)", re.IGNORECASE)
PLAIN_WORD = re.compile(rf"([A-Za-z][\w.-]*:)?{NAME.pattern}")
_MOST_LISTED = 12


class AlreadyReported(LayerError):
    """A line fails only because an earlier one did."""

    def __init__(self) -> None:
        super().__init__("an earlier line has an error")


class FaultElsewhere(LayerError):
    """A variable's value is at fault, so the error belongs at `place`, where that was written."""

    def __init__(self, fault: LayerError, place: Place) -> None:
        super().__init__(fault.message, help=fault.help, suggest=fault.suggest, is_certain=fault.is_certain)
        self.place = place


@attrs.frozen
class Variable:
    """A `value` of None could not be worked out. `origin` is where it was written, unless it came from outside."""

    value: Any
    line: int = 0
    origin: Place | None = None
    is_argument: bool = False


class Scope:
    """What one block defines. The outermost also has the variables that are `given` from outside the text."""

    def __init__(self, outer: "Scope | None" = None, given: Variables | None = None, text: Body = ()) -> None:
        self._outer, self._given, self._text = outer, given or {}, text
        self.root: Scope = outer.root if outer else self
        self._defined: dict[str, list[Variable]] = {name: [Variable(value)] for name, value in self._given.items()}
        self.defaults: dict[str, Any] = {}
        """The first value that each `.let` of this block gives."""
        self.used: set[str] = set()
        """The names that have been looked up here."""

    def define(self, name: str, variable: Variable) -> None:
        self._defined.setdefault(name.upper(), []).append(variable)

    def find(self, name: str, line: int) -> Variable | None:
        """The innermost variable of this name that is defined before `line`."""
        key, scope = name.upper(), self
        while True:
            versions = scope._defined.get(key)
            if versions and (count := bisect.bisect_left(versions, line, key=lambda own: own.line)):
                scope.used.add(key)
                return versions[count - 1]
            if scope._outer is None:
                return None
            scope = scope._outer

    def let(self, statement: Let) -> None:
        """Define the variable. The first `.let` of one that is given is only its default."""
        name, value = statement.name.word.upper(), None
        variable = Variable(None, statement.place.line, statement.value)
        try:
            is_overridden = name in self._given and name not in self.defaults
            value = self._given[name] if is_overridden else self.value_of(statement.value)
        finally:
            self.defaults.setdefault(name, value)
            self.define(name, attrs.evolve(variable, value=value))

    def rounds(self, loop: For) -> int:
        count = self.number_of(loop.count.word, loop.place.line)
        if count % 1 or count < 0:
            raise LayerError(f"the number of rounds must be a whole number from 0, not {count}")
        return int(count)

    def in_round(self, loop: For, index: int) -> "Scope":
        scope = Scope(self)
        scope.define(loop.variable.word, Variable(index, 0, loop.variable))
        return scope

    def value_of(self, place: Place) -> Value:
        """The value of an expression or a variable. Any other word stands for itself."""
        word = place.word
        if not PLAIN_WORD.fullmatch(word):
            return self.number_of(word, place.line)
        if (variable := self.find(word, place.line)) is None:
            return word
        if variable.value is None:
            raise AlreadyReported
        value: Value = variable.value
        return value

    def number_of(self, text: str, line: int) -> Number:
        return evaluate(text, lambda name: self._number(name, line))

    def _number(self, name: str, line: int) -> Number:
        variable = self.find(name, line)
        if variable is None:
            raise self._undefined(name, line)
        value = variable.value
        if isinstance(value, int | float):
            return value
        if value is None:
            raise AlreadyReported
        if NUMBER.fullmatch(word := str(value)):
            return float(word)
        if NAME.fullmatch(word) and (origin := variable.origin) and origin.word.upper() == word.upper():
            raise FaultElsewhere(self.root._undefined(word, origin.line), origin)
        raise LayerError(f"{shortened(name)} is {shortened(word)}, which is not a number")

    def _undefined(self, word: str, line: int) -> LayerError:
        shown = shortened(word)
        if word == HOLE:
            return LayerError(f"{HOLE} can only be a layer's whole argument, and not part of an expression")
        for own in statements_in(self.root._text, within_blocks=True):
            if isinstance(own, Let) and own.name.word.upper() == word.upper() and own.place.line != line:
                where = f"line {own.place.line}"
                if own.place.line > line:
                    return LayerError(f"{shown} is used before {where}, which defines it", help="move that .let up")
                message = f"{shown} is not defined here; the .let on {where} lasts only to the end of its block"
                return LayerError(message, help="define it outside that block")
        if word.upper() in ("NFEAT", "NLABEL"):
            return LayerError(f"{word} has no value", help=f"pass --{word.lower()} N ({word.lower()}=N in Python)")
        names = self._names(line)
        names = names if len(names) <= _MOST_LISTED else list(closest(word, names[:1000]))
        defined = f"; {listed(names)} {'is' if len(names) == 1 else 'are'}" if names else ""
        advice = f"write a number, or add it with --set {shown}=VALUE or a .let line"
        return LayerError(f"{shown} is not defined{defined}", help=advice)

    def _names(self, line: int) -> list[str]:
        own = [name for name, versions in self._defined.items() if NAME.fullmatch(name) and versions[0].line < line]
        return list(dict.fromkeys([*own, *(self._outer._names(line) if self._outer else ())]))
