"""Blocks that are defined as text, in a file or by a plugin."""

import copyreg
import re
import textwrap
from collections.abc import Callable, Mapping
from functools import cache, reduce
from typing import Any, ClassVar

import attrs

from ...contract.faults import LayerError
from ...contract.grammar import Argument
from ...contract.layer import Layer
from ...contract.names import Reference
from ...contract.wiring import Wire, Wired
from ...diagnostics import LINE_END, Diagnostic, Place
from ...errors import ArchitectureError
from ...text import listed
from ..locate import diagnose
from ..syntax.statements import parse_statements
from ..syntax.tree import Def, Let, Line, statements_in
from .binding import Binding
from .naming import declared_names
from .scope import Scope, Variable

_ANY_FIELD = attrs.fields(attrs.make_class("Parameters", ["any"]))[0]
_EXAMPLE = re.compile(r"examples?\s*:\s*(.+)", re.IGNORECASE)
# What an example gives an argument, by its name, where the text has no example of its own.
_USUAL_VALUES = {"^k$|kernel": 3, "^h$|head|group|factor|mult": 2, "stride|dilation": 1, "^p$|drop": 0.1, "act": "relu"}


@attrs.frozen
class Use(Wired):
    """One use of a block, with its lines as they came out for its arguments."""

    _layerline_arguments = ()
    keyword: str
    lines: tuple[Layer, ...]

    @property
    def token(self) -> str:  # type: ignore[override]
        return self.keyword

    def wire(self, x: Wire) -> Wire:
        return reduce(Wire.through, self.lines, x)


@attrs.frozen(eq=False)
class Definition:
    """A `.def`, with the scope in which it stands. `text` is all of a plugin's, if that is where it is from."""

    statement: Def
    scope: Scope
    names: dict[str, Place]
    text: str | None = None

    def scope_for(self, binding: Binding, caller: Scope, reference: Callable[[Place], Reference]) -> "Arguments":
        """The block's variables for one use. `reference` looks up an argument that is an `@name`."""
        scope, given = Scope(self.scope), {argument.field.name: places[0] for argument, places in binding.given}
        variables = {}
        for parameter in self.statement.parameters:
            name = (parameter.name or parameter.value).word
            place, where = (given[name], caller) if name in given else (parameter.value, scope)
            try:
                value = reference(place) if place.word.startswith("@") else where.value_of(place)
            except LayerError as fault:
                raise ArgumentFault(fault, place) from None
            passed_on = where.find(place.word, place.line)
            origin = passed_on.origin if passed_on and passed_on.is_argument else place
            variables[name] = Variable(value, 0, origin, is_argument=True)
            scope.define(name, variables[name])
        return Arguments(scope, {name: variable.value for name, variable in variables.items()})


@attrs.frozen
class Arguments:
    scope: Scope
    values: Mapping[str, Any]


class ArgumentFault(LayerError):
    """The `fault` of the argument at `place`."""

    def __init__(self, fault: LayerError, place: Place) -> None:
        super().__init__(fault.message)
        self.fault, self.place = fault, place


class _KeywordType(type):
    """The type of the classes that are made from text, which pickle cannot find by name."""


class Defined(Wired, metaclass=_KeywordType):
    """The keyword of a `.def`. It has no instances: each line that has it becomes a `Use`."""

    _definition: ClassVar[Definition]


def define(statement: Def, scope: Scope, text: str | None = None) -> type[Defined]:
    """Make the keyword of a `.def`, which the rest of its file sees."""
    arguments = []
    for own in statement.parameters:
        default = own.value.word if own.name else attrs.NOTHING
        field = _ANY_FIELD.evolve(name=(own.name or own.value).word, default=default)
        arguments.append(Argument(field, object, (), (), None))
    members = {
        "token": statement.name.word.upper(),
        "_layerline_arguments": tuple(arguments),
        "_definition": Definition(statement, scope, declared_names(statement.body), text),
    }
    keyword = _KeywordType(statement.name.word.upper(), (Defined,), members)
    scope.root.define(f".{statement.name.word}", Variable(keyword, statement.place.line))
    return keyword  # type: ignore[return-value]


def defined_keyword(word: Place, scope: Scope) -> type[Defined] | None:
    """The block of this name that the text has defined before the word's line."""
    found = scope.find(f".{word.word}", word.line)
    return found.value if found else None


def keywords_from(text: str) -> list[type[Layer]]:
    """The `.def` blocks of a text, for a plugin's `layerline_layers`. The text may also have `.let` lines.

    The comment above a `.def` is its description, and each line of it such as `# example: FFN 8` is an example.
    """
    return list(_keywords_of(text))


@cache
def _keywords_of(text: str) -> tuple[type[Defined], ...]:
    plain = textwrap.dedent(text)
    body, errors = parse_statements(plain, "<blocks>")
    scope, lines, keywords = Scope(text=body), LINE_END.split(plain)[::2], list[type[Defined]]()
    for statement in body:
        try:
            if isinstance(statement, Let):
                scope.let(statement)
            elif not isinstance(statement, Def):
                raise LayerError("the text of a plugin's blocks has only .def and .let at its top level")
            elif defined_keyword(statement.name, scope):
                raise LayerError(f"{statement.name.word} is defined twice")
            else:
                keywords.append(_documented(define(statement, scope, text), lines))
        except LayerError as fault:
            errors.append(diagnose(fault, statement.place, None))
    if not (errors or keywords):
        errors.append(Diagnostic("error", Place.start_of("<blocks>"), "the text has no .def"))
    if errors:
        raise ArchitectureError(errors)
    return tuple(keywords)


def _documented(keyword: type[Defined], lines: list[str]) -> type[Defined]:
    statement = keyword._definition.statement
    first = last = statement.place.line - 1
    while first and lines[first - 1].lstrip().startswith("#"):
        first -= 1
    while lines[last + 1].lstrip().startswith("#"):
        last += 1
    comments = [line.partition("#")[2].strip() for line in lines[first : last + 1] if "#" in line]
    used = dict.fromkeys(own.place.word.upper() for own in statements_in(statement.body) if isinstance(own, Line))
    prose = "\n".join(comment for comment in comments if not _EXAMPLE.fullmatch(comment)).strip()
    keyword.__doc__ = prose or f"A block of {listed(used) if used else 'no lines'}."
    usual = [_usual_value(own.value.word) for own in statement.parameters if not own.name]
    examples = tuple(found[1] for comment in comments if (found := _EXAMPLE.fullmatch(comment)))
    keyword.examples = examples or (" ".join([keyword.token, *usual]),)
    return keyword


def _usual_value(name: str) -> str:
    return str(next((value for pattern, value in _USUAL_VALUES.items() if re.search(pattern, name.casefold())), 8))


def _keyword_in(text: str, token: str) -> type[Defined]:
    return next(keyword for keyword in _keywords_of(text) if keyword.token == token)


def _reduce(keyword: Any) -> Any:
    return keyword.__qualname__ if keyword is Defined else (_keyword_in, (keyword._definition.text, keyword.token))


copyreg.pickle(_KeywordType, _reduce)
