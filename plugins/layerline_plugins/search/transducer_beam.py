"""A beam search for transducers, in which a text's score is the sum over its alignments.

All hypotheses have equally many labels, so the predictor steps them together. Each keeps the chance of having reached
each frame with its text. The chance of a text's start bounds that of all longer texts, so the search ends once a
whole text beats every start.
"""

import math
from collections.abc import Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from .arrays import Array, joined, log_softmax, on_host
from .transducer import Label, Transducer

_WINDOW = 4
# Alignments and labels whose log-probability is this far below the best are left out.
_MARGIN = 12.0

Scores = NDArray[np.float64]


@attrs.define
class _Hypothesis:
    """`reached` has the log-probability of standing at a frame with these labels, for the frames yet to be scored.

    For each frame that was scored, `steps` has its number, the log-probability of standing there, and those of the
    classes and of the durations.
    """

    labels: tuple[Label, ...]
    reached: dict[int, float]
    steps: list[tuple[int, float, Scores, Scores]] = attrs.Factory(list)

    def reach(self, frame: int, score: float) -> None:
        self.reached[frame] = float(np.logaddexp(self.reached.get(frame, -math.inf), score))


def beam_labels(transducer: Transducer, frames: Array, width: int) -> list[Label]:
    """The labels of the likeliest text for one utterance `(T, features)`, among `width` hypotheses at a time."""
    (predictor, predicted), length = transducer.start(1), len(frames)
    growing, best, best_score = [_Hypothesis((), {0: 0.0})], tuple[Label, ...](), -math.inf
    for _ in range(transducer.most_symbols * length):
        _pass_blanks(transducer, frames, predicted, growing)
        for hypothesis in growing:
            if (score := hypothesis.reached.get(length, -math.inf)) > best_score:
                best, best_score = hypothesis.labels, score
        candidates = sorted(_candidates(transducer.blank, growing, width), reverse=True)[:width]
        candidates = [each for each in candidates if each[0] > max(best_score, candidates[0][0] - _MARGIN)]
        if not candidates:
            return list(best)
        growing = [_extended(transducer, growing[row], token, length) for _, row, token in candidates]
        predictor.select([row for _, row, _ in candidates])
        predicted = predictor.push([[token] for _, _, token in candidates])[""][:, 0]
    return list(best if best_score > -math.inf else growing[0].labels)


def _pass_blanks(transducer: Transducer, frames: Array, predicted: Array, growing: Sequence[_Hypothesis]) -> None:
    """Score each frame that a hypothesis may reach by blanks, until only the end is left in its `reached`."""
    length, floors = len(frames), [max(hypothesis.reached.values()) - _MARGIN for hypothesis in growing]

    def next_window(row: int) -> range:
        likely = [frame for frame, score in growing[row].reached.items() if frame < length and score > floors[row]]
        return range(min(likely), min(min(likely) + _WINDOW, length)) if likely else range(0)

    while windows := {row: window for row in range(len(growing)) if (window := next_window(row))}:
        pairs = [(row, frame) for row, window in windows.items() for frame in window]
        heard = joined([frames[window.start : window.stop] for window in windows.values()])
        scores = transducer.scores(heard, predicted[[row for row, _ in pairs]])
        classes = on_host(log_softmax(scores[0]))
        durations = on_host(log_softmax(scores[1])) if transducer.durations else np.zeros((len(pairs), 1))
        for (row, frame), of_classes, of_durations in zip(pairs, classes, durations, strict=True):
            if (standing := growing[row].reached.pop(frame, None)) is not None:
                growing[row].steps.append((frame, standing, of_classes, of_durations))
                for duration, score in zip(transducer.durations or [1], of_durations, strict=True):
                    later = min(frame + max(1, duration), length)
                    growing[row].reach(later, standing + float(of_classes[transducer.blank] + score))


def _candidates(blank: int, growing: Sequence[_Hypothesis], width: int) -> list[tuple[float, int, int]]:
    """The log-probability of a text's start, its row and its last token, for each row's best next tokens."""
    candidates = []
    for row, hypothesis in enumerate(growing):
        if hypothesis.steps:
            scores = np.stack([standing + classes for _, standing, classes, _ in hypothesis.steps])
            chances = np.exp(scores - (top := scores.max())).sum(axis=0)
            chances[blank] = 0
            tokens = np.argpartition(chances, -min(width, len(chances)))[-width:].tolist()
            candidates += [(float(top) + math.log(chances[token]), row, token) for token in tokens if chances[token]]
    return candidates


def _extended(transducer: Transducer, earlier: _Hypothesis, token: int, length: int) -> _Hypothesis:
    """The hypothesis with one more token, which is timed where it is likeliest."""
    durations = transducer.durations or [0]
    frame, _, classes, of_durations = max(earlier.steps, key=lambda step: step[1] + step[2][token])
    start = max([frame, *(label.start for label in earlier.labels[-1:])])
    label = Label(token, start, start + max(1, durations[int(of_durations.argmax())]), float(classes[token]))
    later = _Hypothesis((*earlier.labels, label), {})
    for frame, standing, classes, of_durations in earlier.steps:
        for duration, score in zip(durations, of_durations, strict=True):
            later.reach(min(frame + duration, length), standing + float(classes[token] + score))
    return later
