"""Word and token error rates."""

from collections.abc import Sequence

import attrs
from rapidfuzz.distance import Levenshtein

from ..transcript import Transcript
from .targets import TURKISH_LETTERS, SpellingError, Targets
from .tokens import composed
from .typed_text import plain_words, with_plain_apostrophes
from .words import PathReader, Segment, letters_of_class, separator_name


def words_of(transcript: Transcript) -> list[str]:
    """What lies between spaces. A word of phones has spaces of its own."""
    words: list[str] = []
    for word in transcript.words:
        words.append(words.pop() + word.text if word.attached and words else word.text)
    return words


@attrs.define
class ErrorRates:
    """Edit distances summed over utterances. `wer` and `ter` are in percent of the references' length."""

    targets: Targets = attrs.field(repr=False)
    utterances: int = 0
    word_errors: int = 0
    words: int = 0
    token_errors: int = 0
    tokens: int = 0

    def add_path(self, reference: str, path: Sequence[int]) -> None:
        """Count one utterance from its best path, a class for each frame."""
        reader = PathReader(self.targets)
        letters = reader.letters(path)
        self.add(reference, [word.text for word in reader.joined(letters)], [letter.text for letter in letters])

    def add(
        self, reference: str, words: Sequence[str], letters: Sequence[str] | None = None, language: str | None = None
    ) -> None:
        """Count one utterance from its words. Their `letters` are by default those that spell them."""
        expected = composed(reference).split()
        if self.targets.settings.punctuates:
            texts = reference, " ".join(words)
            is_turkish = language in ("tr", "az") if language else not TURKISH_LETTERS.isdisjoint("".join(texts))
            (expected, words), letters = (plain_words(text, is_turkish=is_turkish) for text in texts), None
        expected_letters = self._without_outer_separators(self._letters(expected))
        found_letters = self._without_outer_separators(self._letters(words) if letters is None else letters)
        if self.targets.are_phones and letters is not None:
            expected = self._as_phones(expected)
        self.utterances += 1
        self.word_errors += _distance(expected, words)
        self.words += len(expected)
        self.token_errors += _distance(expected_letters, found_letters)
        self.tokens += len(expected_letters)

    @property
    def wer(self) -> float:
        return 100 * self.word_errors / max(1, self.words)

    @property
    def ter(self) -> float:
        return 100 * self.token_errors / max(1, self.tokens)

    def _as_phones(self, words: Sequence[str]) -> list[str]:
        """The words as greedy decoding would give them, which knows no lexicon."""
        letters = [Segment(letter, 0, 0) for letter in self._letters(words)]
        return [word.text for word in PathReader(self.targets).joined(letters)]

    def _letters(self, words: Sequence[str]) -> list[str]:
        letters: list[str] = []
        separator = (
            [separator_name(self.targets)]
            if self.targets.separator is not None or (self.targets.settings.separator and not self.targets.are_phones)
            else []
        )
        for word in words:
            try:
                letters += [
                    piece for index in self.targets.spell(word) for piece in letters_of_class(self.targets, index)
                ]
            except SpellingError:
                own = self.targets.letters(word)
                letters += separator + own if self.targets.settings.word_pieces else own + separator
        return letters

    def _without_outer_separators(self, letters: Sequence[str]) -> list[str]:
        separator = [separator_name(self.targets)]
        inner = list(letters[list(letters[:1]) == separator :])
        return inner[:-1] if inner[-1:] == separator else inner


def _distance(expected: Sequence[str], found: Sequence[str]) -> int:
    """A model whose tokens have both kinds of apostrophe may write either."""
    return Levenshtein.distance(*([*map(with_plain_apostrophes, side)] for side in (expected, found)))
