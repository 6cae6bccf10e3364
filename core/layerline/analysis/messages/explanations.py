"""Shape errors in the user's terms: the cause, the line that led to it, and the fix."""

from collections.abc import Sequence

import attrs

from ...contract.faults import BranchMismatch, LayerError, LayoutMismatch, SizeMismatch
from ...contract.grammar import arguments_of
from ...contract.join import Join
from ...contract.layer import Layer, LayerSource, references_of, source_of, token_of
from ...contract.shape import CHANNELS, UNKNOWN_SHAPE, Shape
from ...contract.sizes import UNKNOWN, Size
from ...contract.wiring import Part
from ...diagnostics import Diagnostic, Edit, Place
from ...language.architecture import Architecture, Unread
from ...language.locate import diagnose, find_argument, on_same_line
from ...text import listed
from ..steps import Flow, Step

_LOOK_BACK = 1000
_ROLES = {"F": "features", "T": "time", "B": "batch", ".": "1"}


def explain(fault: LayerError, layer: Layer, place: Place, flow: Flow) -> Diagnostic:
    argument = find_argument(layer, lambda name, _: name == fault.argument)
    return diagnose(fault, place, argument, _input_note(flow, fault.axis))


def explain_mismatch(
    fault: SizeMismatch, layer: Layer, source: LayerSource, flow: Flow, architecture: Architecture
) -> tuple[Diagnostic, Shape]:
    """The diagnostic, and the input as it would be after the fix, so that no follow-on error is reported."""
    x, axis, size, place = flow.shape, fault.wanted_axis, fault.size, source.keyword
    token = token_of(on_same_line(layer)[0]) if source_of(layer) else place.word.upper()
    argument = find_argument(layer, lambda name, value: name == fault.argument if fault.argument else value == size)
    matching_axes = [own for own in range(4) if x[own] == size]
    feature_axis = matching_axes[0] if matching_axes else x.feature_axis
    expects = f"{token} expects {size} {fault.noun} on axis {axis}, but"

    if isinstance(fault, LayoutMismatch):
        wanted = ", ".join(_ROLES[role] for role in fault.layout)
        message, argument = f"{token} needs its input as ({wanted}), but gets {x}", None
    elif role := x.role(axis):
        message = f"{expects} axis {axis} is {role} here"
    elif x[axis] == 1 and feature_axis is not None:
        message = f"{expects} gets 1; the {x[feature_axis]} are on axis {feature_axis}"
    else:
        # If other axes have the size, the line may be right and its input in the wrong layout.
        elsewhere = _other_axes_note(x, size)
        is_the_size = argument == find_argument(
            layer, lambda name, value: value == size and fault.argument in (name, None)
        )
        has_fix = is_the_size and not elsewhere
        advice, fix = _size_fix(layer, argument, flow, axis) if argument and has_fix else (None, None)
        notes = _input_note(flow, axis) + elsewhere
        diagnostic = Diagnostic("error", argument or place, f"{expects} gets {x[axis]}", notes, advice, fix)
        return diagnostic, x.sized(axis, UNKNOWN)

    order = _permutation(x, fault.layout, feature_axis)
    line = next(iter(architecture.plugins.ask("reordering", x=x, order=order)), None) if order else None
    features = None if feature_axis is None else x[feature_axis]
    from_input = feature_axis is not None and _sizing_step(flow, feature_axis) is None
    if line and from_input and (nfeat := architecture.nfeat) and nfeat > 3 and features == nfeat:
        line = " ".join("NFEAT" if word == str(nfeat) else word for word in line.split())
    notes = (() if isinstance(fault, LayoutMismatch) else _input_note(flow, None)) + (
        () if line else _other_axes_note(x, size)
    )
    fix = line and Edit.line_before(place, line, is_certain=features == size)
    diagnostic = Diagnostic("error", argument or place, message, notes, fix=fix)
    if place.line not in architecture.top_level_lines or source.definition:
        # A block counts its lines, so inserting one there is not the whole fix.
        diagnostic = attrs.evolve(diagnostic, fix=None)
    return diagnostic, x.permuted(order) if order and line else UNKNOWN_SHAPE


def _size_fix(layer: Layer, argument: Place, flow: Flow, axis: int) -> tuple[str | None, Edit]:
    """The advice and the edit for an argument that is not the size that arrives."""
    size, sizer = str(flow.shape[axis]), _sizing_step(flow, axis)
    for source in filter(None, map(source_of, on_same_line(layer))):
        name = next((name for name, place in source.arguments.items() if place == argument), None)
        if name is None or not source.context:
            continue
        if origin := source.origins.get(name):
            uses = [own for own in source.context.outwards() if own.block and own.place.line == origin.line]
            inside = sizer.context.outwards() if sizer and sizer.context else ()
            # A size that the block did not make itself means that it was given the wrong one.
            if source.definition or (uses and not any(own is uses[0] for own in inside)):
                return f"write {origin.rewritten(size)} on line {origin.line}", Edit(origin, size)
        if not argument.word.isdecimal():
            return None, Edit(argument, "_")
    return None, Edit(argument, size, is_certain=argument.word.isdecimal())


def explain_join(
    fault: LayerError, part: Part, place: Place, inputs: Sequence[Shape], line: Layer | None
) -> Diagnostic:
    """The error of a layer with several inputs, which is written on `line` or is a part of it."""
    x, axis, names = inputs[0], fault.axis, references_of(line) if line else []
    branches = f"the {'two ' if len(inputs) == 2 else ''}branches are {listed([*inputs[1:], x])}"
    if len(names) == len(inputs) - 1:
        branches = listed([f"the input here is {x}", *(f"{a} is {b}" for a, b in zip(names, inputs[1:], strict=True))])
    notes = (branches, part.note) if part.note else (branches,)
    if not (isinstance(fault, BranchMismatch) and isinstance(part.layer, Join) and axis is not None):
        return diagnose(fault, place, find_argument(part.layer, lambda name, _: name == fault.argument), notes)
    other = inputs[fault.branch]
    size = f"{other[axis]} {'frames' if axis == other.time else _axis_noun(other, axis)}"
    message = f"{place.word.upper()} {part.layer.mismatch.format(other=size, own=x[axis])}, on axis {axis}"
    advice, fix = _join_fix(x, other, axis, line) if line and names else (None, None)
    return Diagnostic("error", place, message, notes, advice, fix)


def _join_fix(x: Shape, other: Shape, axis: int, line: Layer) -> tuple[str | None, Edit | None]:
    own, theirs, source = x[axis], other[axis], source_of(line)
    if (x.time, x.batch) != (other.time, other.batch) and None not in (x.time, other.time):
        return "the branches have time or the batch on different axes; reorder one of them first", None
    if not (axis == x.time and isinstance(own, Size) and isinstance(theirs, Size)):
        return f"bring one branch to the other's size on axis {axis} first", None
    if own.slope != theirs.slope:
        ratio = max(own.slope / theirs.slope, theirs.slope / own.slope) if own.slope and theirs.slope else "many"
        return f"one branch has {ratio} times the frames of the other; upsample the shorter, or stride the longer", None
    padding = "pad the windows so that the lengths agree"
    if not (source and any(own.name == "crop" for own in arguments_of(type(line)))) or source.definition:
        return padding, None
    end = attrs.evolve(source.keyword, column=len(source.keyword.text.partition("#")[0].rstrip()) + 1, width=0)
    fix = Edit(source.arguments["crop"], "1") if "crop" in source.arguments else Edit(end, " crop=1")
    return f"{fix.advice} to cut them to the shortest, or {padding}", fix


def explain_unread(error: Diagnostic, layer: Unread, x: Shape) -> Diagnostic:
    """Add to the error for a missing argument what the shape says about it."""
    if not (layer.incomplete and x.known and error.place):
        return error
    note, fix = f"the input here is {x}", error.fix
    if layer.lacks_axis and x.feature_axis is not None:
        note += f": the {_axis_noun(x, x.feature_axis)} are on axis {x.feature_axis}"
        if error.place.rewritten("") == "":
            fix = Edit(error.place, f"{error.place.word} {x.feature_axis}")
    return attrs.evolve(error, notes=(*error.notes, note), fix=fix)


def _axis_noun(x: Shape, axis: int) -> str:
    return "channels" if axis == CHANNELS else "features" if axis == 0 or axis == x.feature_axis else "entries"


def _input_note(flow: Flow, axis: int | None) -> tuple[str, ...]:
    if flow.shape.sizes == UNKNOWN_SHAPE.sizes:
        return ()
    return (f"the input here is {flow.shape}{_sizing_line(flow, axis) if axis is not None else ''}",)


def _sizing_line(flow: Flow, axis: int) -> str:
    """A clause that names the line that gave the axis its size, or nothing."""
    size, noun, step = flow.shape[axis], _axis_noun(flow.shape, axis), _sizing_step(flow, axis)
    if step is None:
        return ""
    halved = step.input.sizes.count(2 * size) > step.shape.sizes.count(2 * size) and not step.params
    return f"; {step.token} on line {step.line} " + (f"halved the {noun}" if halved else f"set the {noun} to {size}")


def _sizing_step(flow: Flow, axis: int) -> Step | None:
    size = flow.shape[axis]
    for _ in range(_LOOK_BACK):
        step = flow.step
        if step is None or flow.previous is None or not isinstance(size, int):
            break
        if step.shape.sizes.count(size) > step.input.sizes.count(size):
            return step
        flow = flow.previous
    return None


def _other_axes_note(x: Shape, size: int) -> tuple[str, ...]:
    fixed = [axis for axis in range(4) if isinstance(x[axis], int) and x[axis] != 1]
    if size in x.sizes and size > 1:
        return (f"axis {x.sizes.index(size)} has {size} entries",)
    if len(fixed) == 2 and x.count(fixed) == size:
        return (f"axes {fixed[0]} and {fixed[1]} hold {size} between them; merge them into one first",)
    return ()


def _permutation(x: Shape, layout: str, features: int | None) -> tuple[int, ...] | None:
    """The permutation that puts features, time and batch where `layout` has them."""
    known = {role: axis for role, axis in (("F", features), ("T", x.time), ("B", x.batch)) if axis is not None}
    spare = [axis for axis in range(4) if axis not in known.values()]
    if "F" not in known or len(spare) + len(known) != 4 or not x.known:
        return None
    order = tuple(known[role] if role in known else spare.pop(0) for role in layout)
    return None if order == (0, 1, 2, 3) else order
