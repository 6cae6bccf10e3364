"""Gathers the steps of a block into the loops and rounds that they were expanded from."""

from collections.abc import Iterable, Sequence
from itertools import groupby

import attrs

from ...contract.layer import Context
from ...diagnostics import Place
from ..steps import Step


@attrs.frozen
class Round:
    index: int
    entries: "tuple[Step | Loop, ...]"


@attrs.frozen
class Loop:
    place: Place
    variable: str
    rounds: tuple[Round, ...]


def with_loops(steps: Iterable[Step], outer: Context | None = None) -> tuple[Step | Loop, ...]:
    """The steps, with those of each loop gathered. `outer` is the context of the block that they are in."""
    return _gathered([(_rounds_of(step, outer), step) for step in steps], 0)


def steps_in(entries: Iterable[Step | Loop]) -> list[Step]:
    nested = [[own] if isinstance(own, Step) else steps_in(e for r in own.rounds for e in r.entries) for own in entries]
    return [step for steps in nested for step in steps]


def _rounds_of(step: Step, outer: Context | None) -> list[Context]:
    """The rounds that the step is in, outermost first, up to its block."""
    rounds = []
    for context in step.context.outwards() if step.context else ():
        if context.block or context is outer:
            break
        rounds.append(context)
    return rounds[::-1]


def _gathered(steps: Sequence[tuple[list[Context], Step]], depth: int) -> tuple[Step | Loop, ...]:
    entries: list[Step | Loop] = []
    for place, group in groupby(steps, lambda pair: pair[0][depth].place if pair[0][depth:] else None):
        members = list(group)
        if place is None:
            entries += [step for _, step in members]
            continue
        by_index = groupby(members, lambda pair: int(pair[0][depth].values[0][1]))
        rounds = tuple(Round(index, _gathered(list(own), depth + 1)) for index, own in by_index)
        entries.append(Loop(place, members[0][0][depth].values[0][0], rounds))
    return tuple(entries)
