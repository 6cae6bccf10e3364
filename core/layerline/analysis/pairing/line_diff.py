"""Finds the lines of one text in another."""

from collections import Counter
from collections.abc import Container, Hashable, Sequence
from difflib import SequenceMatcher
from itertools import groupby, pairwise, takewhile

Keys = Sequence[Hashable]

_MOST_COMPARISONS = 4_000_000


def matching_lines(readings: Sequence[tuple[Keys, Keys]]) -> dict[int, int]:
    """For each new line that is an old one, the old one's index.

    Each reading has a key for every old line and every new one, and is less strict than the one before. Lines that
    stay in their order are found by a diff, and a line that has moved is found if no other could be it.
    """
    in_order: dict[int, int] = {}
    moved: dict[int, int] = {}
    for old, new in readings:
        taken = {*moved.values()}
        for (new_start, old_start), (new_end, old_end) in pairwise(
            [(-1, -1), *sorted(in_order.items()), (len(new), len(old))]
        ):
            olds = [index for index in range(old_start + 1, old_end) if index not in taken]
            news = [index for index in range(new_start + 1, new_end) if index not in moved]
            in_order |= {news[b]: olds[a] for a, b in _diff([old[i] for i in olds], [new[i] for i in news])}
        while found := _moves(old, new, in_order | moved):
            moved |= found
    return in_order | moved


def _diff(old: Keys, new: Keys) -> list[tuple[int, int]]:
    counts, start, end = Counter(old), 0, 0
    if is_large := sum(counts[key] for key in new) > _MOST_COMPARISONS:
        start = _equal_run(old, new)
        end = _equal_run(old[start:][::-1], new[start:][::-1])
    middle = SequenceMatcher(None, old[start : len(old) - end], new[start : len(new) - end], autojunk=is_large)
    blocks = [(start + a, start + b, size) for a, b, size in middle.get_matching_blocks()]
    blocks += [(0, 0, start), (len(old) - end, len(new) - end, end)]
    return [(a + offset, b + offset) for a, b, size in blocks for offset in range(size)]


def _equal_run(old: Keys, new: Keys) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))))


def _moves(old: Keys, new: Keys, matched: dict[int, int]) -> dict[int, int]:
    """The lines that are left over once on each side, and the equal lines next to them."""
    olds, news = set(range(len(old))) - set(matched.values()), set(range(len(new))) - matched.keys()
    old_counts, new_counts = Counter(old[index] for index in olds), Counter(new[index] for index in news)
    index_of = {old[index]: index for index in olds if old_counts[old[index]] == new_counts[old[index]] == 1}
    found = {index: index_of[new[index]] for index in sorted(news) if new[index] in index_of}
    olds, news = olds - set(found.values()), news - found.keys()
    for anchor, partner in list(found.items()):
        for step in (-1, 1):
            a, b = partner + step, anchor + step
            while a in olds and b in news and old[a] == new[b]:
                olds.remove(a)
                news.remove(b)
                found[b], a, b = a, a + step, b + step
    return found


def slide_gaps(partners: dict[int, int], keys: Keys, other_length: int, starts: Container[int]) -> dict[int, int]:
    """Settle each run of lines that only one text has, where equal lines around it let it stand in several places.

    `partners` has the other text's index for each matched line of this one, and is changed so that the run stands in
    the last place that begins at one of `starts`. The result is the part of it that could as well be otherwise.
    """
    unsure: dict[int, int] = {}
    runs = [list(run) for is_matched, run in groupby(range(len(keys)), partners.__contains__) if not is_matched]
    for start, end in ((run[0], run[-1] + 1) for run in runs):
        after, size = partners.get(end, other_length), end - start
        if partners.get(start - 1, -1) + 1 != after:
            continue
        first, last = start, end
        while partners.get(first - 1) == after - (start - first) - 1 and keys[first - 1] == keys[first - 1 + size]:
            first -= 1
        while partners.get(last) == after + last - end and keys[last] == keys[last - size]:
            last += 1
        chosen = next((index for index in range(last - size, first - 1, -1) if index in starts), last - size)
        others = [partners.pop(index) for index in (*range(first, start), *range(end, last))]
        settled = dict(zip((*range(first, chosen), *range(chosen + size, last)), others, strict=True))
        partners |= settled
        unsure |= settled
    return unsure
