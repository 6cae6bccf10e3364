"""Puts the steps of an alignment together."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Sequence

import attrs
import numpy as np

from layerline import Error
from layerline.text import counted, listed, shortened

from ..audio.recordings import Recording
from ..audio.sound import Sound
from ..emissions.emitting import Timeline, checked_finite
from ..pipeline import Pipeline
from ..transcript import Transcript, Word, text_of
from .anchors import parts
from .frames import FrameScores, Indices
from .matching import Match, Matcher
from .placing import Span, placed
from .spelling import Unit, words_and_units

# So many tokens in a row rarely agree by chance: those of an alphabet, and those of a larger set.
_ANCHOR_LETTERS, _ANCHOR_PIECES, _LARGEST_ALPHABET = 12, 4, 100


def check_aligns(pipeline: Pipeline) -> None:
    targets, setup = pipeline.targets, pipeline.setup
    if not (setup.info.loss.spells and targets.merges_repeats) or (
        targets.tokens.blank is None and setup.transitions is None
    ):
        raise Error(f"aligning takes a model that was trained with ctc or asg, not {pipeline.settings.criterion.name}")


def aligned(pipeline: Pipeline, recording: Recording, text: str) -> Transcript:
    """The words of the text as they are written, each with its time or else marked as not said."""
    targets, sound = pipeline.targets, pipeline.emitter.sound_of(recording)
    words, units = words_and_units(targets, text)
    _check_spellings(units, sound)
    silences = list(
        dict.fromkeys(n for n in (targets.tokens.blank, targets.separator, targets.surround) if n is not None)
    )
    classes = np.unique([*silences, *(index for unit in units for index in unit.classes)])
    with FrameScores(classes, next(iter(silences), None)) as frames:
        for block in pipeline.emitter.blocks(sound):
            checked_finite(recording.place, block.emissions)
            frames.add(block)
        best = frames.best_classes()
        matches = _matches(pipeline, units, frames, best, silences)
    spans = _spans(units, matches, frames.timeline, np.flatnonzero(~np.isin(best, silences)))
    if not spans:
        raise Error("none of the text is said in the recording", place=recording.place, help=_advice(pipeline))
    timed = _timed_words(words, units, matches, spans)
    _warn_of_unsaid(timed, sound, _advice(pipeline))
    return Transcript(recording.id, tuple(timed), warnings=tuple(sound.warnings))


def _check_spellings(units: Sequence[Unit], sound: Sound) -> None:
    if not any(unit.classes for unit in units):
        raise Error("the text has no word that the model's tokens can spell", place=sound.recording.place)
    if lacking := [unit.text for unit in units if not unit.classes]:
        examples = listed(repr(shortened(text)) for text in list(dict.fromkeys(lacking))[:3])
        message = f"the tokens cannot spell {counted(len(lacking), 'word')}, such as {examples}"
        sound.warn(f"{message}; each gets the time of the speech beside its neighbours", help="write numbers out")


def _matches(
    pipeline: Pipeline, units: Sequence[Unit], frames: FrameScores, best: Indices, silences: Sequence[int]
) -> dict[int, Match]:
    tokens = pipeline.targets.tokens
    separator = None if pipeline.targets.settings.word_pieces else pipeline.targets.separator
    letters = statistics.mean(len(unit.text) / len(unit.classes) for unit in units if unit.classes)
    matcher = Matcher(frames, tokens.blank, silences, pipeline.setup.transitions, math.sqrt(max(1, letters)), separator)
    heard_at = np.flatnonzero((np.diff(best, prepend=-1) != 0) & ~np.isin(best, silences))
    length = _ANCHOR_LETTERS if len(tokens) <= _LARGEST_ALPHABET else _ANCHOR_PIECES
    return {
        indices[index]: match
        for span, indices in parts(
            [unit.classes for unit in units], best[heard_at].tolist(), heard_at, frames.count, length
        )
        for index, match in matcher.matches(span, [units[index] for index in indices]).items()
    }


def _spans(units: Sequence[Unit], matches: dict[int, Match], timeline: Timeline, speech: Indices) -> dict[int, Span]:
    """The seconds of each unit that is said. `speech` has the frames in which the model heard something."""
    spans = {index: timeline.span(match.first, match.end) for index, match in matches.items()}
    for is_found, group in itertools.groupby(range(len(units)), matches.__contains__):
        if is_found:
            continue
        run = list(group)
        previous, following = run[0] - 1, run[-1] + 1
        first = matches[previous].end if previous in matches else 0
        end = matches[following].first if following in matches else math.inf
        between = speech[slice(*np.searchsorted(speech, [first, end]))].tolist()
        times = np.array([timeline.span(frame, frame + 1) for frame in between]).reshape(-1, 2)
        before, after = spans.get(previous, (0, None))[1], spans.get(following, (None, 0))[0]
        found = placed([units[index] for index in run], before, after, times)
        spans |= {
            index: (max(0, start), min(stop, timeline.end)) for index, (start, stop) in zip(run, found, strict=False)
        }
    return spans


def _timed_words(
    words: list[Word], units: Sequence[Unit], matches: dict[int, Match], spans: dict[int, Span]
) -> list[Word]:
    """A word that has no span gets no length, and lies where the word before it ends."""
    indices_of = defaultdict[int, list[int]](list)
    for index, unit in enumerate(units):
        indices_of[unit.word].append(index)
    timed, time, is_said = [], min(spans.values())[0], 0 in spans
    for number, word in enumerate(words):
        said = [index for index in indices_of[number] if index in spans]
        # Punctuation goes with the word before it.
        is_said = bool(said) if indices_of[number] else is_said
        start, time = (spans[said[0]][0], spans[said[-1]][1]) if said else (time, time)
        chances = [chance for index in said for chance in (matches[index].chances if index in matches else [0])]
        confidence = round(statistics.fmean(chances or [0]), 3)
        start, end = round(float(start), 3), round(float(time), 3)
        timed.append(attrs.evolve(word, start=start, end=end, confidence=confidence, said=is_said))
    return timed


def _warn_of_unsaid(words: Sequence[Word], sound: Sound, advice: str | None) -> None:
    passages = [list(group) for said, group in itertools.groupby(words, lambda word: word.said) if not said]
    if passages:
        longest = max(passages, key=len)
        where = f"{shortened(text_of(longest[:20]).strip())!r} at {longest[0].start:.2f} s"
        which = f"in {len(passages):,} passages, of which the longest is {where}" if passages[1:] else f"namely {where}"
        sound.warn(f"the recording lacks {counted(sum(map(len, passages)), 'word')} of the text, {which}", help=advice)


def _advice(pipeline: Pipeline) -> str | None:
    is_gated = pipeline.emitter.segmenter.finds_speech
    return "for words that are sung, add --segmenter pauses" if is_gated else None
