"""The steps of a report as one main path with skip connections."""

from collections.abc import Mapping

import attrs

from ..analysis.report import Report
from ..analysis.steps import Step
from ..contract.join import Join
from ..contract.layer import source_of
from ..contract.wiring import Part, Wiring
from .folding import folded
from .items import Box, Group, Item, Junction


def outline(report: Report) -> tuple[Item, ...]:
    walk = report.walk
    return _items(walk.wiring, walk.steps) or ()


def _item(step: Step) -> Item:
    """The item for one step. A block is drawn opened if it holds lines of the file, and otherwise as one box."""
    reshapes = step.shape.sizes != step.input.sizes
    if isinstance(step.layer, Join) and not source_of(step.layer):
        return Junction(step.layer.symbol, step.layer.caption, str(step.shape) if reshapes else "", step.params)
    if step.wiring and _holds_lines(step) and (items := _items(step.wiring, step.children)):
        return items[0] if len(items) == 1 else Group(items)
    text = step.place.rewritten(step.place.word)
    return Box(text, str(step.shape), step.params, reshapes, step.line)


def _holds_lines(step: Step) -> bool:
    return any(
        (source_of(child.layer) and child.line != step.line) or _holds_lines(child) for child in step.children.values()
    )


def _items(wiring: Wiring, steps: Mapping[str, Step]) -> tuple[Item, ...] | None:
    """The items of a block, or None if its branches cross in a way that one path cannot show."""
    parts = wiring.parts
    path, point = [], wiring.output
    while point:
        path.append(point)
        point = _main_source_first(parts, point)[0]
    on_path = {0, *path}
    branches = {end: [_branch(parts, own, on_path) for own in _main_source_first(parts, end)[1:]] for end in path}
    forks = {start for own in branches.values() for start, _ in own}

    items: list[Item] = []
    items_before = {0: 0}
    for point in reversed(path):
        part = parts[point - 1]
        item, source = _item(steps[part.name]), part.sources[0]
        if branches[point] and isinstance(item, Junction):
            for number, (start, branch) in enumerate(branches[point], 1):
                if any(len(own.sources) > 1 for own in branch):
                    return None
                circle = item if number == len(branches[point]) else Junction(item.symbol, "", "", 0)
                side = folded([_item(steps[own.name]) for own in branch])
                items.append(attrs.evolve(circle, skipped=len(items) - items_before[start], branch=side))
        elif branches.get(source) and source not in forks and (merged := _as_caption(item, items[-1])):
            items[-1] = merged
        else:
            items.append(item)
        items_before[point] = len(items)
    return folded(items)


def _as_caption(item: Item, before: Item) -> Junction | None:
    """The circle `before` with the caption of `item`, if that is all there is to show of it, as with a scale."""
    if not (isinstance(item, Junction) and isinstance(before, Junction)) or before.caption or item.shape or item.params:
        return None
    return attrs.evolve(before, caption=item.caption) if item.caption else None


def _main_source_first(parts: list[Part], point: int) -> list[int]:
    """The sources of the part that gives `point`. The first is on the main path, and the others end branches."""
    main, *others = parts[point - 1].sources
    for index, other in enumerate(others):
        earlier = other
        while earlier > main:
            earlier = parts[earlier - 1].sources[0]
        # In `x + f(x)` the main path is the second term.
        if earlier == main:
            main, others[index] = other, main
    return [main, *others]


def _branch(parts: list[Part], end: int, on_path: set[int]) -> tuple[int, list[Part]]:
    """The point at which the branch that gives `end` left the main path, and its parts."""
    point, branch = end, []
    while point not in on_path:
        branch.append(parts[point - 1])
        point = branch[-1].sources[0]
    return point, branch[::-1]
