"""A parsed architecture."""

import pkgutil
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import attrs

from ..contract.grammar import held_layers
from ..contract.layer import Layer, source_of
from ..diagnostics import Diagnostic
from ..registry.entry import Entry
from ..registry.plugins import Plugins
from .expansion.definitions import Use
from .expansion.scope import Variables
from .expansion.usage import Usage, variables_after_edit, written_defaults
from .printer import lines_of, lines_of_tree
from .syntax.statements import parse_statements
from .syntax.tree import Body


@attrs.frozen
class Unread(Layer):
    """Stands in for a line with an error, so that the lines after it can still be checked."""

    token = "?"
    keeps_shape: bool = False
    incomplete: bool = False
    lacks_axis: bool = False


@attrs.frozen(kw_only=True)
class Composition:
    """What the directives of a file say. `statements` is its syntax tree, unless its layers say all of that.

    `defaults` are the top-level variables, and `overrides` those from outside that the text uses. It has no use
    for the `unused`. `input` is the shape on its `.input` line. The further `inputs` and `outputs` go by their paths.
    """

    statements: Body = attrs.field(default=(), eq=False, repr=False)
    defaults: Variables = attrs.field(factory=dict, eq=False)
    overrides: Variables = attrs.field(factory=dict, eq=False)
    unused: tuple[str, ...] = attrs.field(default=(), eq=False)
    input: tuple[int | str, ...] | None = attrs.field(default=None, eq=False)
    overrides_input: bool = attrs.field(default=False, eq=False)
    inputs: Mapping[str, tuple[int | str, ...]] = attrs.field(factory=dict, hash=False)
    outputs: tuple[str, ...] = ()


@attrs.frozen(slots=False)
class Architecture:
    """The layers of a file, in order. `str()` gives text that parses to an equal architecture.

    `layers` has each round of a loop, and one layer for each use of a block. `text` is the file as it was written, and
    `variables` are those given from outside it. `input` is the shape that was declared for the input, if one was.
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
    composition: Composition = attrs.field(default=Composition(), repr=False)
    _names: tuple[object, ...] = attrs.field(init=False, repr=False)

    @_names.default
    def _names_and_ties(self) -> tuple[object, ...]:
        return tuple(_names_in(self.layers)) if self.composition.statements else ()

    @property
    def inputs(self) -> Mapping[str, tuple[int | str, ...]]:
        """The shape of each further input, by its name."""
        return self.composition.inputs

    @property
    def outputs(self) -> tuple[str, ...]:
        """The paths of the further outputs."""
        return self.composition.outputs

    @property
    def given_input(self) -> tuple[int | str, ...] | None:
        """`input`, unless it is only what the text itself says."""
        return self.input if self.composition.overrides_input or self.input != self.composition.input else None

    @property
    def nfeat(self) -> int | None:
        return self._count("NFEAT")

    @property
    def nlabel(self) -> int | None:
        return self._count("NLABEL")

    @property
    def unused_variables(self) -> tuple[str, ...]:
        """The names among `variables` that the text has no use for, other than NFEAT, NLABEL and NTOKEN."""
        return self.composition.unused

    def variables_for(self, edited: str) -> Variables:
        """The `variables` that hold for an edit of the text: those that it uses, and whose `.let` it leaves alone."""
        variables = variables_after_edit(self.variables, written_defaults(self.text), edited)
        used = Usage(parse_statements(edited, self.name)[0]).outside
        return {name: value for name, value in variables.items() if name in used}

    @cached_property
    def top_level_lines(self) -> frozenset[int | None]:
        """The numbers of the lines that are not inside a block."""
        return frozenset(layer.line_number for layer in self.layers)

    def _count(self, variable: str) -> int | None:
        value = self.variables.get(variable, self.composition.defaults.get(variable))
        return value if isinstance(value, int) else None

    def __str__(self) -> str:
        if self.composition.statements:
            lines = lines_of_tree(self.composition.statements, self.composition.overrides)
        else:
            lines = [line for layer in self.layers for line in lines_of(layer)]
        return "".join(f"{line}\n" for line in lines)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        # Checking and drawing are later stages, which import this one.
        report = pkgutil.resolve_name("layerline:check")(self)
        return dict(pkgutil.resolve_name("layerline.drawing.notebook:shown")(report))


def _names_in(layers: Iterable[Layer]) -> Iterator[object]:
    """The path and the tie of each line that has one, with its position. A layer's own equality leaves these out."""
    for index, layer in enumerate(layers):
        source = source_of(layer)
        if source and (source.key or source.tie):
            yield index, source.key, source.tie
        if inner := tuple(_names_in(layer.lines if isinstance(layer, Use) else held_layers(layer))):
            yield index, inner
