"""Which variables a text reads. This goes by the syntax tree, so both sides of an `.if` count."""

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping

from ...diagnostics import Diagnostic, Place
from ...text import closest, listed, shortened
from ..syntax.expressions import NAME
from ..syntax.statements import parse_statements
from ..syntax.tree import Body, Def, For, If, Input, Let, Line, Output
from .scope import Variables

# The data gives these to every network, whether or not it has a use for them.
_SIZES = ("NFEAT", "NLABEL", "NTOKEN")

_Visible = ChainMap[str, Let | None]


class Usage:
    """`outside` has the names that a value from outside the text would reach."""

    def __init__(self, body: Body) -> None:
        self._defaults = _default_lets(body)
        self.outside = {*_SIZES, *self._defaults}
        self._unread: dict[Let, Def | For | If] = {}
        self._visit(body, ChainMap(), None)

    def unread_lets(self) -> Iterator[Diagnostic]:
        """A warning for each `.let` inside a directive that no line reads."""
        for let, block in self._unread.items():
            name, around = shortened(let.name.word), f"the {block.place.word.lower()} on line {block.place.line}"
            message = f"nothing reads this {name}: it lasts only to the end of {around}"
            advice = {
                If: f"put the lines that need it inside the .if, or write the choice as one .let {name} above it",
                For: "no value passes from one round to the next, so work it out from the loop's variable",
                Def: "use it below this line, or remove it",
            }
            yield Diagnostic("warning", let.name, message, help=advice[type(block)])

    def unused(self, variables: Variables, input: str) -> tuple[str, ...]:
        """Those of `variables` that neither the text nor the sizes of `input` have a use for."""
        used = self.outside | {name.upper() for name in NAME.findall(input)}
        return tuple(name for name in variables if name not in used)

    def unused_warnings(self, names: tuple[str, ...], file: str) -> list[Diagnostic]:
        """One warning for all the `names` that are `unused`, if there are any."""
        if not names:
            return []
        known = sorted(self._defaults)[:1000]
        shown = known if len(known) <= 12 else closest(names[0], known)
        verb = "are" if names[1:] else "is"
        message = f"{listed(map(shortened, names))} {verb} set, but the file has no such variable at its top level"
        notes = (f"its variables include {listed(shown)}",) if shown else ()
        return [Diagnostic("warning", Place(file, 1), message, notes)]

    def _visit(self, body: Body, visible: _Visible, block: Def | For | If | None) -> None:
        for statement in body:
            match statement:
                case Line(_, words):
                    self._read([word.value for word in words[1:]], visible)
                case Input(shape=place) | Output(name=place):
                    self._read([place], visible)
                case Let(_, name, value):
                    self._read([value], visible)
                    visible[name.word.upper()] = statement
                    if block:
                        self._unread[statement] = block
                case If(_, condition, lines, otherwise):
                    self._read([condition], visible)
                    self._visit(lines, visible.new_child(), statement)
                    self._visit(otherwise, visible.new_child(), statement)
                case For(_, variable, count, lines):
                    self._read([count], visible)
                    self._visit(lines, visible.new_child({variable.word.upper(): None}), statement)
                case Def(_, _, parameters, lines):
                    inside = visible.new_child()
                    for parameter in parameters:
                        self._read([parameter.value] if parameter.name else [], inside)
                        inside[(parameter.name or parameter.value).word.upper()] = None
                    self._visit(lines, inside, statement)

    def _read(self, places: Iterable[Place], visible: _Visible) -> None:
        for name in (name.upper() for place in places for name in NAME.findall(place.word)):
            if name not in visible:
                self.outside.add(name)
            elif let := visible[name]:
                self._unread.pop(let, None)


def written_defaults(text: str) -> dict[str, str]:
    """The expression of each variable's first `.let` at the top level, without spaces and in lower case."""
    lets = _default_lets(parse_statements(text, "")[0])
    return {name: re.sub(r"\s", "", let.value.word).casefold() for name, let in lets.items()}


def variables_after_edit(
    variables: Variables, defaults: Mapping[str, object], text: str
) -> dict[str, int | float | str]:
    """Those of a model's `variables` that still hold for an edited `text`.

    `defaults` are the `written_defaults` of the text before the edit. A `.let` that was changed or added takes over.
    """
    changed = {name for name, expression in written_defaults(text).items() if expression != defaults.get(name)}
    return {name: value for name, value in variables.items() if name.upper() not in changed}


def _default_lets(body: Body) -> dict[str, Let]:
    return {let.name.word.upper(): let for let in reversed(body) if isinstance(let, Let)}
