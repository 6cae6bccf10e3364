"""Gives each item its height on the page, and each skip connection a lane."""

import bisect
import heapq

import attrs

from .items import Box, Group, Item, Junction

BOX_HEIGHT = 20
JOIN_HEIGHT = 16
GAP = 10
_FRAME_MARGIN = 6
_LINK_OFFSET = 4


@attrs.frozen
class Placed:
    """`y` is the middle. `depth` counts the branches that the item is in."""

    item: Box | Junction
    y: int
    depth: int


@attrs.frozen
class Stem:
    """The vertical line through a side branch, from `top` to `bottom`."""

    top: int
    bottom: int
    depth: int


@attrs.frozen
class Skip:
    """Leaves the path of `depth` at `top`. At `bottom` it reaches the join or, if it has one, its branch."""

    top: int
    bottom: int
    depth: int
    to_branch: bool


@attrs.frozen
class Link:
    """Leads from the box at the height `source` to each of the boxes that read it."""

    source: int
    targets: tuple[int, ...]

    @property
    def top(self) -> int:
        return min(self.source, *self.targets)

    @property
    def bottom(self) -> int:
        return max(self.source, *self.targets)


@attrs.frozen
class Frame:
    """Surrounds a repeated group, which holds frames nested `level` deep."""

    top: int
    bottom: int
    times: int
    level: int


class Layout:
    def __init__(self, items: tuple[Item, ...], top: int, anchors: dict[str, int]) -> None:
        """`anchors` has the height of each one that lies above the items."""
        self.placed: list[Placed] = []
        self.stems: list[Stem] = []
        self.skips: list[Skip] = []
        self.frames: list[Frame] = []
        self.bottom = top
        self._place(items, 0)
        self.links = self._links(anchors)
        self.lanes = _lanes([*self.skips, *self.links])

    def _links(self, above: dict[str, int]) -> list[Link]:
        boxes = [(placed.item, placed.y) for placed in self.placed if isinstance(placed.item, Box)]
        heights, targets = {anchor: [y] for anchor, y in above.items()}, dict[int, list[int]]()
        for box, y in boxes:
            if box.anchor:
                heights.setdefault(box.anchor, []).append(y)
        for box, y in boxes:
            for own in filter(None, map(heights.get, box.reads)):
                # The nearest above or, for a line of the round before, the first below.
                source = own[max(0, bisect.bisect_left(own, y) - 1)]
                targets.setdefault(source + _LINK_OFFSET, []).append(y - _LINK_OFFSET)
        return [Link(source, tuple(own)) for source, own in targets.items()]

    def _place(self, items: tuple[Item, ...], depth: int) -> None:
        forks = {
            index - item.skipped for index, item in enumerate(items) if isinstance(item, Junction) and item.has_skip
        }
        tops = []
        for index, item in enumerate(items):
            tops.append(self.bottom)
            if index in forks:
                self.bottom += GAP
            if isinstance(item, Group):
                self._group(item, depth)
            elif isinstance(item, Junction):
                self._join(item, tops[index - item.skipped], depth)
            else:
                self.bottom += 2 * GAP if item.remark == "heading" else 0
                self._row(item, GAP if item.remark == "loop" else BOX_HEIGHT, depth)

    def _row(self, item: Box | Junction, height: int, depth: int) -> int:
        self.placed.append(Placed(item, self.bottom + height // 2, depth))
        self.bottom += height + GAP
        return self.placed[-1].y

    def _join(self, join: Junction, fork: int, depth: int) -> None:
        entry = self.bottom
        if join.branch:
            self.bottom += GAP
            self._place(join.branch, depth + 1)
        y = self._row(join, JOIN_HEIGHT, depth)
        if join.branch:
            self.stems.append(Stem(entry, y, depth + 1))
        if join.has_skip:
            self.skips.append(Skip(fork, entry if join.branch else y, depth, bool(join.branch)))

    def _group(self, group: Group, depth: int) -> None:
        if group.times == 1 and not (isinstance(first := group.items[0], Box) and first.remark == "loop"):
            self._place(group.items, depth)
            return
        top, before = self.bottom, len(self.frames)
        self.bottom += _FRAME_MARGIN
        self._place(group.items, depth)
        self.bottom += _FRAME_MARGIN
        level = max((frame.level + 1 for frame in self.frames[before:]), default=0)
        self.frames.append(Frame(top, self.bottom - GAP, group.times, level))


def _lanes(skips: list[Skip | Link]) -> dict[Skip | Link, int]:
    """Skips that overlap get different lanes. Lane 0 is nearest to the boxes, and goes to inner skips first."""
    lanes: dict[Skip | Link, int] = {}
    busy: list[tuple[int, int]] = []
    free: list[int] = []
    for skip in sorted(skips, key=lambda skip: (skip.top, -skip.bottom)):
        while busy and busy[0][0] < skip.top:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lanes[skip] = heapq.heappop(free) if free else len(busy)
        heapq.heappush(busy, (skip.bottom, lanes[skip]))
    outermost = max(lanes.values(), default=0)
    return {skip: outermost - lane for skip, lane in lanes.items()}
