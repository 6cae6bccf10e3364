"""One pass of a shape through the network."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import attrs

from ..contract.faults import LayerError, NotStated, SizeMismatch
from ..contract.layer import Layer, source_of, token_of
from ..contract.reach import Reach
from ..contract.shape import UNKNOWN_SHAPE, Shape
from ..contract.sizes import UNKNOWN, Size
from ..contract.wiring import Part, Wired, Wiring
from ..diagnostics import Diagnostic, Place
from ..errors import describe
from ..language.architecture import Architecture, Unread
from .expansion import Expansion
from .explanations import explain, explain_join, explain_mismatch, explain_unread
from .steps import Flow, Probe, Span, Step

V = TypeVar("V")

_NEEDS = {"floats": ("floats", "floating-point values"), "ids": ("integers", "token ids, which are integers")}
_HOLDS = {"floats": "floating-point values", "integers": "integers", "other": "complex or boolean values"}


class Walk:
    """Each layer's shapes for an input of shape `x`, and all errors that do not follow from another."""

    def __init__(self, architecture: Architecture, expansion: Expansion, x: Shape, probe: Probe) -> None:
        self.input = x
        self.probed: list[Step] = []
        """The layers that state no shape rule, so that their modules were run."""
        self.wrong_values: Step | None = None
        """The first layer that gets integers where it needs floats, or the reverse."""
        self._architecture = architecture
        self._expansion = expansion
        self._probe = probe
        self._diagnostics = {
            _position_key(own): own for own in (*architecture.syntax_errors, *architecture.syntax_warnings)
        }
        self._failed_lines: set[int] = set()
        self.wiring = expansion.wiring
        flow, self.steps = self._walk_block(self.wiring, Flow(x, Span()), Place.start_of(architecture.name))
        self.output, self.span = flow.shape, flow.span
        self.leaves = [leaf for step in self.steps.values() for leaf in step.leaves()]
        self.separable = all(step.shape.separable for step in self.leaves)
        self.diagnostics = [self._diagnostics[key] for key in sorted(self._diagnostics)]
        self.errors = [diagnostic for diagnostic in self.diagnostics if diagnostic.severity == "error"]

    def symbolic_sizes(self) -> set[Size]:
        """The sizes in the layers' outputs that are not plain numbers."""
        return {size for step in self.leaves for size in step.shape if isinstance(size, Size)}

    def probed_sizes(self, length: int = 1) -> tuple[tuple[int, ...], ...]:
        """The output sizes of the layers in `probed`, for one row of `length` frames."""
        return tuple(step.shape.at(length, 1) for step in self.probed)

    def _report(self, diagnostic: Diagnostic) -> None:
        # A repeated block passes its lines many times, and a mended input may fail again.
        if diagnostic.severity == "error":
            if diagnostic.line in self._failed_lines:
                return
            self._failed_lines.add(diagnostic.line)
        self._diagnostics.setdefault(_position_key(diagnostic), diagnostic)

    def _walk_block(self, wiring: Wiring, flow: Flow, place: Place) -> tuple[Flow, dict[str, Step]]:
        steps: dict[str, Step] = {}

        def apply(part: Part, flows: list[Flow]) -> Flow:
            source = source_of(part.by or part.layer)
            steps[part.name], flow = self._walk_part(part, source.keyword if source else place, flows)
            return flow

        return wiring.run(flow, apply), steps

    def _walk_part(self, part: Part, place: Place, flows: list[Flow]) -> tuple[Step, Flow]:
        layer, flow, inputs = part.layer, flows[0], tuple(flow.shape for flow in flows)
        x, *others = inputs
        if isinstance(layer, Unread):
            key = place.line, place.column, "error"
            if key in self._diagnostics and place.line not in self._failed_lines:
                self._diagnostics[key] = explain_unread(self._diagnostics[key], layer, x)
                self._failed_lines.add(place.line)
            output = x if layer.keeps_shape else UNKNOWN_SHAPE
            return Step(layer, part.name, place, inputs, output, 0), attrs.evolve(flow, shape=output, span=None)

        wiring = self._expansion.wiring_of(layer)
        if isinstance(layer, Wired) and wiring:
            entry = self._apply_rule(lambda x: self._check_block_input(layer, x, place), part, place, flows)
            flow, children = self._walk_block(wiring, flow if entry is x else Flow(entry, None), place)
            params = sum(child.params for child in children.values())
            return Step(layer, part.name, place, inputs, flow.shape, params, wiring=wiring, children=children), flow

        params, reach, probed = 0, Reach.unknown(), False

        def measure(x: Shape) -> Shape:
            nonlocal params, reach, probed
            params = self._parameter_count(layer)
            try:
                output = _checked_type(layer.output(x, *others), Shape, "output")
            except NotStated:
                probed = True
                output = self._probe.output(layer, x) if x.known else UNKNOWN_SHAPE
            self._report_warnings(layer, x, place)
            if all(shape.known for shape in (x, *others)):
                reach = _checked_type(layer.reach(x, *others), Reach, "reach")
            return output.holding("floats") if params and output.values == "integers" else output

        output = self._apply_rule(measure, part, place, flows)
        step = Step(layer, part.name, place, inputs, output, params, reach)
        if probed:
            self.probed.append(step)
        if x.known and layer.takes in _NEEDS and x.values != _NEEDS[layer.takes][0]:
            message = f"{step.token} needs {_NEEDS[layer.takes][1]}, but gets {_HOLDS[x.values]}"
            self._report(Diagnostic("error", place, message))
            self.wrong_values = self.wrong_values or step
            output = output.holding("floats")
        span = Span.union([flow.span for flow in flows]) if others else flow.span
        return step, Flow(output, span and span.then(reach), step, flow)

    def _apply_rule(self, rule: Callable[[Shape], Shape], part: Part, place: Place, flows: Sequence[Flow]) -> Shape:
        """`rule` of the first input. After an error it is reported, and `rule` is tried on a corrected input."""
        layer, flow = part.layer, flows[0]
        for _ in range(4):
            try:
                return rule(flow.shape)
            except LayerError as fault:
                mended = UNKNOWN_SHAPE if fault.axis is None else flow.shape.sized(fault.axis, UNKNOWN)
                if len(flows) > 1:
                    diagnostic = explain_join(fault, part, place, [own.shape for own in flows])
                elif isinstance(fault, SizeMismatch):
                    diagnostic, mended = explain_mismatch(fault, layer, place, flow, self._architecture)
                else:
                    diagnostic = explain(fault, layer, place, flow)
                self._report(diagnostic)
            except Exception as error:
                if flow.shape.known:
                    message = f"the plugin's rules for {token_of(layer)} failed: {describe(error)}"
                    self._report(Diagnostic("error", place, message, (f"the input here is {flow.shape}",)))
                break
            flow = Flow(mended, None)
        return UNKNOWN_SHAPE

    def _check_block_input(self, block: Wired, x: Shape, place: Place) -> Shape:
        block.expect(x)
        self._report_warnings(block, x, place)
        return x

    def _report_warnings(self, layer: Layer, x: Shape, place: Place) -> None:
        for warning in layer.cautions(x):
            self._report(explain(warning, layer, place, Flow(UNKNOWN_SHAPE, None)))

    def _parameter_count(self, layer: Layer) -> int:
        try:
            return int(layer.parameter_count())
        except NotStated:
            return self._probe.parameter_count(layer)


def _checked_type(result: object, kind: type[V], method: str) -> V:
    if not isinstance(result, kind):
        raise TypeError(f"{method} must return a {kind.__name__}, not {type(result).__name__}")
    return result


def _position_key(diagnostic: Diagnostic) -> tuple[int, int, str]:
    return diagnostic.line, diagnostic.column, diagnostic.severity
