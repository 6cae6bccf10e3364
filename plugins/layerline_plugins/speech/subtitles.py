"""Timed words as SubRip or WebVTT subtitles."""

import html
import itertools
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence

from .transcript import Word

_LINE_WIDTH = 42
_LONGEST_SECONDS = 7
_PAUSE_SECONDS = 1
_SHORTEST_SECONDS = 1
_LINGER_SECONDS = 0.3
_SENTENCE_END = re.compile("[.!?\u2026\u3002\uff01\uff1f][\"')\u201d\u2019]*$")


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


def _cues(words: Sequence[Word]) -> Iterator[tuple[float, float, str]]:
    """Each stays a little past its last word, and long enough to be read, unless the next is due."""
    groups = [
        group for phrase in _phrases([part for word in words for part in _fitting(word)]) for group in _split(phrase)
    ]
    for group, following in itertools.zip_longest(groups, groups[1:]):
        start, due = group[0].start, following[0].start if following else math.inf
        end = min(max(group[-1].end + _LINGER_SECONDS, start + _SHORTEST_SECONDS), due)
        yield start, max(end, start + 0.001), "\n".join(_lines(group) or ())


def _fitting(word: Word) -> list[Word]:
    """The word or, if it is longer than a line, as in scripts without spaces, its parts."""
    if _width(word.text) <= _LINE_WIDTH:
        return [word]
    size, each = _LINE_WIDTH // 2, (word.end - word.start) / len(word.text)
    places = [*range(0, len(word.text), size), len(word.text)]
    return [Word(word.text[a:b], word.start + a * each, word.start + b * each) for a, b in itertools.pairwise(places)]


def _phrases(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """The runs of words between pauses and the ends of sentences."""
    first = 0
    for index, (word, following) in enumerate(itertools.zip_longest(words, words[1:]), 1):
        is_sentence = _SENTENCE_END.search(word.text) and word.end - words[first].start >= _SHORTEST_SECONDS
        if following is None or following.start - word.end >= _PAUSE_SECONDS or is_sentence:
            yield words[first:index]
            first = index


def _split(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """Runs that each fit a cue. Each ends at the clearest break in its later part, and leaves no lone word."""
    first = 0
    while first < len(words):
        end = first + 1
        while (
            end < len(words)
            and words[end].end - words[first].start <= _LONGEST_SECONDS
            and _lines(words[first : end + 1])
        ):
            end += 1
        if end < len(words):
            choices = range(first + max(1, (end - first) // 3), end + 1)
            end = max(choices, key=lambda n: (len(words) - n > 1, round(_break_between(words[n - 1], words[n]), 1), n))
        yield words[first:end]
        first = end


def _break_between(word: Word, following: Word) -> float:
    return following.start - word.end + (0.3 if word.text[-1] in ",;:\u3001\uff0c" else 0)


def _lines(words: Sequence[Word]) -> list[str] | None:
    """One line, or two of like length, or None if the words need more."""
    texts = [word.text for word in words]
    if _width(" ".join(texts)) <= _LINE_WIDTH:
        return [" ".join(texts)]
    pairs = ([" ".join(texts[:n]), " ".join(texts[n:])] for n in range(1, len(texts)))
    best = min(pairs, key=lambda pair: max(map(_width, pair)))
    return best if max(map(_width, best)) <= _LINE_WIDTH else None


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
