"""References to named lines, and the values that are kept for them while a network runs."""

from collections.abc import Collection, Mapping
from typing import Generic, TypeVar

import attrs

from .faults import LayerError

V = TypeVar("V")

INPUT = "in"
MAIN = ""
"""The path of the main output."""


@attrs.frozen
class Reference:
    """The type of a field that is written `@name`, and stands for the output of that line.

    A plain layer or a join gets each such tensor as a further input, in the order of its fields. A block gets it from
    `Wire.named`. `key` is the line's path, and `text` is how it was written.
    """

    key: str
    text: str = attrs.field(default="", eq=False)

    def __str__(self) -> str:
        return self.text or f"@{self.key}"


def references_in(value: object) -> list[Reference]:
    """The references in a field's value."""
    if isinstance(value, Reference):
        return [value]
    if isinstance(value, tuple):
        return [item for item in value if isinstance(item, Reference)]
    return []


class Kept(Generic[V]):
    """The outputs of named lines in one run. Each is dropped after its number of `reads`, unless it is `wanted`.

    Without `reads` all are kept, and `counts` then says how often each was read.
    """

    def __init__(self, reads: Mapping[str, int] | None = None, wanted: Collection[str] = ()) -> None:
        self._reads, self._wanted = reads, wanted
        self.values: dict[str, V] = {}
        self.counts: dict[str, int] = {}

    def put(self, key: str, value: V) -> None:
        if self._reads is None or key in self._reads or key in self._wanted:
            self.values[key], self.counts[key] = value, 0

    def take(self, key: str) -> V:
        if key not in self.values:
            raise LayerError(f"this reads @{key}, which has not run; a block that reads from outside cannot run alone")
        self.counts[key] += 1
        is_last = self._reads is not None and self.counts[key] == self._reads.get(key) and key not in self._wanted
        return self.values.pop(key) if is_last else self.values[key]
