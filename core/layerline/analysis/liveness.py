"""Which lines an output depends on."""

from collections.abc import Collection, Iterable, Iterator

from ..contract.layer import source_of
from ..diagnostics import Diagnostic
from ..language.locate import in_context
from .steps import Flow, Step


def modules_before(flows: Iterable[Flow]) -> frozenset[str]:
    """The module of each layer that has a part in these tensors."""
    seen, pending = set(), list(flows)
    while pending:
        if (flow := pending.pop()) not in seen:
            seen.add(flow)
            pending += [flow.previous, *flow.others] if flow.previous else []
    return frozenset(flow.step.module for flow in seen if flow.step)


def unused_lines(steps: Iterable[Step], used: Collection[str]) -> Iterator[Diagnostic]:
    """A warning for each line none of whose layers is `used`."""
    for step in steps:
        source, modules = source_of(step.layer), [leaf.module for leaf in step.leaves()]
        if source and not source.definition and modules and not any(module in used for module in modules):
            advice = "remove it, read it on a later line, or name it on an .output line"
            warning = Diagnostic("warning", step.place, "the output of this line reaches no output", help=advice)
            yield in_context(warning, step.context)
        else:
            yield from unused_lines(step.children.values(), used)
