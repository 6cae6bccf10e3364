"""Splits a long alignment into short ones, at places where greedy decoding agrees with the text letter for letter."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from .frames import Indices

# A part is searched exactly if its text has no more tokens than the first, or its frames times tokens than the second.
_MOST_TOKENS, _MOST_CELLS = 1000, 2**23
# A sequence that the text has more often than this says nothing of the place.
_MOST_OCCURRENCES = 32
_FULL_STRENGTH = 30
# A long unsaid passage is not searched, but for so many tokens at either end.
_EDGE_TOKENS = 400


def parts(
    spellings: Sequence[Sequence[int]], heard: Sequence[int], heard_at: Indices, frames: int, length: int
) -> Iterator[tuple[range, list[int]]]:
    """Runs of frames, each with the indices of the spellings that may be said in it.

    `heard` has the tokens of greedy decoding, and `heard_at` their frames. An anchor is `length` tokens that agree.
    """
    offsets = [0, *itertools.accumulate(map(len, spellings))]
    starting_at = {offset: index for index, offset in enumerate(offsets)}
    chain = _longest_chain(heard, [token for spelling in spellings for token in spelling], length)
    anchors = []
    for _, group in itertools.groupby(enumerate(chain), lambda item: (item[1][0] - item[0], item[1][1] - item[0])):
        run = [pair for _, pair in group]
        for number, (said, written) in enumerate(run[1:], 1):
            if written in starting_at:
                strength = min(number, len(run) + length - number, _FULL_STRENGTH)
                anchors.append((int(heard_at[said - 1] + 1 + heard_at[said]) // 2, starting_at[written], strength))

    def split(first: int, end: int, span: range, units: range) -> Iterator[tuple[range, list[int]]]:
        low, high = offsets[units.start], offsets[units.stop]
        if first < end and (high - low > _MOST_TOKENS or (high - low) * len(span) > _MOST_CELLS):
            quarter = (end - first) // 4
            best = max(range(first + quarter, end - quarter), key=lambda index: anchors[index][2])
            frame, unit, _ = anchors[best]
            yield from split(first, best, range(span.start, frame), range(units.start, unit))
            yield from split(best + 1, end, range(frame, span.stop), range(unit, units.stop))
            return
        said = int(np.diff(np.searchsorted(heard_at, [span.start, span.stop]))[0])
        edge = max(_EDGE_TOKENS, said) if high - low > 2 * (said + _EDGE_TOKENS) else high - low
        yield span, [unit for unit in units if offsets[unit] - low <= edge or high - offsets[unit] <= edge]

    return split(0, len(anchors), range(frames), range(len(spellings)))


def _longest_chain(heard: Sequence[int], text: Sequence[int], length: int) -> list[tuple[int, int]]:
    """The most pairs of places, rising in both, at which `length` tokens agree: Hunt and Szymanski's algorithm."""
    sequences = list(zip(*(heard[shift:] for shift in range(length)), strict=False))
    wanted, places = set(sequences), defaultdict[tuple[int, ...], list[int]](list)
    for place, sequence in enumerate(zip(*(text[shift:] for shift in range(length)), strict=False)):
        if sequence in wanted:
            places[sequence].append(place)
    # For each length of chain, its earliest end in the text, and that chain as nested pairs.
    ends, chains = list[int](), list[tuple[int, int, object]]()
    for said, sequence in enumerate(sequences):
        for place in reversed(places[sequence]) if len(places[sequence]) <= _MOST_OCCURRENCES else ():
            count = bisect.bisect_left(ends, place)
            if ends[count : count + 1] != [place]:
                ends[count : count + 1] = [place]
                chains[count : count + 1] = [(said, place, chains[count - 1] if count else None)]
    pairs, link = [], chains[-1] if chains else None
    while link:
        pairs.append(link[:2])
        link = link[2]  # type: ignore[assignment]
    return pairs[::-1]
