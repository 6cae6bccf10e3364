"""What is known about each layer once its input is."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import attrs

from ..contract.layer import Layer, source_of, token_of
from ..contract.reach import Reach
from ..contract.shape import Shape
from ..contract.wiring import Wiring
from ..diagnostics import Place


class Probe(Protocol):
    """Finds what a layer does not state, by running its module. Both methods raise `LayerError` if that fails."""

    def output(self, layer: Layer, x: Shape) -> Shape: ...

    def parameter_count(self, layer: Layer) -> int: ...


@attrs.frozen(eq=False)
class Step:
    """One layer in its place in the network. A block has `wiring` and `children`; any other layer has a `reach`.

    `place` is the layer's keyword or, for a part that a block made itself, that of the block.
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


@attrs.frozen
class Span:
    """Output frame `j` reads the input frames from `j * stride - before` to `j * stride + after`."""

    stride: int = 1
    before: int = 0
    after: int = 0

    def then(self, reach: Reach) -> "Span | None":
        """The span after one more layer, or None if that layer's reach is unknown."""
        if reach.kind == "unknown":
            return None
        window = reach.window
        # The least padding in front is the case that reads furthest ahead.
        pad = min(before for before, _ in window.all_pads)
        ahead = window.span - 1 - pad
        return Span(self.stride * window.stride, self.before + pad * self.stride, self.after + ahead * self.stride)

    @staticmethod
    def union(spans: "Sequence[Span | None]") -> "Span | None":
        """All that any of several branches reads, or None if that is unknown for one."""
        known = [span for span in spans if span]
        if len(known) < len(spans):
            return None
        return Span(known[0].stride, max(span.before for span in known), max(span.after for span in known))


@attrs.frozen(eq=False)
class Flow:
    """A tensor between two layers, with the step that made it and that step's first input."""

    shape: Shape
    span: Span | None
    step: Step | None = None
    previous: "Flow | None" = attrs.field(default=None, repr=False)
