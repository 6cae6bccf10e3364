"""The syntax tree of a file. Each `place` is a directive's first word."""

from collections.abc import Iterator

import attrs

from ...diagnostics import Place
from .words import Word


@attrs.frozen(eq=False)
class Line:
    """A keyword with its arguments, and the `@name` before it."""

    name: Place | None
    words: tuple[Word, ...]

    @property
    def place(self) -> Place:
        return self.words[0].whole


@attrs.frozen(eq=False)
class Let:
    place: Place
    name: Place
    value: Place


@attrs.frozen(eq=False)
class Def:
    """A parameter is a name, or a name with its default as the value. `end` is the number of the last line."""

    place: Place
    name: Place
    parameters: tuple[Word, ...]
    body: "Body"
    end: int


@attrs.frozen(eq=False)
class For:
    place: Place
    variable: Place
    count: Place
    body: "Body"


@attrs.frozen(eq=False)
class If:
    place: Place
    condition: Place
    body: "Body"
    otherwise: "Body"


@attrs.frozen(eq=False)
class Input:
    place: Place
    name: Place | None
    shape: Place


@attrs.frozen(eq=False)
class Output:
    place: Place
    name: Place


Statement = Line | Let | Def | For | If | Input | Output
Body = tuple[Statement, ...]


def statements_in(body: Body, *, within_blocks: bool = False) -> Iterator[Statement]:
    """Every statement, with those in loops and conditions. Those in a `.def` come only with `within_blocks`."""
    for statement in body:
        yield statement
        if isinstance(statement, For | If) or (within_blocks and isinstance(statement, Def)):
            yield from statements_in(statement.body, within_blocks=within_blocks)
        if isinstance(statement, If):
            yield from statements_in(statement.otherwise, within_blocks=within_blocks)
