"""The base class of every keyword."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar, Literal

import attrs

from ..diagnostics import Place
from .faults import LayerWarning, NotStated
from .names import Reference, references_in
from .reach import Reach
from .shape import Shape

if TYPE_CHECKING:
    import torch


@attrs.frozen
class Context:
    """The use of a block, or the round of a loop, in which a line was expanded. `outer` is the one around it.

    `values` are the block's arguments, or the loop's variable, as they would be written.
    """

    place: Place
    values: tuple[tuple[str, str], ...]
    outer: "Context | None"
    block: str | None = None

    def outwards(self) -> Iterator["Context"]:
        context: Context | None = self
        while context:
            yield context
            context = context.outer


@attrs.frozen
class LayerSource:
    """Where a layer was written: its keyword, and the words of each argument that was given.

    `origins` has, for an argument that repeats one of its block's, the place where the block was given that value.
    A named line has a `key`, which is its path. `module` is a name for its module that no other line can change, and
    `input_key` is what `@in` means inside it. `definition` is the line of a plugin's text that it comes from.
    """

    keyword: Place
    arguments: Mapping[str, Place] = attrs.field(factory=dict)
    context: Context | None = None
    origins: Mapping[str, Place] = attrs.field(factory=dict)
    key: str | None = None
    module: str | None = None
    input_key: str | None = None
    tie: Reference | None = None
    definition: Place | None = None


@attrs.frozen
class Layer:
    """One line of an architecture. Subclass it under `@attrs.frozen`: the fields are the line's arguments.

    `token` and `build` are all that a layer needs. The first line of its docstring is its summary. What it does not
    state through `output` and `parameter_count` is found by running its module; without `reach`, it runs one
    utterance at a time and cannot stream.
    """

    token: ClassVar[str]
    """The keyword."""
    dialect: ClassVar[str | None] = None
    """If set, the layer exists only in this dialect, where it replaces any other with its token."""
    examples: ClassVar[tuple[str, ...]] = ()
    """Lines that `core explain` shows and the conformance kit tests."""
    takes: ClassVar[Literal["floats", "ids", "anything"]] = "anything"
    """What the input must hold. A network with a layer that takes ids starts from `(T, B, 1, 1)`."""
    within: ClassVar[str | None] = None
    """For a line that only has a meaning inside a block: that block's keyword."""

    _layerline_source: LayerSource | None = attrs.field(default=None, init=False, eq=False, repr=False)

    def build(self) -> "torch.nn.Module":
        """A new module with fresh weights. Import torch in here, so that listing and checking stay instant."""
        raise NotImplementedError(f"{type(self).__name__} has no build method")

    def output(self, x: Shape) -> Shape:
        """The output's shape for an input of shape `x`. Raise `LayerError` if `x` does not suit."""
        raise NotStated

    def parameter_count(self) -> int:
        """The number of values in the module's parameters."""
        raise NotStated

    def reach(self, x: Shape) -> Reach:
        """Which frames of an input of shape `x` each output frame reads."""
        return Reach.unknown()

    def cautions(self, x: Shape) -> Iterable[LayerWarning]:
        """Warnings about this line."""
        return ()

    @property
    def line_number(self) -> int | None:
        """The line that this layer was read from, if it was read from text."""
        return self._layerline_source.keyword.line if self._layerline_source else None


@attrs.frozen
class Pointwise(Layer):
    """A layer that works on each value alone. It has no parameters unless it overrides `parameter_count`."""

    takes = "floats"

    def output(self, x: Shape) -> Shape:
        return x

    def parameter_count(self) -> int:
        return 0

    def reach(self, x: Shape) -> Reach:
        return Reach.frame()


def source_of(layer: Layer) -> LayerSource | None:
    """Where the layer was written. It is not an attribute, since any name may be the field of some plugin's layer."""
    return layer._layerline_source


def set_source(layer: Layer, source: LayerSource) -> None:
    object.__setattr__(layer, "_layerline_source", source)


def references_of(layer: Layer) -> list[Reference]:
    """The values of the layer's fields that name other lines."""
    if (stated := getattr(layer, "_layerline_references", None)) is not None:
        return list(stated)
    return [own for field in attrs.fields(type(layer)) for own in references_in(getattr(layer, field.name, None))]


def token_of(layer: Layer) -> str:
    """The keyword, or the class name of a layer that only exists inside a block."""
    return getattr(layer, "token", type(layer).__name__)
