"""Refuses a wrong input before any layer runs, with the line that rejects it."""

from functools import lru_cache

import attrs
import torch

from .. import checks
from ..analysis.checker import Checker
from ..analysis.report import Report, free_walk, stated_walk
from ..analysis.walk import Walk
from ..contract.shape import Shape
from ..contract.sizes import B, Size, T
from ..diagnostics import Diagnostic
from ..errors import DtypeError, InputError
from ..language.architecture import Architecture
from .layout import feature_count
from .probe import ModuleProbe, values_of


class Door:
    """Knows which inputs a network takes. A shape is checked once, and most need no more than their length."""

    def __init__(self, checker: Checker, report: Report) -> None:
        self.checker = checker
        self.report = report
        self.admit = lru_cache(maxsize=4096)(self._admit)
        self.for_rows = lru_cache(maxsize=16)(self._for_rows)
        self.foresees = lru_cache(maxsize=4096)(self._foresees)
        self._check = lru_cache(maxsize=16)(checker.report)
        self._plain = lru_cache(maxsize=16)(_is_plain)

    def __reduce__(self) -> tuple[object, ...]:
        return _reopened, (self.checker.architecture,)

    def for_tensor(self, sizes: tuple[int, ...]) -> Report:
        """The report whose free walk fits an input of these sizes, in axis order."""
        report = self.report if _fits(sizes, free_walk(self.report).input) else self._check(self.checker.shape(sizes))
        return _passing(report, f"an input of {sizes}")

    def for_batch(self, features: int, lengths: list[int], dtype: torch.dtype) -> Walk:
        """The walk of a padded batch that is admitted. It has no time axis if the network needs one fixed length."""
        free = free_walk(self.report)
        fixed = bool(free.errors) and self.report.input.time is None and feature_count(free.input) == features
        layout = free.input if fixed else free_walk(self.for_rows(features)).input
        for length in sorted(set(lengths)):
            self.admit(layout.at(length, 1), dtype)
        if not fixed:
            return free_walk(self.for_rows(features))
        if len(set(lengths)) > 1:
            raise InputError(f"the model takes {self.report.input}, so the rows of a batch must be of one length")
        walk = stated_walk(self._check(layout.sized(layout.time or 0, lengths[0])))
        if walk.errors or walk.output.batch is None or not walk.output.separable:
            raise _refusal("a batch of any size; call it with four dimensions", walk.errors)
        return walk

    def _foresees(self, walk: Walk, length: int) -> bool:
        """Whether shapes that were guessed from a few lengths hold for this one."""
        exact = self.checker.walk(Shape(walk.input.at(length, 1), walk.input.values))
        return all(a.shape.at(length, 1) == b.shape.sizes for a, b in zip(walk.leaves, exact.leaves, strict=True))

    def _for_rows(self, features: int) -> Report:
        """The report whose free walk takes frames of `features` values."""
        declared, shown = free_walk(self.report).input, f"frames of {features} features"
        if not declared.known:
            layouts = ((T, features, 1, B), (features, T, B, 1), (features, B, T, 1), (T, 1, features, B))
            reports = [self._check(Shape(sizes)) for sizes in layouts]
            report = _passing(next((report for report in reports if report.ok), reports[0]), shown)
            self._refuse_reframing(free_walk(report), shown)
            return report
        if feature_count(declared) == features:
            return _passing(self.report, "a batch of any length")
        shown += f"; it takes {feature_count(declared)}"
        axis = max((axis for axis in range(4) if not declared.role(axis)), key=declared.at(1, 1).__getitem__)
        walk = self.checker.walk(declared.sized(axis, features))
        self._refuse_reframing(walk, shown)
        raise _refusal(shown, walk.errors)

    def _admit(self, sizes: tuple[int, ...], dtype: torch.dtype) -> None:
        """Raise `InputError` unless the network takes this input. `sizes` is in axis order."""
        shown = f"an input of {sizes}, which is {sizes[::-1]} in PyTorch's order"
        if 0 in sizes:
            raise InputError(f"the model cannot take {shown}: it is empty")
        x, free = Shape(sizes, values_of(dtype)), free_walk(self.report)
        if _fits(sizes, free.input) and x.values == free.input.values and self._plain(free):
            timing, frames = self.report.timing, sizes[free.input.time or 0]
            if (timing.shortest or 1) <= frames <= (timing.longest or frames):
                return
        walk = self.checker.walk(x)
        if walk.wrong_values:
            step = walk.wrong_values
            allowed = checks.integer_dtypes if step.layer.takes == "ids" else checks.floating_dtypes
            try:
                checks.assert_same_dtype_in([(torch.empty(0, dtype=dtype), "input")], allowed)
            except DtypeError as error:
                raise DtypeError(f"for {step.token}, {error}", place=step.place) from None
        if walk.errors:
            expected = f"; it takes {free.input}" if free.input.known else ""
            shortest = self.report.timing.shortest
            raise _refusal(
                shown + expected + (f", with T at least {shortest}" if shortest and shortest > 1 else ""), walk.errors
            )
        if free.input.known and not free.errors and not _fits(sizes, free.input):
            freed = [own if isinstance(own, Size) else size for own, size in zip(free.input, sizes, strict=True)]
            self._refuse_reframing(self.checker.walk(Shape(freed, x.values)), f"{shown}; it takes {free.input}")

    def _refuse_reframing(self, walk: Walk, shown: str) -> None:
        """A reshape can swallow a wrong number of features without any error, by cutting other frames out of them."""
        declared = free_walk(self.report)
        for own, usual in zip(walk.leaves, declared.leaves, strict=True):
            if own.params or not own.input.known:
                return
            meant = usual.reach.extent == "unknown" if declared.input.known else not any(own.layer.cautions(own.input))
            if own.reach.extent == "unknown" and not meant:
                message = f"{own.token} would cut other frames out of {own.input}, mixing features with time"
                raise _refusal(shown, [Diagnostic("error", own.place, message)])


def _reopened(architecture: Architecture) -> Door:
    checker = Checker(architecture, ModuleProbe())
    return Door(checker, checker.report())


def _fits(sizes: tuple[int, ...], shape: Shape) -> bool:
    return shape.known and all(isinstance(own, Size) or own == size for own, size in zip(shape, sizes, strict=True))


def _is_plain(walk: Walk) -> bool:
    """Whether every length between the shortest and the longest is sure to work."""
    sizes = {size for step in walk.leaves for size in step.shape if isinstance(size, Size)}
    exact = all(step.reach.extent != "unknown" and not any(step.layer.cautions(step.input)) for step in walk.leaves)
    return not walk.errors and not walk.probed and exact and all(size.regular for size in sizes)


def _passing(report: Report, shown: str) -> Report:
    if errors := report.errors or free_walk(report).errors:
        raise _refusal(shown, errors)
    return report


def _refusal(shown: str, errors: list[Diagnostic]) -> InputError:
    heading = Diagnostic("error", None, f"the model cannot take {shown}")
    return InputError(heading, *(attrs.evolve(error, help=None, fix=None) for error in errors[:1]))
