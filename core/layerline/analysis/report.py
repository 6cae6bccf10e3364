"""The result of checking an architecture."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import attrs

from ..contract.shape import UNKNOWN_SHAPE, Shape
from ..diagnostics import Diagnostic
from ..errors import ArchitectureError
from ..language.architecture import Architecture
from .messages.table import preformatted, table_of
from .steps import Step
from .timing import Timing, timing_of
from .walk import Walk


@attrs.frozen(eq=False, slots=False)
class Report:
    """Each layer's shape and parameter count, the network's figures in time, and all errors and warnings.

    `walk` follows the input as it was given. `symbolic_walk` has T and B in place of any fixed length and batch size,
    as padded batches, streams and export need.
    """

    architecture: Architecture = attrs.field(repr=False)
    diagnostics: tuple[Diagnostic, ...]
    walk: Walk = attrs.field(repr=False)
    symbolic_walk: Walk = attrs.field(repr=False)

    @property
    def errors(self) -> list[Diagnostic]:
        return [diagnostic for diagnostic in self.diagnostics if diagnostic.severity == "error"]

    @property
    def ok(self) -> bool:
        return not self.errors

    @property
    def input(self) -> Shape:
        return self.walk.input

    @property
    def output(self) -> Shape:
        return self.walk.output

    @property
    def inputs(self) -> Mapping[str, Shape]:
        """The further inputs, by name."""
        return self.walk.inputs

    @property
    def outputs(self) -> Mapping[str, Shape]:
        """The further outputs, by path."""
        return {path: self.walk.shapes.get(path, UNKNOWN_SHAPE) for path in self.architecture.outputs}

    @property
    def layers(self) -> list[Step]:
        """One step for each top-level layer."""
        return list(self.walk.steps.values())

    @property
    def params(self) -> int:
        return sum(step.params for step in self.layers)

    @cached_property
    def timing(self) -> Timing:
        return timing_of(self.symbolic_walk) if self.ok else Timing()

    @property
    def stride(self) -> int | float | None:
        return self.timing.stride

    @property
    def receptive_field(self) -> int | None:
        return self.timing.receptive_field

    @property
    def lookahead(self) -> int | None:
        return self.timing.lookahead

    @property
    def streamable(self) -> bool:
        return self.timing.streamable

    def raise_errors(self) -> None:
        if self.errors:
            raise ArchitectureError(self.errors)

    def table(self, *, expand: bool = False) -> str:
        """The layers and the figures, as `core check` prints them. `expand` shows every round and opens every block."""
        return str(table_of(self.walk, self.timing, self.architecture, expand=expand))

    def __str__(self) -> str:
        return "\n".join([*([self.table()] if self.ok else []), *map(str, self.diagnostics)])

    def _repr_html_(self) -> str:
        table = table_of(self.walk, self.timing, self.architecture, expand=False).html() if self.ok else ""
        return table + preformatted(map(str, self.diagnostics))

    def as_json(self) -> dict[str, Any]:
        layers = [
            {"line": step.line, "token": step.token, "shape": _sizes(step.shape), "params": step.params}
            | ({"name": step.path} if step.path else {})
            for step in self.layers
        ]
        return {
            "input": _sizes(self.input),
            "inputs": {name: _sizes(shape) for name, shape in self.inputs.items()},
            "outputs": {path: _sizes(shape) for path, shape in self.outputs.items()},
            "params": self.params,
            "layers": layers,
            **attrs.asdict(self.timing),
            "diagnostics": [diagnostic.as_json() for diagnostic in self.diagnostics],
        }


def _sizes(shape: Shape) -> list[int | str]:
    return [size if isinstance(size, int) else str(size) for size in shape]
