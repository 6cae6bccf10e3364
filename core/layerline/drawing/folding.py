"""Runs of the same items become one group with a count."""

from collections.abc import Sequence

import attrs

from .items import Group, Item, Junction

_LONGEST_PERIOD = 48


def folded(items: Sequence[Item]) -> tuple[Item, ...]:
    kinds: dict[Item, int] = {}
    codes = [kinds.setdefault(item, len(kinds)) for item in items]
    starts = [index - item.skipped if isinstance(item, Junction) else index for index, item in enumerate(items)]
    last_end = {start: index for index, start in enumerate(starts)}

    def stands_alone(first: int, end: int) -> bool:
        return min(starts[first:end]) >= first and all(last_end.get(i, 0) < end for i in range(first + 1, end))

    def repeats(first: int, period: int) -> int:
        times, end = 1, first + period
        while (
            codes[end : end + period] == codes[first : first + period]
            and last_end.get(end, 0) < end + period
            and stands_alone(end, end + period)
        ):
            times, end = times + 1, end + period
        return times if times > 1 and stands_alone(first, first + period) else 1

    result: list[Item] = []
    position, index = {}, 0
    while index < len(items):
        position[index] = len(result)
        periods = range(1, min(_LONGEST_PERIOD, (len(items) - index) // 2) + 1)
        runs = [(period, repeats(index, period)) for period in periods if codes[index + period] == codes[index]]
        period, times = max(runs, key=lambda run: run[0] * (run[1] - 1), default=(1, 1))
        if times > 1:
            result.append(_repeated(folded(items[index : index + period]), times))
            index += period * times
            continue
        item = items[index]
        if isinstance(item, Junction):
            item = attrs.evolve(item, skipped=len(result) - position[starts[index]])
        result.append(item)
        index += 1
    return tuple(result)


def _repeated(items: tuple[Item, ...], times: int) -> Group:
    if len(items) == 1 and isinstance(items[0], Group):
        return Group(items[0].items, items[0].times * times)
    return Group(items, times)
