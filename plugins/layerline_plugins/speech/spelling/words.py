"""From the class of each frame back to letters and words."""

from collections.abc import Iterable, Sequence

import attrs

from ..scripts import word_spans
from .targets import Targets
from .tokens import composed


@attrs.frozen
class Segment:
    """A letter or a word, and the output frames from `start` up to `end` that it took."""

    text: str
    start: int
    end: int
    parts: "tuple[Segment, ...]" = attrs.field(default=(), eq=False, repr=False)
    """The words in it, if it is several that no space parts."""
    confidence: float | None = attrs.field(default=None, eq=False, repr=False, kw_only=True)
    """The chance of its least certain token, from 0 to 1, if the decoder knows that."""

    @classmethod
    def of_letters(cls, letters: "Sequence[Segment]") -> "Segment":
        """What these letters spell, which lie between two spaces."""
        text = "".join(letter.text for letter in letters)
        spans = word_spans(text) if len(letters) > 1 and not (text.isascii() and text.isalnum()) else []
        owners = [letter for letter in letters for _ in letter.text] if len(spans) > 1 else []
        parts = tuple(cls._spelled(text[a:b], owners[a:b]) for a, b in spans if owners)
        return cls._spelled(text, letters, parts)

    @classmethod
    def _spelled(cls, text: str, letters: "Sequence[Segment]", parts: "tuple[Segment, ...]" = ()) -> "Segment":
        """Doubt about the punctuation is no doubt about the word."""
        rated = [letter for letter in letters if any(map(str.isalnum, letter.text))] or letters
        confidence = min((letter.confidence for letter in rated if letter.confidence is not None), default=None)
        return cls(composed(text), letters[0].start, letters[-1].end, parts, confidence=confidence)


class PathReader:
    """Reads a best path, whole or in pieces: merges repeats, drops blanks, expands replabels and splits words."""

    def __init__(self, targets: Targets) -> None:
        self._targets = targets
        self._frame = 0
        self._previous: int | None = None
        self._repeatable: int | None = None
        self._held: list[tuple[int, int, int]] = []
        self._started = False
        self._word: list[Segment] = []

    def letters(self, path: Iterable[int], *, last: bool = True) -> list[Segment]:
        """The letters, with separators, that are certain after these frames."""
        tokens, surround = self._targets.tokens, self._targets.surround
        held = self._held
        for frame, index in enumerate(path, self._frame):
            if index == self._previous and self._targets.merges_repeats:
                if held and held[-1][2] == frame:
                    held[-1] = (*held[-1][:2], frame + 1)
            elif index in tokens.repeats:
                if self._repeatable is not None:
                    held += [(self._repeatable, frame, frame + 1)] * tokens.repeats[index]
                self._repeatable = None
            elif index != tokens.blank and index not in tokens.ends:
                if self._started or index != surround:
                    held.append((index, frame, frame + 1))
                self._repeatable, self._started = index, True
            self._previous, self._frame = index, frame + 1
        # The last token may yet grow longer or prove to be the closing `surround`. Neither matters to a separator.
        kept = bool(held) and (held[-1][0] == surround if last else held[-1][0] != self._targets.separator)
        ready, self._held = held[: len(held) - kept], held[len(held) - kept :]
        return [
            Segment(text, start, end) for index, start, end in ready for text in letters_of_class(self._targets, index)
        ]

    def words(self, path: Iterable[int], *, last: bool = True) -> list[Segment]:
        """The words that these frames complete."""
        return self.joined(self.letters(path, last=last), last=last)

    def joined(self, letters: Iterable[Segment], *, last: bool = True) -> list[Segment]:
        """The words that these letters complete."""
        words = []
        separator = separator_name(self._targets)
        if self._targets.are_phones and self._targets.separator is None:
            return list(letters)
        for letter in [*letters, Segment(separator, 0, 0)] if last else letters:
            if letter.text != separator:
                self._word.append(letter)
            elif self._word:
                word = Segment.of_letters(self._word)
                if self._targets.are_phones:
                    word = attrs.evolve(word, text=composed(" ".join(phone.text for phone in self._word)), parts=())
                words.append(word)
                self._word = []
        return words


def letters_of_class(targets: Targets, index: int) -> list[str]:
    """What a class counts as in the token error rate: itself, or the characters of a word piece."""
    name = targets.tokens.names[index]
    return list(composed(name)) if targets.settings.word_pieces and index != targets.separator else [name]


def separator_name(targets: Targets) -> str:
    """The separator as `letters_of_class` gives it, which is the first token of its line."""
    return targets.settings.separator if targets.separator is None else targets.tokens.names[targets.separator]
