"""A transducer's predictor and joiner, and greedy decoding that loops over labels."""

from collections.abc import Sequence
from typing import NamedTuple

import attrs

from layerline import Hypotheses

from .arrays import Array, joined, log_softmax

PREDICTED = "predicted"

_WIDEST_WINDOW = 32


class Label(NamedTuple):
    """A token, the frames from `start` up to `end` that it took, and its log-probability there."""

    token: int
    start: int
    end: int
    score: float


@attrs.frozen
class Transducer:
    """The joiner scores the classes and then, in a token-and-duration transducer, each of the `durations`.

    Without durations, a blank takes one frame and a token none. A frame has at most `most_symbols` tokens.
    """

    predictor: Hypotheses
    joiner: Hypotheses
    blank: int
    durations: Sequence[int]
    most_symbols: int

    def start(self, rows: int) -> tuple[Hypotheses, Array]:
        """So many empty texts, and what the predictor gives for each. The blank stands for the start."""
        predictor = self.predictor.restarted()
        return predictor, predictor.push([[self.blank]] * rows)[""][:, 0]

    def scores(self, frames: Array, predicted: Array) -> tuple[Array, Array]:
        """The scores of the classes and of the durations, for pairs of an encoder's frame and a predictor's."""
        scores = self.joiner.restarted().push(frames[None], {PREDICTED: predicted[None]})[""][0]
        classes = scores.shape[1] - len(self.durations)
        return scores[:, :classes], scores[:, classes:]


@attrs.define
class _Cursor:
    """A row's `frame`, and how many `symbols` that has given. The frames from `first` up to `end` are at hand."""

    frame: int = 0
    symbols: int = 0
    first: int = 0
    end: int = 0


class GreedyLabels:
    """Decodes utterances together. Each round finds the next label of every row, and then steps the predictor once.

    A row leaves when its frames run out, so only a search of one row can be given further frames.
    """

    def __init__(self, transducer: Transducer, rows: int = 1) -> None:
        self._transducer, self._cursors = transducer, [_Cursor() for _ in range(rows)]
        self._predictor, self._predicted = transducer.start(rows)

    def push(self, utterances: Sequence[Array]) -> list[list[Label]]:
        """Each row's next frames `(t, features)` to its next labels."""
        for cursor, frames in zip(self._cursors, utterances, strict=True):
            cursor.first, cursor.end = cursor.end, cursor.end + len(frames)
        labels, active = [list[Label]() for _ in utterances], list(range(len(utterances)))
        while found := self._next_labels([(self._cursors[row], utterances[row]) for row in active]):
            kept = sorted(found)
            if len(kept) < len(active):
                self._predictor.select(kept)
                active = [active[place] for place in kept]
            for row, place in zip(active, kept, strict=True):
                labels[row].append(found[place])
            self._predicted = self._predictor.push([[found[place].token] for place in kept])[""][:, 0]
        return labels

    def _next_labels(self, rows: Sequence[tuple[_Cursor, Array]]) -> dict[int, Label]:
        """The next label of each row that has one, by its place. A run of blanks is scored in ever wider windows."""
        found, width = dict[int, Label](), 1 if self._transducer.durations else 4
        while windows := {
            place: frames[cursor.frame - cursor.first :][:width]
            for place, (cursor, frames) in enumerate(rows)
            if place not in found and cursor.frame < cursor.end
        }:
            owners = [place for place, window in windows.items() for _ in range(len(window))]
            scores, duration_scores = self._transducer.scores(joined(list(windows.values())), self._predicted[owners])
            tokens = scores.argmax(1).tolist()
            durations, offset = self._best_durations(duration_scores), 0
            for place, window in windows.items():
                cursor, index, offset = rows[place][0], offset, offset + len(window)
                while index < offset and tokens[index] == self._transducer.blank:
                    step = max(1, durations[index])
                    cursor.frame, cursor.symbols, index = cursor.frame + step, 0, index + step
                if index < offset:
                    score = float(log_softmax(scores[index])[tokens[index]])
                    found[place] = self._emitted(cursor, tokens[index], durations[index], score)
            width = min(2 * width, _WIDEST_WINDOW)
        return found

    def _best_durations(self, scores: Array) -> list[int]:
        durations = self._transducer.durations
        return [durations[index] for index in scores.argmax(1).tolist()] if durations else [0] * len(scores)

    def _emitted(self, cursor: _Cursor, token: int, duration: int, score: float) -> Label:
        label = Label(token, cursor.frame, cursor.frame + max(1, duration), score)
        cursor.symbols += 1
        if duration or cursor.symbols >= self._transducer.most_symbols:
            cursor.frame, cursor.symbols = label.end, 0
        return label
