"""A transcript as people type it, in the form that a model's tokens can spell."""

import re
import unicodedata
from collections.abc import Iterator

from ..scripts import word_spans
from .targets import DOTLESS_I, DOTTED_I, SpellingError, Targets
from .tokens import composed

_APOSTROPHES = re.compile("['\u2018\u2019\u02bc\u00b4`]")
# Unicode counts these as punctuation, but they are read out.
_SPOKEN_MARKS = "%\u2030&@#\u00a7"
_TAG = re.compile(r"<[^<>]+>|\[[^\[\]]+\]")


def is_spoken(character: str) -> bool:
    return character.isalnum() or character in _SPOKEN_MARKS + "+=" or unicodedata.category(character) == "Sc"


def normalised_words(targets: Targets, text: str) -> list[str]:
    """The words in the model's letter case, with its apostrophe, and without the punctuation that its tokens lack."""
    return [form for word in text.split() for form in _forms(targets, composed(word))]


def _forms(targets: Targets, word: str) -> Iterator[str]:
    def is_lacking(character: str) -> bool:
        is_mark = unicodedata.category(character)[0] == "P" and character not in _SPOKEN_MARKS
        return (is_mark or bool(_APOSTROPHES.match(character))) and targets.tokens.index(character) is None

    if form := _spellable(targets, word):
        yield form
        return
    # A tag such as [noise] is not a word in brackets, so it stays as it is, and is refused if the tokens lack it.
    tagged = {place for match in _TAG.finditer(word) for place in range(*match.span())}
    marks = [place not in tagged and is_lacking(character) for place, character in enumerate(word)]
    if all(marks):
        return
    inner = word[marks.index(False) : len(word) - marks[::-1].index(False)]
    parted = "".join(
        " " if is_mark and not _APOSTROPHES.match(c) else c for c, is_mark in zip(word, marks, strict=True)
    )
    if inner != word or " " in parted:
        for part in [inner] if inner != word else parted.split():
            yield from _forms(targets, part)
    else:
        yield _spellable(targets, _APOSTROPHES.sub("", word)) or targets.in_own_case(word)


def _spellable(targets: Targets, word: str) -> str | None:
    """The first form of the word that can be spelled: as it is, in another case, or with another apostrophe."""
    for typed in dict.fromkeys([word, *(_APOSTROPHES.sub(mark, word) for mark in "'\u2019\u02bc")]):
        try:
            targets.spell(form := targets.in_own_case(typed))
        except SpellingError:
            continue
        return form
    return None


def with_plain_apostrophes(text: str) -> str:
    return _APOSTROPHES.sub("'", text)


def plain_words(text: str, *, is_turkish: bool = False) -> list[str]:
    """The words in lower case and without punctuation, but for an apostrophe inside one."""
    text = with_plain_apostrophes(composed(text)).replace(DOTTED_I, "i").replace("I", DOTLESS_I if is_turkish else "i")
    kept = "".join(c if c == "'" or unicodedata.category(c)[0] != "P" else " " for c in text).casefold()
    words = (chunk[first:end].strip("'") for chunk in kept.split() for first, end in word_spans(chunk))
    return list(filter(None, words))
