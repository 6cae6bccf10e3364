"""Rules that change the scores of the next token."""

import math
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from .arrays import Array, largest_arrays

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


@attrs.frozen
class RepetitionPenalty:
    """Lowers the score of each token that the `prompt` or the sentence has: a positive one is divided by `factor`."""

    factor: float
    prompt: Sequence[int] = ()

    def __call__(self, scores: Array, sentences: Sequence[Sequence[int]]) -> None:
        for row, sentence in enumerate(sentences if self.factor != 1 else ()):
            seen = list({*self.prompt, *sentence})
            before = scores[row, seen]
            scores[row, seen] = before.clip(max=0) * self.factor + before.clip(min=0) / self.factor


@attrs.frozen
class NoRepeatedRun:
    """Rules out each token that would complete a run of `size` tokens which the `prompt` or the sentence has."""

    size: int
    prompt: Sequence[int] = ()

    def __call__(self, scores: Array, sentences: Sequence[Sequence[int]]) -> None:
        for row, sentence in enumerate(sentences if self.size else ()):
            tokens = [*self.prompt, *sentence]
            runs = [tokens[start : start + self.size] for start in range(len(tokens) - self.size + 1)]
            BadWords(runs, self.prompt)(scores[row : row + 1], [sentence])


@attrs.frozen
class Sampling:
    """Draws each row's token, and rules out all others. It must be the last filter.

    The draw is among the `top_k` likeliest tokens, or all for 0. Of those it takes the fewest whose chances add up to
    `top_p`, and then those with at least `min_p` times the best one's chance.
    """

    generator: np.random.Generator
    temperature: float
    top_k: int = 0
    top_p: float = 1
    min_p: float = 0

    def __call__(self, scores: Array, sentences: Sequence[Sequence[int]]) -> None:
        for row, (values, tokens) in enumerate(
            zip(*largest_arrays(scores, self.top_k or scores.shape[1]), strict=True)
        ):
            if self.top_p < 1 or self.top_k:
                # The order must not depend on the backend, so that a seed gives the same draws on each.
                order = np.lexsort((tokens, -values))
                values, tokens = values[order], tokens[order]
            if not np.isfinite(values.max()):
                continue
            chances = np.exp((values.astype(np.float64) - values.max()) / self.temperature)
            is_kept = (chances >= self.min_p) & (chances.cumsum() - chances <= self.top_p * chances.sum())
            totals = (chances * is_kept).cumsum()
            token = int(tokens[totals.searchsorted(self.generator.random() * totals[-1], side="right")])
            scores[row] = -math.inf
            scores[row, token] = 0
