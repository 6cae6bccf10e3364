"""Rules that change the scores of the next token."""

import math
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from .arrays import Array

Filter = Callable[[Array, Sequence[Sequence[int]]], None]
"""Changes the scores `(rows, classes)` in place. It also gets each row's tokens so far, without the prompt."""


class Suppressed:
    """Rules out some tokens: always or, with `only_first`, as the first of a sentence."""

    def __init__(self, tokens: Sequence[int], *, only_first: bool = False) -> None:
        self._tokens, self._only_first = np.array(tokens, np.int64), only_first

    def __call__(self, scores: Array, sentences: Sequence[Sequence[int]]) -> None:
        if not (self._only_first and sentences[0]):
            scores[:, self._tokens] = -math.inf


@attrs.frozen
class BadWords:
    """Rules out each token that would complete one of the `words`, which may begin in the `prompt`."""

    words: Sequence[Sequence[int]]
    prompt: Sequence[int] = ()

    def __call__(self, scores: Array, sentences: Sequence[Sequence[int]]) -> None:
        for row, sentence in enumerate(sentences if self.words else ()):
            tokens = [*self.prompt, *sentence]
            endings = [last for *start, last in self.words if tokens[len(tokens) - len(start) :] == start]
            scores[row, endings] = -math.inf
