"""Notices that a decoder is repeating itself, and no longer follows the audio."""

import zlib

# The fastest speakers say about 25 letters a second.
_MOST_LETTERS_A_SECOND, _SLACK_LETTERS = 35, 25
# Ordinary text of an utterance's length shrinks by less than this when it is compressed.
_MOST_COMPRESSION = 2.4


def is_too_long(text: str, seconds: float) -> bool:
    """Whether nobody could say so much in this time."""
    return len(text) > _MOST_LETTERS_A_SECOND * seconds + _SLACK_LETTERS


def is_repetitive(text: str) -> bool:
    """Whether the text may be a loop. People repeat themselves too, so this only calls for a closer look."""
    data = text.encode(errors="replace")
    return len(data) > _MOST_COMPRESSION * len(zlib.compress(data))
