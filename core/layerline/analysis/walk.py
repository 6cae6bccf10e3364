"""One pass of a shape through the network."""

from collections.abc import Callable

import attrs

from ..contract.faults import LayerError, NotStated, SizeMismatch
from ..contract.layer import Layer, origin_of, token_of
from ..contract.reach import Reach
from ..contract.shape import UNKNOWN_SHAPE, Shape
from ..contract.sizes import UNKNOWN
from ..contract.wiring import Part, Sum, Wired, Wiring
from ..diagnostics import Diagnostic, Place
from ..errors import describe
from ..language.architecture import Architecture, Unread
from .expansion import Expansion
from .explanations import explain, explain_mismatch, explain_sum, explain_unread
from .steps import Flow, Probe, Span, Step

_NEEDS = {"floats": ("floats", "floating-point values"), "ids": ("integers", "token ids, which are integers")}
_HOLDS = {"floats": "floating-point values", "integers": "integers", "other": "complex or boolean values"}


class Walk:
    """The steps that an input of shape `x` takes, and all the independent errors that it meets."""

    def __init__(self, architecture: Architecture, expansion: Expansion, x: Shape, probe: Probe) -> None:
        self.input = x
        self.probed = False
        self.wrong_values: Step | None = None
        self._architecture = architecture
        self._expansion = expansion
        self._probe = probe
        self._found = {_key(error): error for error in architecture.syntax_errors}
        self._failed_lines: set[int] = set()
        self.wiring = expansion.wiring
        flow, self.steps = self._block(self.wiring, Flow(x, Span()), Place.start_of(architecture.name))
        self.output, self.span = flow.shape, flow.span
        self.leaves = [leaf for step in self.steps.values() for leaf in step.leaves()]
        self.separable = all(step.shape.separable for step in self.leaves)
        self.diagnostics = [self._found[key] for key in sorted(self._found)]
        self.errors = [diagnostic for diagnostic in self.diagnostics if diagnostic.severity == "error"]

    def _report(self, diagnostic: Diagnostic) -> None:
        # A repeated block passes its lines many times, and a mended input may fail again.
        if diagnostic.severity == "error":
            if diagnostic.line in self._failed_lines:
                return
            self._failed_lines.add(diagnostic.line)
        self._found.setdefault(_key(diagnostic), diagnostic)

    def _block(self, wiring: Wiring, flow: Flow, place: Place) -> tuple[Flow, dict[str, Step]]:
        steps: dict[str, Step] = {}

        def apply(part: Part, flow: Flow) -> Flow:
            origin = origin_of(part.layer)
            steps[part.name], flow = self._step(part, origin.keyword if origin else place, flow)
            return flow

        def add(node: Sum, flow: Flow, other: Flow) -> Flow:
            if error := explain_sum(node, place, flow.shape, other.shape):
                self._report(error)
                agreed = [a if a == b else UNKNOWN for a, b in zip(flow.shape, other.shape, strict=True)]
                return Flow(Shape(agreed), None)
            return attrs.evolve(flow, span=flow.span and other.span and flow.span.union(other.span))

        return wiring.run(flow, apply, add, lambda flow, _: flow), steps

    def _step(self, part: Part, place: Place, flow: Flow) -> tuple[Step, Flow]:
        layer, x = part.layer, flow.shape
        if isinstance(layer, Unread):
            key = place.line, place.column, "error"
            if key in self._found and place.line not in self._failed_lines:
                self._found[key] = explain_unread(self._found[key], layer, x)
                self._failed_lines.add(place.line)
            output = x if layer.keeps_shape else UNKNOWN_SHAPE
            return Step(layer, part.name, place, x, output, 0), attrs.evolve(flow, shape=output, span=None)

        wiring = self._expansion.wiring_of(layer)
        if isinstance(layer, Wired) and wiring:
            entry = self._attempt(lambda x: self._enter(layer, x, place), layer, place, flow)
            flow, children = self._block(wiring, flow if entry is x else Flow(entry, None), place)
            params = sum(child.params for child in children.values())
            return Step(layer, part.name, place, x, flow.shape, params, wiring=wiring, children=children), flow

        params, reach = 0, Reach.unknown()

        def measure(x: Shape) -> Shape:
            nonlocal params, reach
            params = self._parameter_count(layer)
            output = self._output(layer, x)
            self._caution(layer, x, place)
            reach = layer.reach(x) if x.known else reach
            if not isinstance(reach, Reach):
                raise TypeError(f"reach must return a Reach, not {type(reach).__name__}")
            return output.holding("floats") if params and output.values == "integers" else output

        output = self._attempt(measure, layer, place, flow)
        step = Step(layer, part.name, place, x, output, params, reach)
        if x.known and layer.takes in _NEEDS and x.values != _NEEDS[layer.takes][0]:
            message = f"{step.token} needs {_NEEDS[layer.takes][1]}, but gets {_HOLDS[x.values]}"
            self._report(Diagnostic("error", place, message))
            self.wrong_values = self.wrong_values or step
            output = output.holding("floats")
        return step, Flow(output, flow.span and flow.span.then(reach), step, flow)

    def _attempt(self, rule: Callable[[Shape], Shape], layer: Layer, place: Place, flow: Flow) -> Shape:
        """The result of `rule`. After an error, as much of it as does not depend on the error."""
        for _ in range(4):
            try:
                return rule(flow.shape)
            except SizeMismatch as fault:
                diagnostic, mended = explain_mismatch(fault, layer, place, flow, self._architecture)
                self._report(diagnostic)
            except LayerError as fault:
                self._report(explain(fault, layer, place, flow))
                mended = UNKNOWN_SHAPE if fault.axis is None else flow.shape.sized(fault.axis, UNKNOWN)
            except Exception as error:
                if flow.shape.known:
                    message = f"the plugin's rules for {token_of(layer)} failed: {describe(error)}"
                    self._report(Diagnostic("error", place, message, (f"the input here is {flow.shape}",)))
                break
            flow = Flow(mended, None)
        return UNKNOWN_SHAPE

    def _enter(self, block: Wired, x: Shape, place: Place) -> Shape:
        block.expect(x)
        self._caution(block, x, place)
        return x

    def _caution(self, layer: Layer, x: Shape, place: Place) -> None:
        for warning in layer.cautions(x):
            self._report(explain(warning, layer, place, Flow(UNKNOWN_SHAPE, None)))

    def _parameter_count(self, layer: Layer) -> int:
        try:
            return int(layer.parameter_count())
        except NotStated:
            return self._probe.parameter_count(layer)

    def _output(self, layer: Layer, x: Shape) -> Shape:
        try:
            output = layer.output(x)
        except NotStated:
            self.probed = True
            return self._probe.output(layer, x) if x.known else UNKNOWN_SHAPE
        if not isinstance(output, Shape):
            raise TypeError(f"output must return a Shape, not {type(output).__name__}")
        return output


def _key(diagnostic: Diagnostic) -> tuple[int, int, str]:
    return diagnostic.line, diagnostic.column, diagnostic.severity
