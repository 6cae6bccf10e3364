"""The shape of a tensor in axis order, and the steps from which shape rules are written."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Literal

import attrs

from ..limits import MAX_SIZE
from .faults import LayerError, LayoutMismatch, SizeMismatch
from .reach import Reach, Window
from .sizes import UNKNOWN, B, Size, factorise

TIME = 0
WIDTH = 1
CHANNELS = 2
FEATURES = 0

Values = Literal["floats", "integers", "other"]

# For each axis that can hold a layer's input: what it is called, and where time and the batch then belong.
_CONVENTIONS = {0: ("features", "FTB."), 1: ("columns", "TF.B"), 2: ("channels", "T.FB"), 3: ("entries", "TB.F")}
_MIXES_ROWS = Reach.unknown("mixes the rows of the batch", "rows")


def _as_tuple(sizes: Iterable[int | Size]) -> tuple[int | Size, ...]:
    return tuple(sizes)


@attrs.frozen(slots=False)
class Shape:
    """Four sizes, axis 0 first. Each is an `int`, or a `Size` where it depends on the length or the batch."""

    sizes: tuple[int | Size, ...] = attrs.field(converter=_as_tuple)
    values: Values = "floats"

    def __attrs_post_init__(self) -> None:
        if len(self.sizes) != 4:
            raise LayerError(f"a tensor has four axes, not {len(self.sizes)}")
        for axis, size in enumerate(self.sizes):
            if isinstance(size, int) and not 1 <= size <= MAX_SIZE:
                raise LayerError(f"axis {axis} would have {size} entries")

    def __getitem__(self, axis: int) -> int | Size:
        return self.sizes[axis]

    def __iter__(self) -> Iterator[int | Size]:
        return iter(self.sizes)

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.sizes))})"

    def _axes_with(self, *symbols: str) -> list[int]:
        return [
            a for a, size in enumerate(self.sizes) if isinstance(size, Size) and not size.symbols.isdisjoint(symbols)
        ]

    @cached_property
    def time(self) -> int | None:
        """The axis that holds time, if one does. That is the length `T`, or the `S` of a further input."""
        return next(iter(self._axes_with("T", "S")), None)

    @cached_property
    def follows_input(self) -> bool:
        """Whether a size depends on `T`, the length of the network's main input."""
        return bool(self._axes_with("T"))

    @cached_property
    def batch(self) -> int | None:
        """The axis that holds the batch, if one does."""
        return next(iter(self._axes_with("B")), None)

    @cached_property
    def known(self) -> bool:
        """False after an error on an earlier line, when some sizes are unknown."""
        return not self._axes_with("?")

    @cached_property
    def separable(self) -> bool:
        """Whether one utterance is a plain slice: the batch has an axis to itself, and time has one at most."""
        return self.batch is not None and self[self.batch] == B and len(self._axes_with("T", "S")) <= 1

    @property
    def feature_axis(self) -> int | None:
        """The one axis with a fixed size above 1, if there is just one."""
        axes = [axis for axis, size in enumerate(self.sizes) if isinstance(size, int) and size > 1]
        return axes[0] if len(axes) == 1 and self.known else None

    @property
    def frame_size(self) -> int:
        """The number of values in one frame of one row: the product of the fixed sizes."""
        return math.prod(size for size in self.sizes if isinstance(size, int))

    def fits(self, sizes: Iterable[int]) -> bool:
        """Whether a tensor of `sizes` has each of this shape's fixed sizes."""
        return self.known and all(isinstance(own, Size) or own == size for own, size in zip(self, sizes, strict=True))

    def role(self, axis: int) -> str | None:
        """The words for what the axis holds, if that is time or the batch."""
        return "time" if axis == self.time else "the batch" if axis == self.batch else None

    def at(self, time: int, batch: int, second: int | None = None) -> tuple[int, ...]:
        """The sizes for an input of `time` frames and `batch` rows. `second` is `S`, which defaults to `time`."""
        return tuple(size if isinstance(size, int) else size.at(time, batch, second) for size in self.sizes)

    def count(self, axes: Iterable[int] = range(4)) -> int | Size:
        """The product of the sizes of `axes`."""
        total: int | Size
        total, factors = factorise(self[axis] for axis in axes)
        for factor in factors:
            total = factor * total
        return total

    def expect(self, axis: int, size: int, argument: str | None = None) -> "Shape":
        """Raise a good error unless `axis` has `size` entries. `argument` names the field that asks for them."""
        if self[axis] not in (size, UNKNOWN):
            raise SizeMismatch(axis, size, *_CONVENTIONS[axis], argument)
        return self

    def expect_sequence(self, size: int, argument: str | None = None, *, time: int = 1, batch: int = 2) -> "Shape":
        """Raise a good error unless `size` features are on axis 0, time and batch where stated, and axis 3 is 1."""
        layout = "".join("T" if axis == time else "B" if axis == batch else "F..."[axis] for axis in range(4))
        if self.time not in (time, None) or self.batch not in (batch, None) or self[3] not in (1, UNKNOWN):
            raise LayoutMismatch(0, size, "features", layout, argument)
        if self[0] not in (size, UNKNOWN):
            raise SizeMismatch(0, size, "features", layout, argument)
        return self

    def fixed(self, axis: int, argument: str | None = None) -> int | None:
        """The size of an axis that must hold neither time nor the batch, or None if it is unknown."""
        size = self[axis]
        if role := self.role(axis):
            message = f"axis {axis} is {role} here, and this needs an axis of a fixed size"
            raise LayerError(message, argument=argument)
        return size if isinstance(size, int) else None

    def sized(self, axis: int, size: int | Size) -> "Shape":
        """This shape with another size on `axis`."""
        return Shape((*self.sizes[:axis], size, *self.sizes[axis + 1 :]), self.values)

    def windowed(self, axis: int, window: Window) -> "Shape":
        """This shape after `window` has slid along `axis`."""
        size = window.slide(self[axis])
        if isinstance(size, int) and size < 1:
            raise LayerError(f"axis {axis} has only {self[axis]} entries, too few for a window of {window.span}")
        return self.sized(axis, size)

    def permuted(self, order: Iterable[int]) -> "Shape":
        """New axis `i` is old axis `order[i]`."""
        return Shape(tuple(self[axis] for axis in order), self.values)

    def reshaped(self, sizes: Iterable[int | Size | None]) -> "Shape":
        """The same values in other sizes, each fixed or taken from this shape. One None is inferred."""
        sizes = list(sizes)
        given = [size for size in sizes if size is not None]
        inferred: int | Size = UNKNOWN
        if self.known:
            (have, free), (want, kept) = factorise(self), factorise(given)
            for factor in kept:
                free.remove(factor)
            # A length may happen to divide. A batch of any size cannot.
            divides = have % want == 0 or any(factor.symbols & {"T", "S"} for factor in free)
            if not (divides if None in sizes else have == want and not free):
                shown = ", ".join("-1" if size is None else str(size) for size in sizes)
                raise LayerError(
                    f"the element count does not fit: the {self.count()} values cannot be laid out as ({shown})"
                )
            inferred = math.prod(free, start=have) // want
        return Shape([inferred if size is None else size for size in sizes], self.values)

    def holding(self, values: Values) -> "Shape":
        """This shape with another kind of values."""
        return Shape(self.sizes, values)

    def reach_across(self, axes: Iterable[int], reason: str) -> Reach:
        """The reach of a layer that reads the whole of `axes`. `reason` is such as "normalises over time"."""
        axes = set(axes)
        if self.batch in axes:
            return _MIXES_ROWS
        return Reach.utterance(reason) if self.time in axes else Reach.frame()

    def reach_along(self, windows: Mapping[int, Window]) -> Reach:
        """The reach of a layer that slides a window along each of the given axes."""
        along, across = (
            Window(1) if axis is None else windows.get(axis, Window(1)) for axis in (self.time, self.batch)
        )
        if not across.is_identity:
            return _MIXES_ROWS
        return Reach.windowed(along)


UNKNOWN_SHAPE = Shape((UNKNOWN,) * 4)
