"""Word and token error rates."""

from collections.abc import Sequence

import attrs
from rapidfuzz.distance import Levenshtein

from .targets import SpellingError, Targets
from .tokens import composed
from .words import PathReader, letters_of_class, separator_name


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

    def add(self, reference: str, words: Sequence[str], letters: Sequence[str] | None = None) -> None:
        """Count one utterance from its words. Their `letters` are by default those that spell them."""
        expected = composed(reference).split()
        expected_letters = self._without_outer_separators(self._letters(expected))
        found_letters = self._without_outer_separators(self._letters(words) if letters is None else letters)
        self.utterances += 1
        self.word_errors += Levenshtein.distance(expected, list(words))
        self.words += len(expected)
        self.token_errors += Levenshtein.distance(expected_letters, found_letters)
        self.tokens += len(expected_letters)

    @property
    def wer(self) -> float:
        return 100 * self.word_errors / max(1, self.words)

    @property
    def ter(self) -> float:
        return 100 * self.token_errors / max(1, self.tokens)

    def _letters(self, words: Sequence[str]) -> list[str]:
        letters: list[str] = []
        separator = [separator_name(self.targets)] if self.targets.settings.separator else []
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
