"""A parsed architecture."""

from collections.abc import Mapping
from functools import cached_property

import attrs

from ..contract.layer import Layer
from ..diagnostics import Diagnostic
from ..registry.entry import Entry
from ..registry.plugins import Plugins
from .printer import lines_of

Variables = Mapping[str, int | float | str]


@attrs.frozen
class Unread(Layer):
    """Stands in for a line with an error, so that the lines after it can still be checked."""

    token = "?"
    keeps_shape: bool = False
    incomplete: bool = False
    lacks_axis: bool = False


@attrs.frozen(slots=False)
class Architecture:
    """The layers of a file, in order. `str()` gives text that parses to an equal architecture.

    `text` is the file as it was written. `input` is the shape that was declared for the input, if one was.
    """

    layers: tuple[Layer, ...]
    dialect: str
    variables: Variables = attrs.field(eq=False)
    input: tuple[int | str, ...] | None = attrs.field(eq=False)
    name: str = attrs.field(eq=False)
    text: str = attrs.field(eq=False, repr=False)
    plugins: Plugins = attrs.field(eq=False, repr=False)
    providers: Mapping[tuple[str, str], Entry] = attrs.field(eq=False, repr=False)
    syntax_errors: tuple[Diagnostic, ...] = attrs.field(eq=False, repr=False)
    syntax_warnings: tuple[Diagnostic, ...] = attrs.field(default=(), eq=False, repr=False)

    @property
    def nfeat(self) -> int | None:
        return self._count("NFEAT")

    @property
    def nlabel(self) -> int | None:
        return self._count("NLABEL")

    @cached_property
    def top_level_lines(self) -> frozenset[int | None]:
        """The numbers of the lines that are not inside a block."""
        return frozenset(layer.line_number for layer in self.layers)

    def _count(self, variable: str) -> int | None:
        value = self.variables.get(variable)
        return value if isinstance(value, int) else None

    def __str__(self) -> str:
        return "".join(f"{line}\n" for layer in self.layers for line in lines_of(layer))
