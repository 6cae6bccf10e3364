"""From Whisper's tokens to words, timed by its attention."""

import bisect
import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...speech import ForcedPath, Segment, States

_LONGEST_TOKEN_SECONDS = 0.7
# Tokens are written with a visible character for each byte. Those that have none follow U+00FF in their order.
# The library tokenizers cannot stand in here: it gives no bytes, and a letter may be spread over several tokens.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTES = {chr(byte): byte for byte in _VISIBLE} | {
    chr(0x100 + place): byte for place, byte in enumerate(sorted(set(range(256)) - set(_VISIBLE)))
}


def timed_words(
    tokens: Sequence[str], scores: Sequence[float], edges: Sequence[int], frames_per_second: float
) -> list[Segment]:
    """`scores` are log-probabilities. `edges` has the frame at which each token starts, and the end of the last."""
    pieces, longest = list(map(_bytes_of, tokens)), round(_LONGEST_TOKEN_SECONDS * frames_per_second)
    owners = [index for index, piece in enumerate(pieces) for _ in piece]
    words = []
    for match in re.finditer(rb"\S+", b"".join(pieces)):
        letters, place = list[Segment](), match.start()
        for letter in match[0].decode(errors="surrogateescape"):
            data = letter.encode(errors="surrogateescape")
            first, last = owners[place], owners[place + len(data) - 1]
            start = max(edges[first], edges[first + 1] - longest)
            end = min(edges[last + 1], max(start, edges[last]) + longest)
            if letters and unicodedata.category(letter)[0] == "P":
                # A full stop attends to the pause after its sentence, however long that is.
                start = end = letters[-1].end
            chance = math.exp(min(scores[first : last + 1]))
            letters.append(Segment(data.decode(errors="replace"), start, end, confidence=chance))
            place += len(data)
        words.append(Segment.of_letters(letters))
    return words


def token_edges(weights: NDArray[np.float32]) -> list[int]:
    """The best path through the attention `(edges, heads, frames)`, as the frame at which it reaches each edge."""
    count = len(weights)
    shares = weights / weights.sum(axis=2, keepdims=True).clip(min=np.finfo(np.float32).tiny)
    fit = ((shares - shares.mean(axis=0)) / (shares.std(axis=0, ddof=1) + 1e-9)).mean(axis=1).T
    moves = np.zeros((3, count), np.float32)
    moves[2] = -np.inf
    search = ForcedPath(States(np.arange(count), moves, 0, count - 1))
    states = [state for state, _ in [*search.push(fit), *(search.finish() or ())]]
    return [bisect.bisect_left(states, state) for state in range(count)]


def _bytes_of(token: str) -> bytes:
    """A token that was added in fine-tuning may be plain text, with its white space spelled out."""
    token = re.sub(r"<U\+([0-9A-F]{4})>", " ", token)
    return bytes(map(_BYTES.__getitem__, token)) if set(token) <= _BYTES.keys() else token.encode()
