"""Checks an architecture against an input, and finds the axes of time and the batch if the input has no T or B."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import permutations

import attrs

from ..contract.shape import UNKNOWN_SHAPE, Shape, Values
from ..contract.sizes import B, T
from ..diagnostics import Diagnostic
from ..language.architecture import Architecture
from ..limits import MAX_PARAMETERS
from .expansion import Expansion
from .report import Report
from .steps import Probe
from .walk import Walk

# (time, batch) for speech, attention, recurrent layers and token ids.
_USUAL_AXES = ((0, 3), (1, 2), (2, 1), (0, 1))


class Checker:
    """Checks one architecture, against any number of inputs."""

    def __init__(self, architecture: Architecture, probe: Probe) -> None:
        self.architecture = architecture
        self._expansion = Expansion(architecture.layers, architecture.name)
        self._probe = probe
        self.report_for = lru_cache(maxsize=16)(self._report_for)

    def __reduce__(self) -> tuple[object, ...]:
        return Checker, (self.architecture, type(self._probe)())

    @cached_property
    def report(self) -> Report:
        """The report for the declared input, or else for the default one."""
        return self._report_for(self._declared_input())

    @property
    def takes_ids(self) -> bool:
        return self._expansion.takes_ids

    def shape(self, sizes: Iterable[int | str]) -> Shape:
        """An input of these sizes, where "T" and "B" are free."""
        values: Values = "integers" if self.takes_ids else "floats"
        return Shape([{"T": T, "B": B}[size] if isinstance(size, str) else size for size in sizes], values)

    def _declared_input(self) -> Shape:
        architecture = self.architecture
        if architecture.input:
            return self.shape(architecture.input)
        if self.takes_ids:
            return self.shape(("T", "B", 1, 1))
        return self.shape(("T", architecture.nfeat, 1, "B")) if architecture.nfeat else UNKNOWN_SHAPE

    def walk(self, x: Shape) -> Walk:
        return Walk(self.architecture, self._expansion, x, self._probe)

    def _report_for(self, x: Shape) -> Report:
        walk = self.walk(x)
        free = self._symbolic_walk(walk)
        # The symbolic walk knows which axis is time, so where both fail on a line it words the error better.
        better = {error.line: error for error in free.errors} if free is not walk else {}
        diagnostics = [better.get(d.line, d) if d.severity == "error" else d for d in walk.diagnostics]
        diagnostics = list(dict.fromkeys(diagnostics + _network_warnings(walk)))
        return Report(self.architecture, tuple(sorted(diagnostics, key=lambda d: d.line)), walk, free)

    def _symbolic_walk(self, walk: Walk) -> Walk:
        """The walk with T and B on the axes where they suit the network best."""
        x = walk.input
        if not x.known or (x.time is not None and x.batch is not None):
            return walk
        usual = _USUAL_AXES[::-1] if self.takes_ids else _USUAL_AXES
        possible = [(t, b) for t, b in usual if x.time in (t, None) and x.batch in (b, None)]
        possible = [(t, b) for t, b in possible if all(x[axis] == 1 for axis in range(max(t, b) + 1, 4))]
        if not possible:
            possible = [(t, b) for t, b in permutations(range(4), 2) if x.time in (t, None) and x.batch in (b, None)]
        walks = []
        for time, batch in possible:
            walks.append(self.walk(x.sized(time, T).sized(batch, B)))
            if _rank(walks[-1]) == (0, 0, 0):
                break
        best = min(walks, key=_rank)
        return walk if best.errors and x.time is not None else best


def _rank(walk: Walk) -> tuple[int, int, int]:
    """A sort key: no errors is best, then the latest first error; ties go to fewer unknown reaches and warnings."""
    if walk.errors:
        return 1, -walk.errors[0].line, len(walk.errors)
    return 0, sum(step.reach.kind == "unknown" for step in walk.leaves), len(walk.diagnostics)


def too_many_parameters(walk: Walk) -> Diagnostic | None:
    """The error for a network with more parameters than may be built."""
    total = sum(step.params for step in walk.leaves)
    if total <= MAX_PARAMETERS:
        return None
    message = f"the network has {total:,} parameters, and {MAX_PARAMETERS:,} is the limit for building one"
    return Diagnostic("error", max(walk.leaves, key=lambda step: step.params).place, message)


def _network_warnings(walk: Walk) -> list[Diagnostic]:
    too_large = too_many_parameters(walk)
    warnings = [attrs.evolve(too_large, severity="warning")] if too_large else []
    if walk.steps and not walk.input.known:
        place = next(iter(walk.steps.values())).place
        message = "the input's shape is unknown, so shapes are not fully checked"
        warnings.append(Diagnostic("warning", place, message, help="give nfeat or input"))
    return warnings
