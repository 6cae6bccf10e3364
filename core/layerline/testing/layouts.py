"""The inputs on which the kit tries an example: one for each axis on which the layer accepts time."""

from collections.abc import Iterator
from contextlib import suppress

import attrs

from ..analysis.checker import Checker
from ..analysis.inputs.examples import numbers_in, reports_for
from ..errors import describe
from ..language.architecture import Architecture
from ..model.building.probe import ModuleProbe
from .trial import Failure, Trial

# For each axis of time, the axes of the batch to try. The first is where convolutions, L and the RNNs have it.
_BATCH_AXES = {0: (3, 2, 1), 1: (2, 3), 2: (1, 3)}
_MOST_SIZES = 6


def trials_of(example: Architecture) -> list[Trial]:
    """A trial for each layout that both the stated rules and the real module take. The likeliest comes first."""
    first = _first_trial(example)
    others = (_trial_with_time_on(axis, example, first) for axis in _BATCH_AXES if axis != first.walk.input.time)
    return [first, *filter(None, others)]


def _first_trial(example: Architecture) -> Trial:
    causes = []
    for report in reports_for(example, ModuleProbe()):
        try:
            report.raise_errors()
            return Trial(report)
        except Exception as error:
            causes.append(f"On {report.input}: {describe(error)}")
    raise Failure(
        f"it runs on no input that was tried. {causes[0]}\n"
        "If it needs another input, end the example with one, such as `# input T,8,1,B`"
    )


def _trial_with_time_on(time: int, example: Architecture, first: Trial) -> Trial | None:
    probe = ModuleProbe()
    for sizes in _inputs(time, example, first):
        report = Checker(attrs.evolve(example, input=sizes), probe).report
        # A layer that says what it mixes is run row by row, and never streams.
        if report.ok and not any(step.reach.mixes for step in report.walk.leaves):
            with suppress(Exception):
                return Trial(report)
    return None


def _inputs(time: int, example: Architecture, first: Trial) -> Iterator[tuple[int | str, ...]]:
    """Inputs with time on this axis, whose two fixed sizes come from the first trial or the example's numbers."""
    fixed = sorted((size for size in first.walk.input if isinstance(size, int)), reverse=True)
    numbers = [number for number in numbers_in(example) if 1 < number <= 4096]
    sizes = list(dict.fromkeys([*fixed, *numbers]))[:_MOST_SIZES]
    pairs = [(*fixed, 1, 1)[:2], *((size, 1) for size in sizes)]
    for batch in _BATCH_AXES[time]:
        for ordered in dict.fromkeys(pair[::step] for pair in pairs for step in (1, -1)):
            rest = iter(ordered)
            yield tuple("T" if axis == time else "B" if axis == batch else next(rest) for axis in range(4))
