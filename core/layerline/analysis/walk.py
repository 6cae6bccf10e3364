"""One pass of a shape through the network."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import attrs

from ..contract.faults import LayerError, NotStated, SizeMismatch
from ..contract.joins import Cropping
from ..contract.layer import Layer, LayerSource, source_of, token_of
from ..contract.names import Kept
from ..contract.reach import Reach
from ..contract.shape import UNKNOWN_SHAPE, Shape
from ..contract.sizes import UNKNOWN, Size
from ..contract.wiring import Part, Wired, Wiring
from ..diagnostics import Diagnostic, Place
from ..errors import describe
from ..language.architecture import Architecture, Unread
from ..language.expansion.binding import TIE
from ..language.expansion.deferred import Deferred
from ..language.expansion.definitions import Use
from ..language.locate import diagnose
from .expansion import Expansion
from .liveness import modules_before, unused_lines
from .messages.explanations import explain, explain_join, explain_mismatch, explain_unread
from .messages.line_diagnostics import LineDiagnostics
from .solving import solved
from .spans import Span
from .steps import Flow, Probe, Step
from .tying import tied

V = TypeVar("V")

_NEEDS = {"floats": ("floats", "floating-point values"), "ids": ("integers", "token ids, which are integers")}
_HOLDS = {"floats": "floating-point values", "integers": "integers", "other": "complex or boolean values"}


@attrs.frozen
class _Site:
    """Where a part stands: the path of its module, and the nearest layer around it that was written on a line."""

    module: str
    source: LayerSource
    line: Layer | None

    @property
    def place(self) -> Place:
        return self.source.keyword


class _CountingKept(Kept[Flow]):
    def __init__(self) -> None:
        super().__init__()
        self.most = Counter[str]()

    def take(self, key: str) -> Flow:
        flow = super().take(key)
        self.most[key] = max(self.most[key], self.counts[key])
        return flow


class Walk:
    """Each layer's shapes for an input of shape `x`, and all errors that do not follow from another.

    `inputs` are the shapes of the further inputs. `settled` has, by their modules, the layers that an earlier walk
    completed from its shapes: those with a `_`, and the joins that crop.
    """

    def __init__(
        self,
        architecture: Architecture,
        expansion: Expansion,
        x: Shape,
        probe: Probe,
        inputs: Mapping[str, Shape],
        settled: Mapping[str, Layer],
    ) -> None:
        self.input, self.inputs, self.settled = x, inputs, dict(settled)
        self.probed: list[Step] = []
        """The layers that state no shape rule, so that their modules were run."""
        self.wrong_values: Step | None = None
        """The first layer that gets integers where it needs floats, or the reverse."""
        self.named: dict[str, Step] = {}
        """The step of each named line, by its key."""
        self._architecture, self._expansion, self._probe = architecture, expansion, probe
        self._found = LineDiagnostics([*architecture.syntax_errors, *architecture.syntax_warnings])
        self._kept = _CountingKept()
        for name, shape in inputs.items():
            varies = "T" in architecture.inputs[name]
            self._kept.put(name, Flow(shape, Span() if varies else None, constant=not varies))
        self.wiring = expansion.wiring
        top = _Site("", LayerSource(Place.start_of(architecture.name)), None)
        flow, self.steps = self._walk_block(self.wiring, Flow(x, Span()), top)
        self.output, self.span = flow.shape, flow.span
        self.reads = dict(self._kept.most)
        """How often each named line's output is read."""
        self.shapes = {key: own.shape for key, own in self._kept.values.items() if not key.startswith("#")}
        """The shape of each input and each named line, by its path."""
        self.leaves = [leaf for step in self.steps.values() for leaf in step.leaves()]
        self.separable = all(shape.separable for shape in (*inputs.values(), *(step.shape for step in self.leaves)))
        self.needed = self._needed_for(flow)
        """The layers that the main output depends on."""
        self.diagnostics = self._found.in_order()
        self.errors = [diagnostic for diagnostic in self.diagnostics if diagnostic.severity == "error"]

    def symbolic_sizes(self) -> set[Size]:
        """The sizes in the layers' outputs that are not plain numbers."""
        return {size for step in self.leaves for size in step.shape if isinstance(size, Size)}

    def probed_sizes(self, length: int = 1, second: int | None = None) -> tuple[tuple[int, ...], ...]:
        """The output sizes of the layers in `probed`, for one row of `length` frames."""
        return tuple(step.shape.at(length, 1, second) for step in self.probed)

    def _needed_for(self, output: Flow) -> list[Step]:
        if not self.reads or self._found.has_errors:
            return self.leaves
        further = [self._kept.values[key] for key in self._architecture.outputs]
        for warning in unused_lines(self.steps.values(), modules_before([output, *further])):
            self._found.add(warning)
        modules = modules_before([output])
        return [step for step in self.leaves if step.module in modules]

    def _walk_block(self, wiring: Wiring, flow: Flow, outer: _Site) -> tuple[Flow, dict[str, Step]]:
        steps: dict[str, Step] = {}

        def apply(part: Part, flows: list[Flow]) -> Flow:
            line = part.by or part.layer
            module, source = f"{outer.module}.{part.name}".removeprefix("."), source_of(line)
            site = _Site(module, source, line) if source else _Site(module, outer.source, outer.line)
            if part.key in self.named and "." not in part.key:
                message = "a named line must run once, and this is repeated; repeat it with .for instead"
                self._found.add(Diagnostic("error", site.place, message), site.source)
            step, flow = self._walk_part(self._settled(part, site, flows), site, flows)
            steps[part.name] = self._tied(step, site)
            if part.key:
                self.named[part.key] = steps[part.name]
            return flow

        try:
            return wiring.run(flow, apply, self._kept), steps
        except LayerError as fault:
            # A name was read whose line a block left out, or that an error took away.
            if not self._found.has_errors:
                self._found.add(Diagnostic("error", outer.place, fault.message), outer.source)
            return Flow(UNKNOWN_SHAPE, None), steps

    def _settled(self, part: Part, site: _Site, flows: Sequence[Flow]) -> Part:
        layer, inputs = part.layer, [flow.shape for flow in flows]
        if isinstance(layer, Cropping) and layer.crop:
            if (timed := layer.for_inputs(inputs)) is not layer:
                self.settled[site.module] = timed
        elif not isinstance(layer, Deferred):
            return part
        elif site.module not in self.settled:
            try:
                if not all(x.known for x in inputs):
                    if self._found.has_errors:
                        return attrs.evolve(part, layer=Unread())
                    raise LayerError("_ needs the input's shape", help="give nfeat or input, or add an .input line")
                self.settled[site.module] = solved(layer, inputs)
            except Exception as error:
                fault = error if isinstance(error, LayerError) else LayerError(_plugin_failure(layer, error))
                self._found.add(explain(fault, layer, site.place, flows[0]), site.source)
                return attrs.evolve(part, layer=Unread())
            self._expansion.include(self.settled[site.module], site.place)
        return attrs.evolve(part, layer=self.settled.get(site.module, layer))

    def _tied(self, step: Step, site: _Site) -> Step:
        source = source_of(step.layer)
        if not (source and source.tie):
            return step
        owner = self.named.get(source.tie.key)
        try:
            return tied(step, owner, source.tie)
        except LayerError as fault:
            if not any(isinstance(leaf.layer, Unread) for own in (step, owner) if own for leaf in own.leaves()):
                self._found.add(diagnose(fault, site.place, source.arguments.get(TIE)), source)
            return step

    def _walk_part(self, part: Part, site: _Site, flows: list[Flow]) -> tuple[Step, Flow]:
        layer, flow, inputs = part.layer, flows[0], tuple(flow.shape for flow in flows)
        x, *others = inputs
        constant = tuple(flow.constant for flow in flows)

        def step_with(output: Shape, params: int, **more: object) -> Step:
            where = {"module": site.module, "context": site.source.context, "constant": constant, **more}
            return Step(layer, part.name, site.place, inputs, output, params, **where)  # type: ignore[arg-type]

        if isinstance(layer, Unread):
            self._found.reword(site.place, lambda error: explain_unread(error, layer, x))
            output = x if layer.keeps_shape else UNKNOWN_SHAPE
            return step_with(output, 0), attrs.evolve(flow, shape=output, span=None)

        wiring = self._expansion.wiring_of(layer)
        if isinstance(layer, Wired) and wiring:
            entry = self._apply_rule(lambda x: self._check_block_input(layer, x, site), part, site, flows)
            with self._found.within(isinstance(layer, Use)) as failures:
                flow, children = self._walk_block(wiring, flow if entry is x else Flow(entry, None), site)
            if failures:
                # Its arguments may be wrong, and then so are the sizes that it gives.
                flow = Flow(Shape([UNKNOWN if isinstance(own, int) else own for own in flow.shape]), None)
            params = sum(child.params for child in children.values())
            return step_with(flow.shape, params, wiring=wiring, children=children), flow

        params, reach, probed = 0, Reach.unknown(), False
        spans = [flow.span for flow in flows if not flow.constant]
        before, span = Span.union(spans) if len(spans) > 1 else next(iter(spans), None), None

        def measure(x: Shape) -> Shape:
            nonlocal params, reach, probed, span
            params, known = self._parameter_count(layer), all(shape.known for shape in (x, *others))
            try:
                output = _checked_type(_rule(layer, "output")(x, *others), Shape, "output")
            except NotStated:
                probed = True
                output = self._probe.output(layer, x, *others) if known else UNKNOWN_SHAPE
            self._report_warnings(layer, x, site)
            if known:
                reach = _checked_type(_rule(layer, "reach")(x, *others), Reach, "reach")
            span = before and before.then(reach)
            return output.holding("floats") if params and output.values == "integers" else output

        output = self._apply_rule(measure, part, site, flows)
        step = step_with(output, params, reach=reach)
        if probed:
            self.probed.append(step)
        if x.known and layer.takes in _NEEDS and x.values != _NEEDS[layer.takes][0]:
            message = f"{step.token} needs {_NEEDS[layer.takes][1]}, but gets {_HOLDS[x.values]}"
            self._found.add(Diagnostic("error", site.place, message), site.source)
            self.wrong_values = self.wrong_values or step
            output = output.holding("floats")
        return step, Flow(output, span, step, flow, tuple(flows[1:]), all(constant))

    def _apply_rule(self, rule: Callable[[Shape], Shape], part: Part, site: _Site, flows: Sequence[Flow]) -> Shape:
        """`rule` of the first input. After an error it is reported, and `rule` is tried on a corrected input."""
        layer, flow, place = part.layer, flows[0], site.place
        for _ in range(4):
            try:
                return rule(flow.shape)
            except LayerError as fault:
                mended = UNKNOWN_SHAPE if fault.axis is None else flow.shape.sized(fault.axis, UNKNOWN)
                if isinstance(fault, SizeMismatch) and (len(flows) == 1 or source_of(layer)):
                    diagnostic, mended = explain_mismatch(fault, layer, site.source, flow, self._architecture)
                elif len(flows) > 1:
                    diagnostic = explain_join(fault, part, place, [own.shape for own in flows], site.line)
                else:
                    diagnostic = explain(fault, layer, place, flow)
                self._found.add(diagnostic, site.source)
            except Exception as error:
                if all(own.shape.known for own in (flow, *flows[1:])):
                    notes = (f"the input here is {flow.shape}",)
                    self._found.add(Diagnostic("error", place, _plugin_failure(layer, error), notes), site.source)
                break
            flow = Flow(mended, None)
        return UNKNOWN_SHAPE

    def _check_block_input(self, block: Wired, x: Shape, site: _Site) -> Shape:
        block.expect(x)
        self._report_warnings(block, x, site)
        return x

    def _report_warnings(self, layer: Layer, x: Shape, site: _Site) -> None:
        for warning in layer.cautions(x):
            self._found.add(explain(warning, layer, site.place, Flow(UNKNOWN_SHAPE, None)), site.source)

    def _parameter_count(self, layer: Layer) -> int:
        try:
            return int(layer.parameter_count())
        except NotStated:
            return self._probe.parameter_count(layer)


def _rule(layer: Layer, name: str) -> Callable[..., object]:
    """A layer's method for the shapes of all its inputs. One that it has not written takes only the first."""
    method: Callable[..., object] = getattr(layer, name)
    return (lambda x, *_: method(x)) if getattr(type(layer), name) is getattr(Layer, name) else method


def _plugin_failure(layer: Layer, error: Exception) -> str:
    return f"the plugin's rules for {token_of(layer)} failed: {describe(error)}"


def _checked_type(result: object, kind: type[V], method: str) -> V:
    if not isinstance(result, kind):
        raise TypeError(f"{method} must return a {kind.__name__}, not {type(result).__name__}")
    return result
