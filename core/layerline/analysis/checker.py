"""Checks an architecture against an input, and finds the axes of time and the batch if the input has no T or B."""

from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from itertools import permutations

import attrs

from ..contract.layer import Layer
from ..contract.names import INPUT
from ..contract.shape import UNKNOWN_SHAPE, Shape
from ..contract.sizes import UNKNOWN, B, S, Size, T
from ..diagnostics import Diagnostic
from ..language.architecture import Architecture, Unread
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
        self._inputs_of_ids = self._expansion.inputs_of_ids(architecture.inputs)
        self.report_for = lru_cache(maxsize=16)(self._report_for)

    def __reduce__(self) -> tuple[object, ...]:
        return Checker, (self.architecture, type(self._probe)())

    @cached_property
    def report(self) -> Report:
        """The report for the declared input, or else for the default one."""
        return self._report_with(self._declared_input(), {})

    @property
    def takes_ids(self) -> bool:
        return INPUT in self._inputs_of_ids

    def shape(self, sizes: Iterable[int | str], name: str = INPUT) -> Shape:
        """The input `name` with these sizes, where "T", "B" and "S" are free."""
        free = {"T": T, "B": B, "S": S, "?": UNKNOWN}
        own = [free[size] if isinstance(size, str) else size for size in sizes]
        return Shape(own, "integers" if name in self._inputs_of_ids else "floats")

    def _declared_input(self) -> Shape:
        architecture = self.architecture
        if architecture.input:
            return self.shape(architecture.input)
        if self.takes_ids:
            return self.shape(("T", "B", 1, 1))
        return self.shape(("T", architecture.nfeat, 1, "B")) if architecture.nfeat else UNKNOWN_SHAPE

    def walk(self, x: Shape, inputs: Mapping[str, Shape] | None = None) -> Walk:
        """The walk of `x`. The further `inputs` default to the declared ones, with the length and batch of `x`."""
        return self._walk(x, self.report.symbolic_walk.settled, inputs)

    def _walk(self, x: Shape, settled: Mapping[str, Layer], inputs: Mapping[str, Shape] | None = None) -> Walk:
        further = self.further_inputs(x) if inputs is None else inputs
        return Walk(self.architecture, self._expansion, x, self._probe, further, settled)

    def further_inputs(self, x: Shape) -> dict[str, Shape]:
        """The shapes of the further inputs, with the length and the batch size of the main input `x`."""
        return {name: self._beside(x, self.shape(sizes, name)) for name, sizes in self.architecture.inputs.items()}

    def _beside(self, x: Shape, further: Shape) -> Shape:
        architecture = self.architecture
        usual = ("T", "B", 1, 1) if self.takes_ids else ("T", 1, 1, "B")
        layouts = [x, *(self.shape(own) for own in (architecture.input, architecture.composition.input, usual) if own)]
        sizes: dict[int | Size, int | Size] = {
            T: next(x[own.time] for own in layouts if own.time is not None),
            B: next(x[own.batch] for own in layouts if own.batch is not None),
        }
        return Shape([sizes.get(size, size) for size in further], further.values)

    def _report_for(self, x: Shape) -> Report:
        return self._report_with(x, self.report.symbolic_walk.settled)

    def _report_with(self, x: Shape, settled: Mapping[str, Layer]) -> Report:
        walk = self._walk(x, settled)
        free = self._symbolic_walk(walk)
        if free.settled != walk.settled and not free.errors:
            walk = self._walk(x, free.settled)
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
            walks.append(self._walk(x.sized(time, T).sized(batch, B), walk.settled))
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
    if not walk.input.known and not all(isinstance(step.layer, Unread) for step in walk.steps.values()):
        place = next(iter(walk.steps.values())).place
        message = "the input's shape is unknown, so shapes are not fully checked"
        warnings.append(Diagnostic("warning", place, message, help="give nfeat or input"))
    return warnings
