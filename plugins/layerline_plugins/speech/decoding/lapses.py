"""Notices that a decoder has lost track of the audio: it repeats itself, or it skips speech."""

import zlib
from collections.abc import Sequence
from itertools import pairwise

from ..transcript import Word

# The fastest speakers say about 25 letters a second.
_MOST_LETTERS_A_SECOND, _SLACK_LETTERS = 35, 25
# Ordinary text of an utterance's length shrinks by less than this when it is compressed.
_MOST_COMPRESSION = 2.4
# The pauses within a voice detector's piece are shorter than this.
_LONGEST_GAP_SECONDS = 1.2


def is_too_long(text: str, seconds: float) -> bool:
    """Whether nobody could say so much in this time."""
    return len(text) > _MOST_LETTERS_A_SECOND * seconds + _SLACK_LETTERS


def is_repetitive(text: str) -> bool:
    """Whether the text may be a loop. People repeat themselves too, so this only calls for a closer look."""
    data = text.encode(errors="replace")
    return len(data) > _MOST_COMPRESSION * len(zlib.compress(data))


def edge_of_skipped_speech(words: Sequence[Word], start: float, end: float) -> float | None:
    """Where the words border on the longest stretch that has none, if that is long, in speech from `start` to `end`."""
    gaps = list(zip([start, *(word.end for word in words)], [*(word.start for word in words), end], strict=True))
    stretches = [(last - first, first, last) for first, last in gaps]
    if max(stretches)[0] <= _LONGEST_GAP_SECONDS:
        # The word after skipped speech is often timed within it, and so parts the stretch in two.
        stretches = [(a[0] + b[0], a[1], b[2]) for a, b in pairwise(stretches)] or stretches
    seconds, first, last = max(stretches)
    if seconds <= _LONGEST_GAP_SECONDS:
        return None
    return (start + end) / 2 if not words else last if first == start else first
