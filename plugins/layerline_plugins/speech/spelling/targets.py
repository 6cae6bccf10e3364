"""From a transcript to the classes that a network should emit."""

import itertools
import random
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from layerline import Error
from layerline.files import StrPath
from layerline.text import listed, shortened

from ...training.tasks.tokenizer import tokenizer_from
from ..emissions.model_info import LossTraits
from ..settings import SpeechSettings, TargetSettings
from .lexicon import Lexicon, read_lexicon
from .tokens import Tokens, composed

_MOST_PHONES, _LONGEST_PHONE = 400, 4
DOTTED_I, DOTLESS_I = "\u0130", "\u0131"
TURKISH_LETTERS = frozenset(DOTTED_I + DOTLESS_I)
# Tokens with more letters than this are those of many languages, whatever Turkish ones are among them.
_MOST_TURKISH_LETTERS = 45


class SpellingError(Error):
    """A word is not in the lexicon, and the tokens lack the characters in `missing`."""

    def __init__(self, word: str, missing: Sequence[str]) -> None:
        super().__init__(word, missing)
        self.word = word
        self.missing = tuple(dict.fromkeys(missing))

    def __str__(self) -> str:
        return f"the tokens lack {listed(map(repr, self.missing))}, which {shortened(self.word)!r} needs"


def _look_like_phones(lines: Sequence[str], separator: int | None) -> bool:
    """Many of the tokens are names of several letters: short ones such as `IH0`, or any if nothing parts words."""
    names = [name for line in lines if len(name := composed(line).partition(" ")[0]) > 1 and name.isalnum()]
    are_short = len(lines) <= _MOST_PHONES and all(len(name) <= _LONGEST_PHONE for name in names)
    return 3 * len(names) >= len(lines) and (are_short or separator is None)


class Targets:
    """Spells transcripts for a kind of loss. `len(targets.tokens)` is NLABEL."""

    def __init__(
        self,
        lines: Sequence[str],
        speech: SpeechSettings,
        *,
        lexicon: StrPath | None = None,
        most_words: int | None = None,
        source: str = "the tokens file",
        loss: LossTraits | None = None,
    ) -> None:
        loss, names = loss or LossTraits.of(speech.criterion.loss_class), speech.names
        own = self.settings = speech.targets if loss.spells else TargetSettings(separator="")
        self.tokens = Tokens(
            lines,
            replabel=own.replabel,
            blank=loss.has_blank,
            blank_token=own.blank,
            labels=not loss.spells,
            ends=loss.end_tokens,
            source=source,
        )
        if own.blank and not loss.has_blank:
            raise names.error("blank", f"cannot be used, since the criterion {speech.criterion.name} has no blank")
        if own.blank and self.tokens.blank is None:
            raise names.error("blank", f"names a token that {source} lacks")
        self.separator = self.tokens.index(self.settings.separator)
        written = read_lexicon(lexicon, self.tokens, most_words) if lexicon else {}
        self._set_lexicon({word: list(dict.fromkeys(map(self._completed, own))) for word, own in written.items()})
        self.surround = self.tokens.index(self.settings.surround)
        self.merges_repeats = loss.merges_repeats
        self.are_phones = loss.spells and not own.word_pieces and _look_like_phones(self.tokens.lines, self.separator)
        """Whether the tokens are to be printed apart, since together they spell no word."""
        if self.settings.surround and self.surround is None:
            raise names.error("surround", f"names a token that {source} lacks")

    def encode(self, transcript: str, rng: random.Random | None = None) -> list[int]:
        """The target. With `rng`, a word takes a random one of its spellings with the chance `sample_chance`."""
        classes = [index for word in transcript.split() for index in self.spell(word, rng)]
        if self.surround is not None:
            if classes[-1:] != [self.surround]:
                classes.append(self.surround)
            if classes[0] != self.surround:
                classes.insert(0, self.surround)
        classes = self.tokens.packed(classes)
        # With no blank to part them, equal neighbours cannot be told from one long token.
        merged = self.merges_repeats and self.tokens.blank is None
        return [index for index, _ in itertools.groupby(classes)] if merged else classes

    def spell(self, word: str, rng: random.Random | None = None) -> Sequence[int]:
        """A word's classes, by the lexicon or else by its letters."""
        word = composed(word)
        if spellings := self._spellings.get(word):
            sampled = rng and len(spellings) > 1 and rng.random() < self.settings.sample_chance
            return rng.choice(spellings) if rng and sampled else spellings[0]
        if pieces := self._pieces(word):
            return pieces
        letters = self.letters(word)
        if self.settings.separator:
            letters.insert(0 if self.settings.word_pieces else len(letters), self.settings.separator)
        classes = [index for letter in letters if (index := self.tokens.index(letter)) is not None]
        if len(classes) < len(letters):
            raise SpellingError(word, [letter for letter in letters if self.tokens.index(letter) is None])
        return classes

    def _completed(self, spelling: tuple[int, ...]) -> tuple[int, ...]:
        own, separator = self.settings, self.separator
        is_whole = not own.adds_separator or own.word_pieces or separator in (spelling[0], spelling[-1])
        return spelling if is_whole or separator is None else (*spelling, separator)

    def _pieces(self, word: str) -> list[int] | None:
        """The classes of the tokenizer's pieces, if those spell the whole word and are all among the tokens."""
        if not self.settings.tokenizer:
            return None
        pieces = self._tokenizer.encode(word, add_special_tokens=False).tokens
        classes = [index for piece in pieces if (index := self.tokens.index(piece)) is not None]
        is_whole = "".join(pieces) == self.settings.separator + word and len(classes) == len(pieces)
        return classes if is_whole else None

    @cached_property
    def _tokenizer(self) -> Any:
        return tokenizer_from(self.settings.tokenizer)

    def use_words(self, words: Iterable[str]) -> None:
        """Make the lexicon of those of these words that can be spelled, in whichever letter case."""
        lexicon = {}
        for word in words:
            with suppress(SpellingError):
                lexicon[word] = [tuple(self.spell(self.in_own_case(word)))]
        self._set_lexicon(lexicon)

    def _set_lexicon(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self._spellings = {composed(word): spellings for word, spellings in reversed(lexicon.items())}

    def in_own_case(self, word: str) -> str:
        """`word` in the letter case that the lexicon or the tokens have, where they lack it as it is."""
        word = composed(word)
        lower, upper = word.replace(DOTTED_I, "i"), word
        if self._is_turkish or (not TURKISH_LETTERS.isdisjoint(word) and self._alphabet & TURKISH_LETTERS):
            lower, upper = lower.replace("I", DOTLESS_I), word.replace("i", DOTTED_I)
        forms = [word, composed(lower.lower()), composed(upper.upper())]
        spelled = (form for form in forms if None not in map(self.tokens.index, self.letters(form)))
        return next(itertools.chain(filter(self._spellings.__contains__, forms), spelled), forms[0])

    @cached_property
    def _alphabet(self) -> set[str]:
        return set(filter(str.isalpha, "".join(self.tokens.lines)))

    @cached_property
    def _is_turkish(self) -> bool:
        letters = {letter.lower() for letter in self._alphabet}
        return bool(self._alphabet & TURKISH_LETTERS) and len(letters) <= _MOST_TURKISH_LETTERS

    def letters(self, word: str) -> list[str]:
        """A word's characters. Several that make one token, such as `<unk>` or a long vowel, count as one."""
        if not self._long_tokens:
            return self._characters(word)
        parts = self._long_tokens.split(word)
        return [letter for n, part in enumerate(parts) for letter in ([part] if n % 2 else self._characters(part))]

    @cached_property
    def _long_tokens(self) -> re.Pattern[str] | None:
        """The longest first. Word pieces are left to the lexicon or the tokenizer."""
        names = {name for line in self.tokens.lines for name in map(composed, line.split()) if len(name) > 1}
        if self.settings.word_pieces:
            names = {name for name in names if re.fullmatch(r"<.+>|\[.+\]", name)}
        names = {name for name in names if self.tokens.index(name) is not None}
        return re.compile(f"({'|'.join(map(re.escape, sorted(names, key=len, reverse=True)))})") if names else None

    def _characters(self, word: str) -> list[str]:
        """An accent stays with its letter unless the tokens have the two only apart."""
        if word.isascii():
            return list(word)
        clusters: list[str] = []
        for character in word:
            joined = clusters.pop() if clusters and unicodedata.combining(character) else ""
            clusters.append(joined + character)
        return [letter for cluster in clusters for letter in self._as_tokens(cluster)]

    def _as_tokens(self, cluster: str) -> list[str]:
        forms = ([cluster], list(cluster), list(unicodedata.normalize("NFD", cluster)))
        return next((form for form in forms if None not in map(self.tokens.index, form)), [cluster])
