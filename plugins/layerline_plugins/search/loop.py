"""The loop over tokens."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Protocol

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

    `observed` has what was observed at the step that gave each of those.
    """

    tokens: Sequence[int] = ()
    total: float = 0
    has_ended: bool = False
    observed: Sequence[Array] = ()

    @property
    def mean_score(self) -> float:
        return self.total / max(1, len(self.tokens) + self.has_ended)


def best_sentence(
    steps: Steps,
    outputs: Outputs,
    *,
    ends: Collection[int],
    most_tokens: int,
    width: int = 1,
    filters: Sequence[Filter] = (),
    observe: Callable[[Outputs], Array] | None = None,
) -> Sentence:
    """Go on from the `outputs` for a prompt, greedily or with a beam of some `width`.

    Once `width` sentences have ended, the best mean score wins. `observe` gives something to keep for each row.
    """
    growing, ended = [Sentence()], list[Sentence]()
    for step in range(most_tokens):
        if step:
            outputs = steps.push([sentence.tokens[-1:] for sentence in growing])
        scores, observed = outputs[""][:, -1], observe(outputs) if observe else None
        for rule in filters:
            rule(scores, [sentence.tokens for sentence in growing])
        kept: list[tuple[int, Sentence]] = []
        for total, row, token in _candidates(log_softmax(scores), growing, 1 if width == 1 else 2 * width):
            tokens, seen = growing[row].tokens, () if observed is None else (*growing[row].observed, observed[row])
            if token in ends:
                ended.append(Sentence(tokens, total, True, seen))
            else:
                kept.append((row, Sentence((*tokens, token), total, False, seen)))
            if len(kept) == width:
                break
        if len(ended) >= width or not kept:
            break
        if width > 1:
            steps.select([row for row, _ in kept])
        growing = [sentence for _, sentence in kept]
    return max(ended or growing[:1], key=lambda sentence: sentence.mean_score)


def _candidates(scores: Array, growing: Sequence[Sentence], count: int) -> list[tuple[float, int, int]]:
    """The total score, the row and the next token of the best continuations, with the best first."""
    candidates = [
        (sentence.total + score, row, token)
        for row, (sentence, values, tokens) in enumerate(zip(growing, *largest(scores, count), strict=True))
        for score, token in zip(values, tokens, strict=True)
        if score != -math.inf
    ]
    return sorted(candidates, key=lambda candidate: -candidate[0])[:count]
