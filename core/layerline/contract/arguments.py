"""Annotations that narrow a layer's arguments. A string in `Annotated` is the argument's description."""

import math
from typing import Annotated

import attrs

from ..limits import MAX_LAYERS, MAX_STRIDE


@attrs.frozen
class Range:
    """The values that a number may take, ends included. `wording` completes "kernel must be ..."."""

    least: float = -math.inf
    most: float = math.inf
    wording: str | None = None

    def complaint(self, value: float) -> str | None:
        if self.least <= value <= self.most:
            return None
        return self.wording or (f"at least {self.least:,}" if value < self.least else f"at most {self.most:,}")


@attrs.frozen
class Many:
    """How many words a `tuple[..., ...]` field takes. With `commas`, it is written `4,10,20`."""

    least: int = 1
    most: int = MAX_LAYERS
    commas: bool = False
    usage: str | None = None


@attrs.frozen(init=False)
class Lines:
    """Marks a `tuple[Layer, ...]` field that takes the lines after this one: as many as the named fields add up to."""

    counts: tuple[str, ...]

    def __init__(self, *counts: str) -> None:
        object.__setattr__(self, "counts", counts)


@attrs.frozen
class NameIn:
    """Marks an `Entry` field whose word is looked up in a registry, such as "activations"."""

    registry: str


AXIS_RANGE = Range(0, 3, "an axis, from 0 to 3")

Positive = Annotated[int, Range(1)]
NonNegative = Annotated[int, Range(0)]
Stride = Annotated[int, Range(1, MAX_STRIDE)]
Padding = Annotated[int, Range(-1, wording='0 or more, or -1 for "same"')]
Axis = Annotated[int, AXIS_RANGE]
Probability = Annotated[float, Range(0, math.nextafter(1, 0), "a probability in [0, 1)")]
