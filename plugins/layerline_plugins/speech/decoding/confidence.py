"""How sure a model is of a word: the chance of its least certain token."""

from array import array
from collections import deque
from collections.abc import Iterable

import attrs
import numpy as np

from ...search import joined, log_softmax, on_host
from ...search.arrays import largest_arrays
from ..arrays import Emissions
from ..spelling.targets import SpellingError, Targets
from ..spelling.words import Segment

_MOST_HELD_FRAMES = 30_000


class BestChances:
    """The chance of each frame's best class, for the letters of a greedy path. A letter has the highest of its own."""

    def __init__(self) -> None:
        self._first, self._chances = 0, array("f")

    def add(self, emissions: Emissions) -> None:
        if len(emissions):
            self._chances.extend(np.exp(largest_arrays(log_softmax(emissions), 1)[0][:, 0]).tolist())

    def rated(self, letters: Iterable[Segment]) -> list[Segment]:
        """The letters, which come in order, with their confidence."""
        chances, first = self._chances, self._first
        rated = [
            Segment(x.text, x.start, x.end, confidence=max(chances[x.start - first : x.end - first])) for x in letters
        ]
        if rated:
            del chances[: rated[-1].start - first]
            self._first = rated[-1].start
        return rated


class SpelledChances:
    """Rates the words of any search over frames: each token of a spelling has its highest chance within the word."""

    def __init__(self, targets: Targets) -> None:
        self._targets, self._end = targets, 0
        self._blocks = deque[tuple[int, Emissions]]()

    def add(self, emissions: Emissions) -> None:
        self._forget_before(self._end - _MOST_HELD_FRAMES)
        self._blocks.append((self._end, emissions))
        self._end += len(emissions)

    def rated(self, word: Segment) -> Segment:
        """The word, which follows all earlier ones, with its confidence unless it cannot be spelled."""
        self._forget_before(word.start)
        parts = [
            frames[max(0, word.start - first) : word.end - first] for first, frames in self._blocks if first < word.end
        ]
        try:
            spellings = self._targets.lexicon.get(word.text) or [tuple(self._targets.spell(word.text))]
        except SpellingError:
            return word
        if not any(map(len, parts)):
            return word
        highest = np.exp(on_host(log_softmax(joined(parts))).max(axis=0))
        unheard = {self._targets.separator, *self._targets.tokens.repeats}
        rated = (min((highest[n] for n in spelling if n not in unheard), default=0) for spelling in spellings)
        confidence = float(max(rated))
        parts = [attrs.evolve(part, confidence=confidence) for part in word.parts]
        return attrs.evolve(word, parts=tuple(parts), confidence=confidence)

    def _forget_before(self, frame: int) -> None:
        while self._blocks and self._blocks[0][0] + len(self._blocks[0][1]) <= frame:
            self._blocks.popleft()
