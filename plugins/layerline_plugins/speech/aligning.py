"""The time of each word of a known text in a recording."""

import itertools
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

import layerline
from layerline import Error, Place
from layerline.text import counted, listed, shortened

from .arrays import Emissions
from .emitting import Timeline, checked_finite
from .forced_path import ForcedPath, Scores, States
from .pipeline import Pipeline
from .recordings import Recording
from .targets import SpellingError, Targets
from .tokens import composed
from .transcript import Word

Indices = NDArray[np.intp]

_BETWEEN_WORDS = -1
# Speech that the text lacks costs at most this for each frame between two words, so that it drags no word to it.
_LEAST_BETWEEN_WORDS = -5.0
_LEAST_SCORE = -1e4
_TYPED = str.maketrans("\u2018\u2019\u02bc", "'''")


def check_aligns(pipeline: Pipeline) -> None:
    targets, setup = pipeline.targets, pipeline.setup
    if not (setup.facts.loss.spells and targets.merges_repeats) or (
        targets.tokens.blank is None and setup.transitions is None
    ):
        raise Error(f"aligning takes a model that was trained with ctc or asg, not {pipeline.settings.criterion.name}")


def aligned(pipeline: Pipeline, recording: Recording, text: str) -> tuple[Word, ...]:
    """The words of the text as they are written. One that cannot be spelled lies between its neighbours."""
    check_aligns(pipeline)
    words, place = text.split(), recording.place
    spellings = _spellings(pipeline.targets, words, place)
    if not any(spellings):
        raise Error("the text has no word that the model's tokens can spell", place=place)
    classes, owners = _with_optional_states(pipeline.targets, *_tokens(pipeline.targets, spellings))
    used, columns = np.unique(classes, return_inverse=True)
    blank = pipeline.targets.tokens.blank
    is_gap = (classes == blank) & (owners == _BETWEEN_WORDS)
    spoken = np.flatnonzero(owners != _BETWEEN_WORDS)
    search = ForcedPath(States(np.where(is_gap, len(used), columns), _moves(pipeline, classes), spoken[0], spoken[-1]))
    timeline, spans, chances = Timeline(), dict[int, tuple[int, int]](), np.zeros(len(classes))
    frames = itertools.count()

    def record(path: Iterable[tuple[int, Scores]]) -> None:
        for (state, row), frame in zip(path, frames, strict=False):
            if (word := owners[state]) != _BETWEEN_WORDS and classes[state] != blank:
                spans[word] = spans.get(word, (frame,))[0], frame + 1
                chances[state] = max(chances[state], np.exp(row[columns[state]]))

    for block in pipeline.emitter.blocks(recording):
        timeline.add(block)
        scores = _log_probabilities(checked_finite(place, block.emissions))
        record(search.push(np.c_[scores[:, used], np.maximum(scores[:, blank or 0], _LEAST_BETWEEN_WORDS)]))
    if (path := search.finish()) is None:
        reached = max(0, owners[: search.best_state + 1].max())
        where = f"word {reached + 1:,} of {len(words):,}, {shortened(words[reached])!r}"
        raise Error(f"the text is longer than the recording can hold, which ends at {where}", place=place)
    record(path)
    is_token = (owners != _BETWEEN_WORDS) & (classes != blank)
    totals, counts = (np.bincount(owners[is_token], own, len(words)) for own in (chances[is_token], None))
    times = {word: timeline.span(*span) for word, span in spans.items()}
    return _words(words, times, (totals / np.maximum(1, counts)).tolist())


def _log_probabilities(emissions: Emissions) -> Scores:
    shifted = emissions - emissions.max(axis=1, keepdims=True)
    return np.asarray((shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))).clip(_LEAST_SCORE), np.float32)


def _spellings(targets: Targets, words: Sequence[str], place: Place) -> list[Sequence[int]]:
    """Each word's classes, without the characters that the tokens lack. A hyphen parts words."""

    @cache
    def spelled(word: str) -> Sequence[int]:
        for form in dict.fromkeys([word, word.translate(_TYPED), word.strip(_marks_in(word))]):
            try:
                return targets.spell(targets.in_own_case(form)) if any(map(str.isalnum, form)) else ()
            except SpellingError:
                continue
        kept = "".join(own for c in word.translate(_TYPED) for own in spellable(c))
        parts = [part for part in kept.split() if any(map(str.isalnum, part))]
        return [index for part in parts for index in _or_nothing(targets, part)]

    def spellable(character: str) -> str:
        forms = (character, character.lower(), character.upper(), *_without_accent(character))
        return next((form for form in forms if targets.tokens.index(form) is not None), " ")

    spellings = [spelled(composed(word)) for word in words]
    if lacking := [word for word, own in zip(words, spellings, strict=True) if not own and any(map(str.isalnum, word))]:
        examples = listed(repr(shortened(word)) for word in list(dict.fromkeys(lacking))[:3])
        message = f"the tokens cannot spell {counted(len(lacking), 'word')}, such as {examples}"
        layerline.warn(f"{message}; each gets the time between its neighbours", place=place, help="write numbers out")
    return spellings


def _marks_in(word: str) -> str:
    return "".join(c for c in word if unicodedata.category(c)[0] in "PS")


def _without_accent(character: str) -> tuple[str, str]:
    base = unicodedata.normalize("NFD", character)[0]
    return base.lower(), base.upper()


def _or_nothing(targets: Targets, word: str) -> Sequence[int]:
    try:
        return targets.spell(word)
    except SpellingError:
        return ()


def _tokens(targets: Targets, spellings: Sequence[Sequence[int]]) -> tuple[list[int], list[int]]:
    """The classes of the text, and the number of the word that each belongs to."""
    classes, owners = list[int](), list[int]()
    for word, spelling in enumerate(spellings):
        for index in targets.tokens.packed(spelling):
            classes.append(index)
            owners.append(_BETWEEN_WORDS if index in (targets.separator, targets.surround) else word)
    if (opening := targets.separator if targets.surround is None else targets.surround) is not None:
        classes, owners = [opening, *classes], [_BETWEEN_WORDS, *owners]
    return classes, owners


def _with_optional_states(targets: Targets, classes: list[int], owners: list[int]) -> tuple[Indices, Indices]:
    """The states of a path: for CTC, a blank before, between and after the tokens."""
    if targets.tokens.blank is None:
        return np.array(classes), np.array(owners)
    states, words = np.full(2 * len(classes) + 1, targets.tokens.blank), np.full(2 * len(classes) + 1, _BETWEEN_WORDS)
    states[1::2], words[1::2] = classes, owners
    words[2:-1:2] = np.where(words[1:-2:2] == words[3::2], words[3::2], _BETWEEN_WORDS)
    return states, words


def _moves(pipeline: Pipeline, classes: Indices) -> Scores:
    """The score of arriving in each state from itself, from the one before, and over a blank."""
    moves = np.zeros((3, len(classes)), np.float32)
    if (table := pipeline.setup.transitions) is not None:
        moves[:] = [table[classes, np.roll(classes, step)] for step in range(3)]
    may_skip = (np.roll(classes, 1) == pipeline.targets.tokens.blank) & (classes != np.roll(classes, 2))
    moves[2, ~may_skip] = -np.inf
    return moves


def _words(words: Sequence[str], times: dict[int, tuple[float, float]], confidences: list[float]) -> tuple[Word, ...]:
    found: list[Word] = []
    for is_timed, run in itertools.groupby(range(len(words)), times.__contains__):
        indices = list(run)
        if is_timed:
            found += [Word(words[i], *times[i], round(confidences[i], 3)) for i in indices]
            continue
        start = found[-1].end if found else times[indices[-1] + 1][0]
        gap = times.get(indices[-1] + 1, (start,))[0] - start
        shares = np.cumsum([0, *(any(map(str.isalnum, words[i])) for i in indices)])
        edges = (start + gap * shares / max(1, shares[-1])).round(3).tolist()
        found += [Word(words[i], *span, 0.0) for i, span in zip(indices, itertools.pairwise(edges), strict=True)]
    return tuple(found)
