"""Whether two networks compute the same, however their lines are named, ordered and grouped into blocks."""

from collections.abc import Callable, Hashable, Mapping

from ...contract.names import Kept
from ...contract.wiring import Part, Wiring
from ..steps import Step
from ..walk import Walk

Describe = Callable[[Step], Hashable | None]
"""Gives what a layer computes from its inputs, or None if it passes the first of them on."""


def first_difference(edited: Walk, other: Walk, describe: Describe) -> Step | None:
    """The first layer on the way to the main output of `edited` that `other` lacks, or None if the outputs agree."""
    numbers: dict[Hashable, int] = {}
    theirs, _ = _numbered(other, describe, numbers)
    known = len(numbers)
    ours, steps = _numbered(edited, describe, numbers)
    if ours == theirs:
        return None
    needed = {id(step) for step in edited.needed}
    return next((step for number, step in steps if number > known and id(step) in needed), edited.leaves[-1])


def _numbered(walk: Walk, describe: Describe, numbers: dict[Hashable, int]) -> tuple[int, list[tuple[int, Step]]]:
    """Number each tensor so that equal ones share a number. Gives that of the output, and of each layer's result."""
    kept, results = Kept[int](), list[tuple[int, Step]]()

    def number_of(value: Hashable) -> int:
        return numbers.setdefault(value, len(numbers) + 1)

    def through(wiring: Wiring, steps: Mapping[str, Step], x: int) -> int:
        def apply(part: Part, sources: list[int]) -> int:
            step = steps[part.name]
            if step.wiring:
                return through(step.wiring, step.children, sources[0])
            if (described := describe(step)) is None:
                return sources[0]
            results.append((number_of((described, *sources)), step))
            return results[-1][0]

        return wiring.run(x, apply, kept)

    for name in walk.inputs:
        kept.put(name, number_of(name))
    return through(walk.wiring, walk.steps, number_of("")), results
