"""Timed words as SubRip or WebVTT subtitles."""

import html
import itertools
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence

from ..scripts import ends_sentence, is_abbreviation
from ..transcript import Word, text_of

_LINE_WIDTH = 42
_LONGEST_SECONDS = 7
_PAUSE_SECONDS = 1
_SHORTEST_SECONDS = 1
_LINGER_SECONDS = 0.3
_DASH_PAUSE_SECONDS = 0.5


def channel_label(channel: int) -> str:
    return f"channel {channel}"


def srt(words: Sequence[Word]) -> str:
    return "".join(
        f"{number}\n{_clock(start, ',')} --> {_clock(end, ',')}\n{_without_tags(text)}\n\n"
        for number, (start, end, text) in enumerate(_cues(words), 1)
    )


def _without_tags(text: str) -> str:
    # SubRip has no escapes, so an invisible word joiner keeps players from reading a tag.
    return re.sub("(?<=[<{])|(?<=--)(?=>)", "\u2060", text)


def vtt(words: Sequence[Word]) -> str:
    return "WEBVTT\n\n" + "".join(
        f"{_clock(start, '.')} --> {_clock(end, '.')}\n{html.escape(text, quote=False)}\n\n"
        for start, end, text in _cues(words)
    )


def _clock(seconds: float, point: str) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{milliseconds:03}"


def _cues(words: Sequence[Word]) -> list[tuple[float, float, str]]:
    """The start, end and text of each. Those of different channels may overlap, and are labelled."""
    cues: list[tuple[float, float, str]] = []
    for channel in dict.fromkeys(word.channel for word in words):
        label = "" if channel is None else f"[{channel_label(channel)}] "
        cues += _cues_of_voice([word for word in words if word.channel == channel], label)
    return sorted(cues, key=lambda cue: cue[0])


def _cues_of_voice(words: Sequence[Word], label: str) -> Iterator[tuple[float, float, str]]:
    """Each stays a little past its last word, and long enough to be read, unless the next is due."""
    fitting = [part for word in _with_punctuation(words) for part in _fitting(word)]
    groups = [group for phrase in _phrases(fitting) for group in _split(phrase, label)]
    for group, following in itertools.zip_longest(groups, groups[1:]):
        start, due = group[0].start, following[0].start if following else math.inf
        end = min(max(group[-1].end + _LINGER_SECONDS, start + _SHORTEST_SECONDS), due)
        yield start, max(end, start + 0.001), "\n".join(_lines(group, label) or [label + text_of(group)])


def _with_punctuation(words: Sequence[Word]) -> list[Word]:
    """The words, each with the marks that stand apart before or after it, such as a dialogue's dash or a guillemet."""
    joined, opening = list[Word](), list[Word]()
    for word, following in itertools.zip_longest(words, words[1:]):
        if not all(unicodedata.category(c)[0] == "P" for c in word.text):
            joined.append(_as_one(opening, word, []))
            opening = []
        elif not joined or opening or (following and _opens(word.text, joined[-1], following)):
            opening.append(word)
        else:
            joined[-1] = _as_one([], joined[-1], [word])
    if opening:
        last = joined.pop() if joined else opening.pop(0)
        joined.append(_as_one([], last, opening))
    return joined


def _as_one(before: list[Word], word: Word, after: list[Word]) -> Word:
    """A mark of an aligned text has no length, and its time says nothing."""
    parts = [*before, word, *after]
    timed = [part for part in parts if part is word or part.end > part.start]
    return Word(text_of(parts), timed[0].start, timed[-1].end, attached=parts[0].attached)


def _opens(mark: str, before: Word, following: Word) -> bool:
    if (category := unicodedata.category(mark[0])) == "Pd":
        return not before.text[-1].isalnum() or following.start - before.end >= _DASH_PAUSE_SECONDS
    return category in ("Ps", "Pi") or mark[0] in "\u00bf\u00a1"


def _fitting(word: Word) -> list[Word]:
    """The word or, if it is longer than a line, its parts."""
    if _width(word.text) <= _LINE_WIDTH:
        return [word]
    size, each = _LINE_WIDTH // 2, (word.end - word.start) / len(word.text)
    return [
        Word(word.text[a:b], word.start + a * each, word.start + b * each, attached=a > 0 or word.attached)
        for a, b in itertools.pairwise([*range(0, len(word.text), size), len(word.text)])
    ]


def _phrases(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """The runs of words between pauses and the ends of sentences."""
    first = 0
    for index, (word, following) in enumerate(itertools.zip_longest(words, words[1:]), 1):
        if (
            following is None
            or following.start - word.end >= _PAUSE_SECONDS * (1 + is_abbreviation(word.text))
            or (ends_sentence(word.text, following.text) and following.start - words[first].start >= _SHORTEST_SECONDS)
        ):
            yield words[first:index]
            first = index


def _split(words: Sequence[Word], label: str) -> Iterator[Sequence[Word]]:
    """Runs that each fit a cue. Each ends at the clearest break in its later part, and leaves no lone word."""
    first = 0
    while first < len(words):
        end = first + 1
        while (
            end < len(words)
            and words[end].end - words[first].start <= _LONGEST_SECONDS
            and _lines(words[first : end + 1], label)
        ):
            end += 1
        if end < len(words):
            choices = range(first + max(1, (end - first) // 3), end + 1)
            end = max(choices, key=lambda n: (len(words) - n > 1, round(_break_between(words[n - 1], words[n]), 1), n))
        yield words[first:end]
        first = end


def _break_between(word: Word, following: Word) -> float:
    """How well a cue would end here, in seconds of pause."""
    if is_abbreviation(word.text):
        return -1
    is_punctuated = unicodedata.category(word.text[-1])[0] == "P"
    return following.start - word.end + (0.3 if is_punctuated else -0.2 if following.attached else 0)


def _lines(words: Sequence[Word], label: str) -> list[str] | None:
    """One line, or two of like length, or None if the words need more."""
    if _width(whole := label + text_of(words)) <= _LINE_WIDTH:
        return [whole]
    ends = itertools.accumulate(len(word.text) + (n > 0 and not word.attached) for n, word in enumerate(words[:-1]))
    pairs = [[whole[: len(label) + end], whole[len(label) + end :].lstrip(" ")] for end in ends]
    fitting = (pair for pair in pairs if max(map(_width, pair)) <= _LINE_WIDTH)
    return min(fitting, key=lambda pair: (is_abbreviation(pair[0]), max(map(_width, pair))), default=None)


def _width(text: str) -> int:
    """A wide character counts twice, and a mark above or below a letter not at all."""
    if text.isascii():
        return len(text)
    return sum((unicodedata.category(c) != "Mn") + (unicodedata.east_asian_width(c) in "WF") for c in text)
