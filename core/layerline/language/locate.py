"""Finds the word that a `LayerError` is about, and makes a diagnostic that points at it."""

import re
from collections.abc import Callable

import attrs

from ..contract.faults import LayerError, LayerWarning
from ..contract.grammar import arguments_of
from ..contract.layer import Context, Layer, source_of
from ..diagnostics import Diagnostic, Edit, Place, Severity
from ..text import shortened

_NAME = re.compile(r"(?<![\w.])[A-Za-z_]")


def on_same_line(layer: Layer) -> list[Layer]:
    """The layer and those that it wraps on its own line, innermost first."""
    if source_of(layer) is None:
        return [layer]
    wrapped = [getattr(layer, argument.field.name) for argument in arguments_of(type(layer)) if argument.takes_rest]
    return [inner for held in wrapped if held is not None for inner in on_same_line(held)] + [layer]


def find_argument(layer: Layer, wanted: Callable[[str, object], bool]) -> Place | None:
    """Where the first argument on the layer's line whose field name and value are `wanted` was written."""
    for owner in on_same_line(layer):
        source = source_of(owner)
        for name, place in source.arguments.items() if source else ():
            if wanted(name, getattr(owner, name, None)):
                return place
    return None


def diagnose(fault: LayerError, line: Place, argument: Place | None, notes: tuple[str, ...] = ()) -> Diagnostic:
    """Point at `argument` if there is one, and otherwise at the keyword `line`."""
    culprit = source_of(fault.layer) if fault.layer else None
    if culprit:
        line, argument = culprit.keyword, culprit.arguments.get(fault.argument or "")
    # A number in place of a variable would hold for one of its values only.
    hides_variable = argument and isinstance(fault.suggest, int | float) and _NAME.search(argument.word)
    has_fix = fault.suggest is not None and not hides_variable
    fix = Edit(argument, str(fault.suggest), is_certain=fault.is_certain) if argument and has_fix else None
    severity: Severity = "warning" if isinstance(fault, LayerWarning) else "error"
    return Diagnostic(severity, argument or line, fault.message, notes, fault.help, fix)


def in_context(diagnostic: Diagnostic, context: Context | None, definition: Place | None = None) -> Diagnostic:
    """Add a note for each use and round that led to the line. `definition` is that line in a plugin's text."""
    notes = [f"the block's line is: {shortened(definition.rewritten(definition.word), 80)}"] if definition else []
    for own in context.outwards() if context else ():
        values = ", ".join(f"{name}={shortened(value)}" for name, value in own.values)
        if own.block:
            notes.append(f"in {own.block}{f' with {values}' if values else ''}, used at {own.place}")
        else:
            notes.append(f"in the round {values} of the loop at {own.place}")
    return attrs.evolve(diagnostic, notes=(*diagnostic.notes, *notes)) if notes else diagnostic
