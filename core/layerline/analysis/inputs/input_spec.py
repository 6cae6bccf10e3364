"""Which inputs a network takes, and the errors for those that it does not."""

from collections.abc import Sequence

import attrs

from ...contract.shape import Shape, Values
from ...contract.sizes import Size
from ...diagnostics import Diagnostic
from ...errors import InputError
from ...limits import MAX_SIZE
from ..checker import Checker
from ..report import Report
from ..timing import Timing, length_limits
from ..walk import Walk


@attrs.frozen
class InputSpec:
    """The input that a network declares: `shape`, with any batch size and from `shortest` to `longest` frames.

    `every_length` is false if no such range is known, as where a reshape needs a multiple of 3.
    `second_lengths` are those that `S` may have.
    """

    shape: Shape
    shortest: int
    longest: int | None
    every_length: bool
    second_lengths: range

    @classmethod
    def of(cls, report: Report) -> "InputSpec":
        walk = report.symbolic_walk
        every_length = (
            not (walk.errors or walk.probed)
            and all(step.reach.kind != "unknown" and not any(step.layer.cautions(step.input)) for step in walk.leaves)
            and all(size.never_falls and not size.symbols >= {"T", "S"} for size in walk.symbolic_sizes())
        )
        timing = report.timing if every_length else Timing()
        return cls(walk.input, timing.shortest or 1, timing.longest, every_length, _second_lengths(walk))

    def covers(self, sizes: Sequence[int], values: Values, second: int | None = None) -> bool:
        """Whether an input of these sizes, in axis order, is sure to work. One that is not covered may work too."""
        if not (self.every_length and values == self.shape.values and self.shape.fits(sizes)):
            return False
        if second is not None and second not in self.second_lengths:
            return False
        frames = sizes[self.shape.time or 0]
        return self.shortest <= frames <= (self.longest or frames)


def _second_lengths(walk: Walk) -> range:
    shortest, longest = length_limits(walk, "S") if walk.inputs and not walk.errors else (1, None)
    return range(shortest, MAX_SIZE if longest is None else longest + 1)


def refuse_if_wrong(checker: Checker, walk: Walk, described: str) -> None:
    """Raise `InputError` if the walk of an input with fixed sizes fails. `described` is that input in words."""
    declared = checker.report.symbolic_walk
    if declared.input.known:
        described += f"; it takes {declared.input}"
    if walk.errors:
        shortest = checker.report.timing.shortest or 1
        raise input_error(described + (f", with T at least {shortest}" if shortest > 1 else ""), walk.errors)
    if declared.input.known and not declared.errors and not declared.input.fits(walk.input.at(1, 1)):
        sizes = [own if isinstance(own, Size) else size for own, size in zip(declared.input, walk.input, strict=True)]
        refuse_mixed_frames(checker.walk(Shape(sizes, walk.input.values)), declared, described)


def refuse_mixed_frames(walk: Walk, declared: Walk, described: str) -> None:
    """Raise `InputError` if a reshape before the first weights hides a wrong number of features in the time axis."""
    for step, usual in zip(walk.leaves, declared.leaves, strict=True):
        if step.params or not step.input.known:
            return
        intended = usual.reach.kind == "unknown" if declared.input.known else not any(step.layer.cautions(step.input))
        if step.reach.kind == "unknown" and not intended:
            message = f"{step.token} would cut other frames out of {step.input}, mixing features with time"
            raise input_error(described, [Diagnostic("error", step.place, message)])


def input_error(described: str, errors: Sequence[Diagnostic]) -> InputError:
    """The refusal of an input, with the first line that rejects it. The line is right, so its fix is left out."""
    heading = Diagnostic("error", None, f"the model cannot take {described}")
    return InputError(heading, *(attrs.evolve(error, help=None, fix=None) for error in errors[:1]))
