"""The joins that `Wire` offers: sum, product, concatenation and scale."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any, Self

import attrs

from .faults import BranchMismatch
from .join import Join
from .reach import Reach
from .shape import Shape, Values
from .sizes import Size, least, same_size


@attrs.frozen(kw_only=True)
class Cropping(Join):
    """A join that, with `crop`, first cuts each input to the shortest in time.

    A tensor does not say which of its axes is time, so the checker notes that of each input in `time_axes`.
    """

    crop: bool = False
    time_axes: tuple[int | None, ...] = attrs.field(default=(), repr=False)

    def for_inputs(self, inputs: Sequence[Shape]) -> Self:
        """The join with the time axes of these inputs, if they show them."""
        axes = tuple(x.time for x in inputs)
        return attrs.evolve(self, time_axes=axes) if self.crop and any(axis is not None for axis in axes) else self

    def axes_to_crop(self, shapes: Sequence[Sequence[Any]]) -> Sequence[int | None]:
        """For inputs of these sizes, in axis order, the axis along which each is cut, if it is."""
        if self.time_axes or not self.crop:
            return self.time_axes or [None] * len(shapes)
        # With fixed sizes alone, time is taken to be the first axis on which the inputs differ.
        differing = (a for a in range(4) if not self._may_differ(a) and len({x[a] for x in shapes} - {1}) > 1)
        axis = next(differing, None)
        return [None if axis is None or x[axis] == 1 else axis for x in shapes]

    def _may_differ(self, axis: int) -> bool:
        return False

    def _cropped_shapes(self, inputs: Sequence[Shape]) -> list[Shape]:
        axes = self.for_inputs(inputs).axes_to_crop([x.sizes for x in inputs])
        lengths = [x[axis] for x, axis in zip(inputs, axes, strict=True) if axis is not None]
        return [x if a is None else x.sized(a, reduce(least, lengths)) for x, a in zip(inputs, axes, strict=True)]

    def reach(self, *inputs: Shape) -> Reach:
        if len({x.batch for x in inputs} - {None}) > 1:
            return Reach.unknown("mixes the rows of the batch", "rows")
        if len({x.time for x in inputs} - {None}) > 1:
            return Reach.unknown("mixes time with another axis", "time")
        lengths = [size for x in inputs if x.time is not None and isinstance(size := x[x.time], Size)]
        if len({(size.slope, size.symbols) for size in lengths}) > 1:
            return Reach.utterance("joins branches that run at different rates")
        return Reach.frame()


@attrs.frozen(kw_only=True)
class _Elementwise(Cropping):
    broadcast: bool = False

    def output(self, *inputs: Shape) -> Shape:
        first, *others = self._cropped_shapes(inputs)
        sizes = list(first)
        for branch, other in enumerate(others, 1):
            for axis in range(4):
                if self.broadcast and 1 in (sizes[axis], other[axis]):
                    sizes[axis] = other[axis] if sizes[axis] == 1 else sizes[axis]
                elif not same_size(sizes[axis], other[axis]):
                    raise BranchMismatch(branch, axis)
        return Shape(sizes, _values_of(inputs))


def _values_of(inputs: Sequence[Shape]) -> Values:
    return "floats" if {x.values for x in inputs} == {"floats", "integers"} else inputs[0].values


@attrs.frozen
class Add(_Elementwise):
    symbol = "+"
    mismatch = "adds {other} to {own}"

    def combine(self, *inputs: Any) -> Any:
        return reduce(operator.add, inputs)


@attrs.frozen
class Multiply(_Elementwise):
    symbol = "\N{MULTIPLICATION SIGN}"
    mismatch = "multiplies {other} with {own}"

    def combine(self, *inputs: Any) -> Any:
        return reduce(operator.mul, inputs)


@attrs.frozen
class Concatenate(Cropping):
    symbol = "\N{DOUBLE VERTICAL LINE}"
    axis: int

    def _may_differ(self, axis: int) -> bool:
        return axis == self.axis

    def output(self, *inputs: Shape) -> Shape:
        shapes = self._cropped_shapes(inputs)
        for branch, other in enumerate(shapes[1:], 1):
            for axis in range(4):
                if axis != self.axis and not same_size(shapes[0][axis], other[axis]):
                    raise BranchMismatch(branch, axis)
        total = reduce(operator.add, [x[self.axis] for x in shapes])
        return shapes[0].sized(self.axis, total).holding(_values_of(inputs))

    def reach(self, *inputs: Shape) -> Reach:
        if any(x.batch == self.axis for x in inputs):
            return Reach.unknown("mixes the rows of the batch", "rows")
        if any(x.time == self.axis for x in inputs):
            return Reach.utterance("puts one branch after another in time")
        return super().reach(*inputs)


@attrs.frozen
class Scale(Join):
    symbol = Multiply.symbol
    factor: float

    def reach(self, *inputs: Shape) -> Reach:
        return Reach.frame()

    def combine(self, *inputs: Any) -> Any:
        return inputs[0] * self.factor

    @property
    def caption(self) -> str:
        return f"scale {self.factor:g}"
