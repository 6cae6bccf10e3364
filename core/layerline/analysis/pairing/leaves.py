"""The layers of a network in the order in which they run, each with the lines that lead to it."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from itertools import takewhile

import attrs

from ...contract.layer import source_of
from ...language.expansion.definitions import Use
from ..steps import Step


@attrs.frozen(eq=False)
class Leaf:
    """A layer, and how to find it again.

    `trail` leads to it from the top through the uses of blocks, and each stage of it is a line's number and the rounds
    that it is in. The last `depth` stages come after the named line at `path`. `part` tells the layers of a line apart.
    """

    step: Step
    trail: tuple[tuple[int, Hashable], ...]
    part: str
    path: str | None
    depth: int

    @property
    def site(self) -> Hashable:
        """What this layer has in common with its like in the other rounds of a loop."""
        return self.part, *(line for line, _ in self.trail)

    @property
    def is_in_loop(self) -> bool:
        return bool(self.step.context and any(not context.block for context in self.step.context.outwards()))

    @property
    def comment(self) -> str:
        return self.step.place.text.partition("#")[2].strip()


def leaves_of(steps: Iterable[Step], outer: Leaf | None = None, seen: Counter[object] | None = None) -> Iterator[Leaf]:
    seen = Counter() if seen is None else seen
    for step in steps:
        trail, part, path, depth = (outer.trail, outer.part, outer.path, outer.depth) if outer else ((), "", None, 0)
        if source := source_of(step.layer):
            # A line is the same one whichever block of lines holds it, so only the uses of blocks lead to it.
            if outer and part != "use":
                trail, path, depth = trail[:-1], *((path, depth - 1) if depth else (None, 0))
            contexts = takewhile(lambda own: not own.block, source.context.outwards() if source.context else ())
            stage = step.line, (source.definition and source.definition.line, *(own.values[0][1] for own in contexts))
            seen[trail, stage] += 1
            trail = *trail, (stage[0], (stage[1], seen[trail, stage]))
            path, depth = (step.path, 0) if step.path else (path, depth + 1)
        part = "use" if isinstance(step.layer, Use) else "" if source else f"{part}.{step.name}"
        leaf = Leaf(step, trail, part, path, depth)
        yield from leaves_of(step.children.values(), leaf, seen) if step.wiring else [leaf]


def may_be_same(old: Leaf, new: Leaf) -> bool:
    is_renamed = old.path and new.path and old.path != new.path and old.depth == new.depth
    return type(old.step.layer) is type(new.step.layer) and not is_renamed
