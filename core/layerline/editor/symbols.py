"""What a text defines, and where each definition is seen."""

from collections.abc import Iterator
from typing import Literal

import attrs

from ..contract.layer import Layer
from ..diagnostics import Place


@attrs.define(eq=False)
class Symbol:
    """A variable, a block or an `@name`. One that is defined again in the same scope has several `definitions`.

    `inside` is the body of a block or, for a name, of the block that its line uses. `keyword` is a block's class.
    """

    kind: Literal["variable", "argument", "block", "name"]
    definitions: list[Place]
    inside: "Region | None" = None
    keyword: type[Layer] | None = None

    @property
    def name(self) -> str:
        return self.definitions[0].word

    def definition_for(self, place: Place) -> Place:
        """The definition that is `place` itself, or else the last one above it."""
        above = [own for own in self.definitions if own.line < place.line or own == place]
        return above[-1] if above else self.definitions[0]


@attrs.define(eq=False)
class Region:
    """The file, or the lines that a directive holds. `heading` is that directive's line, without its comment.

    Only the file and a `.def` have `names` of their own. `end` is the line that closes it, if one does.
    """

    directive: str = ""
    heading: Place | None = None
    outer: "Region | None" = None
    end: int | None = None
    variables: dict[str, Symbol] = attrs.Factory(dict)
    names: dict[str, Symbol] = attrs.Factory(dict)
    inner: "list[Region]" = attrs.Factory(list)

    def outwards(self) -> Iterator["Region"]:
        region: Region | None = self
        while region:
            yield region
            region = region.outer

    @property
    def depth(self) -> int:
        return self.outer.depth + 1 if self.outer else 0

    @property
    def owner(self) -> "Region":
        """The region that holds the names of these lines."""
        return next(own for own in self.outwards() if own.directive in ("", ".def"))

    def at(self, line: int) -> "Region":
        """The innermost region in which this line stands."""
        around = (own for own in self.inner if own.heading and own.heading.line < line <= (own.end or line))
        return next((own.at(line) for own in around), self)

    def variable(self, name: str, line: int) -> Symbol | None:
        found = (own.variables.get(name.upper()) for own in self.outwards())
        return next((own for own in found if own and _is_seen(own, line)), None)

    def variables_at(self, line: int) -> list[Symbol]:
        keys = dict.fromkeys(key for own in self.outwards() for key in own.variables)
        return [symbol for key in keys if (symbol := self.variable(key, line))]

    def name(self, name: str) -> Symbol | None:
        """What `@name` means here: a line of this block, an argument that holds a name, or a line of the file."""
        key, variables = name.casefold(), (own.variables.get(name.upper()) for own in self.outwards())
        held = next((own for own in variables if own and own.kind == "argument"), None)
        return self.owner.names.get(key) or held or list(self.outwards())[-1].names.get(key)


def _is_seen(symbol: Symbol, line: int) -> bool:
    # An argument is also seen by the defaults after it, on its own line.
    return symbol.definitions[0].line < line + (symbol.kind == "argument")
