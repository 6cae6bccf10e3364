"""Finds the units of a text among a run of frames, past speech that the text lacks and text that is not said."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from ..arrays import Emissions
from ..decoding.forced_path import ForcedPath, Scores, States
from .frames import FrameScores, Indices
from .spelling import Unit

# These are natural logarithms, relative to each frame's best class. The most that a frame of the wrong letter costs,
# so that one confident mistake of the model does not outweigh a word; and a frame of speech that the text lacks.
_WRONG_FRAME, _OTHER_SPEECH_FRAME = 8.0, 3.0
# A frame of speech that lies in a word's blank costs little more than that, so that a misheard word keeps its place.
_MISHEARD_FRAME = 4.0
# Leaving the text costs much, so that its words stay together and do not each seek their best match far apart.
_LEAVING, _SKIPPING, _AT_SENTENCE = 30.0, 10.0, 3.0
# Speech before or after the text costs less than that.
_BEYOND_TEXT = 10.0
# For the same reason, these cost a little more for each frame: other speech amid the text, and a blank within a word.
_AMID_TEXT, _WITHIN_WORD = 0.05, 0.05

# The kinds of state. Each but TOKEN has a column of scores after those of the classes.
_TOKEN, _BLANK, _GAP, _EDGE, _OTHER, _OUTSIDE = range(-1, 5)


class _State(NamedTuple):
    """`unit` is an index, and the fields after it are costs."""

    kind: int
    token: int
    unit: int = -1
    entering: float = 0
    jump_from: float = np.inf
    jump_to: float = np.inf


@attrs.frozen
class Match:
    """The frames from `first` up to `end` that a unit took, and the highest chance that each of its tokens had."""

    first: int
    end: int
    chances: Sequence[float]


@attrs.frozen
class Matcher:
    """`silences` are the classes that lie between words. `scale` is above 1 where a token has several letters."""

    frames: FrameScores
    blank: int | None
    silences: Sequence[int]
    transitions: Emissions | None
    scale: float
    separator: int | None
    """The class with which the model ends each word, if it has one."""

    def matches(self, span: range, units: Sequence[Unit]) -> dict[int, Match]:
        """The units that are said in these frames, by their index."""
        if not (span and any(unit.classes for unit in units)):
            return {}
        table = np.array(self._states(units)).T
        kinds, classes, owners = table[:3].astype(np.intp)
        moves, jumps = self._moves(kinds, classes), -table[4:].astype(np.float32)
        moves[1:] -= table[3]
        moves[[1, 2], [1, 2]] -= _BEYOND_TEXT  # These two leave the first state.
        used = np.unique(np.r_[classes[kinds == _TOKEN], np.array(self.silences, np.intp)])
        columns = np.where(kinds == _TOKEN, np.searchsorted(used, classes), len(used) + kinds)
        search = ForcedPath(States(columns, moves, 2, len(kinds) - 3, jumps))
        path = [state for rows in self._rows(span, used) for state, _ in search.push(rows)]
        path += [state for state, _ in search.finish() or ()]

        chances, spans = np.zeros(len(kinds)), dict[int, tuple[int, int]]()
        rows = (row for scores, best in self.frames.scores(span, used) for row in scores + best[:, None])
        for frame, state, row in zip(span, path, rows, strict=False):
            if kinds[state] == _TOKEN and owners[state] >= 0:
                spans[owners[state]] = spans.get(owners[state], (frame,))[0], frame + 1
                chances[state] = max(chances[state], np.exp(row[columns[state]]))
        return {
            int(unit): Match(*ends, chances[(owners == unit) & (kinds == _TOKEN)].tolist())
            for unit, ends in spans.items()
        }

    def _rows(self, span: range, used: Indices) -> Iterator[Scores]:
        """The frames' scores for each class in `used`, and then for each other kind of state."""
        wrong, other, first = -_WRONG_FRAME * self.scale, -_OTHER_SPEECH_FRAME * self.scale, span.start
        for scores, _ in self.frames.scores(span, used):
            silence = scores[:, np.isin(used, self.silences)].max(axis=1, initial=-np.inf)
            blank = silence if self.blank is None else scores[:, np.searchsorted(used, self.blank)]
            blanks = np.c_[blank - _WITHIN_WORD, silence if self.separator is None else blank, silence]
            rows = np.c_[scores.clip(wrong), blanks.clip(-_MISHEARD_FRAME * self.scale)]
            rows = np.c_[rows, silence.clip(other - _AMID_TEXT), silence.clip(other)]
            # A word rarely spans two utterances, which may be far apart.
            ends = np.isin(np.arange(first, first := first + len(rows)), self.frames.utterance_ends)
            rows[ends, : len(used) + _GAP] = 2 * wrong
            yield rows.astype(np.float32)

    def _states(self, units: Sequence[Unit]) -> list[_State]:
        """Between two words lie the separator, a gap and other speech. A path may pass by all but the separator."""
        silence = self.silences[-1] if self.silences else -1
        edge, follows_number = _State(_EDGE, silence, jump_from=_LEAVING), False
        states = [edge._replace(kind=_OUTSIDE), edge]
        for index, unit in enumerate(units):
            bonus = _AT_SENTENCE * unit.starts_sentence
            if unit.classes and len(states) > 2:
                between = [_State(_GAP, silence)]
                if self.separator is not None and not unit.is_attached:
                    between += [_State(_TOKEN, self.separator), _State(_GAP, silence)]
                states += [state._replace(jump_from=_LEAVING - bonus) for state in [states.pop(), *between]]
                # Where the text has a number, other speech is what to expect.
                entering = 0 if follows_number else _LEAVING
                states.append(_State(_OTHER, silence, entering=entering, jump_from=_LEAVING - entering - bonus))
            for place, token in enumerate(unit.classes):
                if place and self.blank is not None:
                    states.append(_State(_BLANK, self.blank, index))
                states.append(_State(_TOKEN, token, index, jump_to=np.inf if place else _SKIPPING - bonus))
            follows_number = not unit.classes
        return [*states, edge, _State(_OUTSIDE, silence, entering=_BEYOND_TEXT, jump_to=_SKIPPING)]

    def _moves(self, kinds: Indices, classes: Indices) -> Scores:
        """The score of arriving in each state from itself, and from one, two and three states before."""
        moves = np.zeros((4, len(kinds)), np.float32)
        if (table := self.transitions) is not None:
            moves[:] = [table[classes, np.roll(classes, step)] for step in range(4)]
            # Other speech is of no one class, and so stays as the usual class does.
            moves[0, kinds >= _OTHER] = np.minimum(moves[0, kinds >= _OTHER], table.diagonal().mean())
        before = np.roll(kinds, 1)
        over_blank = (before == _BLANK) & (classes != np.roll(classes, 2))
        moves[2, ~(over_blank | np.isin(before, [_GAP, _EDGE, _OTHER]))] = -np.inf
        moves[3, before != _OTHER] = -np.inf
        return moves
