"""The steps of a report as one main path with skip connections."""

from collections.abc import Mapping

import attrs

from ..analysis.report import Report, stated_walk
from ..analysis.steps import Step
from ..contract.layer import origin_of
from ..contract.wiring import Node, Part, Scale, Sum, Wiring
from .folding import folded
from .items import Box, Group, Item, Join


def outline(report: Report) -> tuple[Item, ...]:
    walk = stated_walk(report)
    return _items(walk.wiring, walk.steps) or ()


def _item(step: Step) -> Item:
    """A block is opened if it holds lines of the file. The parts that a block makes for itself stay inside its box."""
    if step.wiring and _holds_lines(step) and (items := _items(step.wiring, step.children)):
        return items[0] if len(items) == 1 else Group(items)
    text = step.place.rewritten(step.place.word)
    return Box(text, str(step.shape), step.params, step.shape.sizes != step.input.sizes, step.line)


def _holds_lines(step: Step) -> bool:
    return any(
        (origin_of(child.layer) and child.line != step.line) or _holds_lines(child) for child in step.children.values()
    )


def _items(wiring: Wiring, steps: Mapping[str, Step]) -> tuple[Item, ...] | None:
    """None where the branches cross in a way that one path cannot show."""
    nodes = wiring.nodes
    path, point = [], wiring.output
    while point:
        path.append(point)
        point = _inputs(nodes, point)[0]
    on_path = {0, *path}
    branches = {end: _branch(nodes, end, on_path) for end in path if isinstance(nodes[end - 1], Sum)}
    starts = {start for start, _ in branches.values()}

    items: list[Item] = []
    items_before = {0: 0}
    for point in reversed(path):
        node = nodes[point - 1]
        if isinstance(node, Sum):
            start, branch = branches[point]
            if any(isinstance(own, Sum) for own in branch):
                return None
            items.append(Join(len(items) - items_before[start], folded([_plain(own, steps) for own in branch])))
        elif isinstance(node, Scale) and node.source in branches and node.source not in starts:
            assert isinstance(items[-1], Join)
            items[-1] = attrs.evolve(items[-1], scale=node.factor)
        else:
            items.append(_plain(node, steps))
        items_before[point] = len(items)
    return folded(items)


def _plain(node: Node, steps: Mapping[str, Step]) -> Item:
    return _item(steps[node.name]) if isinstance(node, Part) else Join(0, (), getattr(node, "factor", 1))


def _inputs(nodes: list[Node], point: int) -> tuple[int, int]:
    """The point before this one on the main path, and the end of the branch that joins here."""
    node = nodes[point - 1]
    if not isinstance(node, Sum):
        return node.source, node.source
    earlier = node.other
    while earlier > node.source:
        earlier = nodes[earlier - 1].source
    # In `x + f(x)` the main path is the second term.
    return (node.other, node.source) if earlier == node.source else (node.source, node.other)


def _branch(nodes: list[Node], end: int, on_path: set[int]) -> tuple[int, list[Node]]:
    """The point at which the branch into `end` left the main path, and its nodes."""
    point, branch = _inputs(nodes, end)[1], []
    while point not in on_path:
        branch.append(nodes[point - 1])
        point = branch[-1].source
    return point, branch[::-1]
