"""A text as the words that are given back, and as the units that are looked for in the audio."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

import attrs

from ..scripts import ends_sentence, word_spans
from ..spelling.targets import SpellingError, Targets
from ..spelling.typed_text import is_spoken, normalised_words
from ..transcript import Word


@attrs.frozen
class Unit:
    """A word or, as in `re-enter`, a part of one. One that the tokens cannot spell has no `classes`."""

    word: int
    text: str
    classes: Sequence[int]
    starts_sentence: bool
    is_attached: bool
    """Whether it follows the unit before with nothing between them, as in Chinese."""


def words_and_units(targets: Targets, text: str) -> tuple[list[Word], list[Unit]]:
    """The words as they are written, with no times yet. One that is only punctuation has no unit."""
    words, units, spelled = list[Word](), list[Unit](), cache(lambda *word: list(_spellings(targets, *word)))
    for space, chunk in re.findall(r"(\s*)(\S+)", text):
        for first, end in word_spans(chunk):
            is_first = not words or (not first and "\n" in space) or ends_sentence(words[-1].text, chunk[first:end])
            is_attached = first > 0 and unicodedata.category(chunk[first - 1])[0] != "P"
            for number, (form, classes) in enumerate(spelled(chunk[first:end], is_attached)):
                units.append(Unit(len(words), form, classes, is_first and not number, is_attached))
            words.append(Word(chunk[first:end], 0, 0, 0.0, attached=first > 0, said=False))
    return words, units


def _spellings(targets: Targets, word: str, is_attached: bool) -> Iterator[tuple[str, Sequence[int]]]:
    """Each spoken part of the word, with its classes."""
    for form in normalised_words(targets, word):
        if any(map(is_spoken, form)):
            classes = _classes(targets, form) or _classes(targets, _nearest_letters(targets, form))
            letters = [index for letter in form if (index := targets.tokens.index(letter)) is not None]
            # In a script without spaces, a word piece that starts a word would be the wrong one.
            is_inner = is_attached and len(letters) == len(form) and form.lower() == form.upper()
            yield form, letters if is_inner else classes


def _classes(targets: Targets, form: str) -> list[int]:
    with suppress(SpellingError):
        spelling = targets.tokens.packed(targets.spell(form)) if form else ()
        return [index for index in spelling if index not in (targets.separator, targets.surround)]
    return []


def _nearest_letters(targets: Targets, form: str) -> str:
    """The letters without the accents that the tokens lack, or nothing if there is a digit or most are lacking."""
    kept = []
    for character in form:
        base = unicodedata.normalize("NFD", character)[0]
        variants = (character, character.lower(), character.upper(), base.lower(), base.upper())
        if letter := next((variant for variant in variants if targets.tokens.index(variant) is not None), ""):
            kept.append(letter)
        elif is_spoken(character) and not character.isalpha():
            return ""
    return "".join(kept) if 2 * len(kept) > len(form) else ""
