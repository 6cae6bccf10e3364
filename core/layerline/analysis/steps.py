"""What is known about each layer once its input is."""

from collections.abc import Iterator
from typing import Protocol

import attrs

from ..contract.layer import Context, Layer, source_of, token_of
from ..contract.reach import Reach
from ..contract.shape import Shape
from ..contract.wiring import Wiring
from ..diagnostics import Place
from .spans import Span


class Probe(Protocol):
    """Finds what a layer does not state, by running its module. Both methods raise `LayerError` if that fails."""

    def output(self, layer: Layer, x: Shape, *others: Shape) -> Shape: ...

    def parameter_count(self, layer: Layer) -> int: ...


@attrs.frozen
class Tie:
    """A layer uses the parameters `names` of the module `module` or, if that is None, all of them."""

    module: str
    names: tuple[str, ...] | None = None


@attrs.frozen(eq=False)
class Step:
    """One layer in its place in the network. A block has `wiring` and `children`; any other layer has a `reach`.

    `place` is the layer's keyword or, for a part that a block made itself, that of the block.
    `module` is the path of its module below `model.layers`, and `params` leaves out those that it has through a `tie`.
    An input that is `constant` comes from further inputs alone, and does not grow with the main one.
    """

    layer: Layer
    name: str
    place: Place
    inputs: tuple[Shape, ...]
    shape: Shape
    params: int
    reach: Reach = attrs.field(factory=Reach.unknown)
    wiring: Wiring | None = None
    children: dict[str, "Step"] = attrs.field(factory=dict, repr=False)
    module: str = attrs.field(default="", kw_only=True)
    context: Context | None = attrs.field(default=None, kw_only=True, repr=False)
    tie: Tie | None = attrs.field(default=None, kw_only=True, repr=False)
    constant: tuple[bool, ...] = attrs.field(default=(False,), kw_only=True, repr=False)

    @property
    def path(self) -> str | None:
        """The path of a named line, such as "block[3].att". A line in the use of a block without a name has none."""
        source = source_of(self.layer)
        return source.key if source and source.key and not source.key.startswith("#") else None

    @property
    def input(self) -> Shape:
        """The first of `inputs`, and the only one unless the layer is a join."""
        return self.inputs[0]

    @property
    def line(self) -> int:
        return self.place.line

    @property
    def token(self) -> str:
        return token_of(self.layer) if source_of(self.layer) else self.place.word.upper()

    def leaves(self) -> Iterator["Step"]:
        if self.wiring is None:
            yield self
        for child in self.children.values():
            yield from child.leaves()


@attrs.frozen(eq=False)
class Flow:
    """A tensor between two layers, with the step that made it and that step's first input and other ones."""

    shape: Shape
    span: Span | None
    step: Step | None = None
    previous: "Flow | None" = attrs.field(default=None, repr=False)
    others: "tuple[Flow, ...]" = attrs.field(default=(), repr=False)
    constant: bool = False
