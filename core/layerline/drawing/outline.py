"""The steps of a block as one main path with skip connections."""

from collections.abc import Callable, Mapping

import attrs

from ..analysis.steps import Step
from ..contract.join import Join
from ..contract.layer import source_of
from ..contract.wiring import Part, Wiring
from ..language.expansion.definitions import Use
from .folding import folded
from .items import Box, Group, Item, Junction

BoxOf = Callable[[Step], Box]


def item_of(step: Step, box_of: BoxOf) -> Item:
    """The item for one step. A block is drawn opened if it holds lines of the file, and otherwise as one box."""
    reshapes = step.shape.sizes != step.input.sizes
    if isinstance(step.layer, Join) and not source_of(step.layer):
        return Junction(step.layer.symbol, step.layer.caption, str(step.shape) if reshapes else "", step.params)
    if step.wiring and not isinstance(step.layer, Use) and _holds_lines(step):
        items = _items(step.wiring, step.children, box_of)
        return box_of(step) if not items else items[0] if len(items) == 1 else Group(items)
    return box_of(step)


def _holds_lines(step: Step) -> bool:
    return any(
        (source_of(child.layer) and child.line != step.line) or _holds_lines(child) for child in step.children.values()
    )


def _items(wiring: Wiring, steps: Mapping[str, Step], box_of: BoxOf) -> tuple[Item, ...] | None:
    """The items of a block, or None if its branches cross in a way that one path cannot show."""
    if isinstance(wiring.output, str) or any(isinstance(part.sources[0], str) for part in wiring.parts):
        return None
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
        item, source = item_of(steps[part.name], box_of), _points(part)[0]
        if branches[point] and isinstance(item, Junction):
            for number, (start, branch) in enumerate(branches[point], 1):
                if any(len(_points(own)) > 1 for own in branch):
                    return None
                circle = item if number == len(branches[point]) else Junction(item.symbol, "", "", 0)
                side = folded([item_of(steps[own.name], box_of) for own in branch])
                items.append(attrs.evolve(circle, skipped=len(items) - items_before[start], branch=side))
        elif branches.get(source) and source not in forks and (merged := _as_caption(item, items[-1])):
            items[-1] = merged
        else:
            items.append(item)
        items_before[point] = len(items)
    return folded(items)


def _points(part: Part) -> list[int]:
    """The part's sources within its block. Those that are named lines are drawn as links."""
    return [point for point in part.sources if isinstance(point, int)]


def _as_caption(item: Item, before: Item) -> Junction | None:
    """The circle `before` with the caption of `item`, if that is all there is to show of it, as with a scale."""
    if not (isinstance(item, Junction) and isinstance(before, Junction)) or before.caption or item.shape or item.params:
        return None
    return attrs.evolve(before, caption=item.caption) if item.caption else None


def _main_source_first(parts: list[Part], point: int) -> list[int]:
    """The sources of the part that gives `point`. The first is on the main path, and the others end branches."""
    main, *others = _points(parts[point - 1])
    for index, other in enumerate(others):
        earlier = other
        while earlier > main:
            earlier = _points(parts[earlier - 1])[0]
        # In `x + f(x)` the main path is the second term.
        if earlier == main:
            main, others[index] = other, main
    return [main, *others]


def _branch(parts: list[Part], end: int, on_path: set[int]) -> tuple[int, list[Part]]:
    """The point at which the branch that gives `end` left the main path, and its parts."""
    point, branch = end, []
    while point not in on_path:
        branch.append(parts[point - 1])
        point = _points(branch[-1])[0]
    return point, branch[::-1]
