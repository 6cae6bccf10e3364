"""The loop over tokens."""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Protocol, Required, TypedDict, Unpack

import attrs

from .arrays import Array, largest, log_softmax
from .filters import Filter

Outputs = Mapping[str, Array]


class Steps(Protocol):
    """What a search runs, such as `layerline.Hypotheses`."""

    def push(self, ids: Sequence[Sequence[int]], /) -> Outputs:
        """Each row's next tokens to the scores `(rows, tokens, classes)` under "", and to whatever else is tapped."""
        ...

    def select(self, rows: Sequence[int], /) -> None: ...


@attrs.frozen
class Sentence:
    """`total` is the log-probability of the tokens and, if the sentence `has_ended`, of its end.

    `observed` has what was observed at the step that gave each of those, and `scores` each token's log-probability.
    """

    tokens: Sequence[int] = ()
    total: float = 0
    has_ended: bool = False
    observed: Sequence[Array] = ()
    scores: Sequence[float] = ()

    @property
    def mean_score(self) -> float:
        return self.total / max(1, len(self.tokens) + self.has_ended)


class SearchOptions(TypedDict, total=False):
    """Once `width` sentences have ended, the best mean score wins. `observe` gives something to keep for each row."""

    ends: Required[Collection[int]]
    most_tokens: Required[int]
    width: int
    filters: Sequence[Filter]
    observe: Callable[[Outputs], Array] | None


def best_sentence(steps: Steps, outputs: Outputs, **options: Unpack[SearchOptions]) -> Sentence:
    """Go on from the `outputs` for a prompt: greedily, with a beam, or by the draws of a filter."""
    return deque(leading_sentences(steps, outputs, **options), maxlen=1)[0]


def leading_sentences(steps: Steps, outputs: Outputs, **options: Unpack[SearchOptions]) -> Iterator[Sentence]:
    """The sentence that leads after each step, and at last the best one."""
    ends, most_tokens, width = options["ends"], options["most_tokens"], options.get("width", 1)
    filters, observe = options.get("filters", ()), options.get("observe")
    growing, ended = [Sentence()], list[Sentence]()
    for step in range(most_tokens):
        if step:
            outputs = steps.push([sentence.tokens[-1:] for sentence in growing])
        scores, observed = outputs[""][:, -1], observe(outputs) if observe else None
        for rule in filters:
            rule(scores, [sentence.tokens for sentence in growing])
        kept: list[tuple[int, Sentence]] = []
        for total, row, token in _candidates(log_softmax(scores), growing, 1 if width == 1 else 2 * width):
            before = growing[row]
            seen = () if observed is None else (*before.observed, observed[row])
            if token in ends:
                ended.append(Sentence(before.tokens, total, True, seen, before.scores))
            else:
                each = (*before.scores, total - before.total)
                kept.append((row, Sentence((*before.tokens, token), total, False, seen, each)))
            if len(kept) == width:
                break
        if len(ended) >= width or not kept:
            break
        if width > 1:
            steps.select([row for row, _ in kept])
        growing = [sentence for _, sentence in kept]
        yield growing[0]
    yield max(ended or growing[:1], key=lambda sentence: sentence.mean_score)


def _candidates(scores: Array, growing: Sequence[Sentence], count: int) -> list[tuple[float, int, int]]:
    """The total score, the row and the next token of the best continuations, with the best first."""
    candidates = [
        (sentence.total + score, row, token)
        for row, (sentence, values, tokens) in enumerate(zip(growing, *largest(scores, count), strict=True))
        for score, token in zip(values, tokens, strict=True)
        if score != -math.inf
    ]
    return sorted(candidates, key=lambda candidate: -candidate[0])[:count]
