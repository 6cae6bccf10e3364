"""Where words and sentences end, in the world's scripts."""

import itertools

import regex

# Chinese and Japanese, and then Thai and its neighbours.
_UNSPACED = r"[[\p{Line_Break=ID}&&\p{L}]\p{Line_Break=CJ}\p{Line_Break=SA}]"
_OPENING = r"[\p{Ps}\p{Pi}¿¡]"
# Vowels that are written before their consonant, and signs that join two consonants.
_LEADS = r"[\p{Logical_Order_Exception}\p{Canonical_Combining_Class=Virama}]"
# Small kana, marks of length and repetition, and the vowels of Thai and Lao that follow their consonant.
_FOLLOWS = r"[\p{M}\p{Line_Break=CJ}\p{Line_Break=NS}\u0e30\u0e32\u0e33\u0e45\u0e46\u0eb0\u0eb2\u0eb3\u0ec6]"
_DASH = r"[\u2013-\u2015\u2026]|--|\.\.\."
_WORD_BREAK = regex.compile(
    rf"""(?<!{_OPENING}|{_LEADS})
    (?: (?<={_UNSPACED}[\p{{P}}{_FOLLOWS}]{{0,8}}) | (?={_OPENING}{{0,8}}{_UNSPACED}) | (?<={_DASH}) )
    (?={_OPENING}{{0,8}}[[\p{{L}}\p{{N}}]--{_FOLLOWS}])""",
    regex.VERBOSE | regex.VERSION1,
)
_SENTENCE_END = regex.compile(
    r"""(?r)([\p{Sentence_Terminal}\u2026\u037e]|(?<=\p{Greek});)["'\p{Pe}\p{Pf}\p{Pi}\s]*$"""
)
# What stands before a name or a number, in the languages that abbreviate it with a full stop.
_TITLES = """mr mrs ms mx dr dra drs prof profa rev hon st sr sra srta sres jr mt gen col capt lt sgt sen rep gov pres
    mme mlle mm ste hr fr frl nr sig dott ing avv dhr mevr ud uds vs cf fig vol approx bzw ca ул проф г"""  # noqa: RUF001
_ABBREVIATION = regex.compile(
    rf"(?:^|\W)(?:(?i:{'|'.join(_TITLES.split())})|(?!I)\p{{Lu}}|(?:\p{{L}}\.)+\p{{L}})\.$", regex.REVERSE
)


def word_spans(text: str) -> list[tuple[int, int]]:
    """The words of a text that holds no space, each with its punctuation.

    A dash or an ellipsis parts two words, and a hyphen does not. Scripts that are written without spaces would need a
    dictionary, so there each character, with its marks, counts as a word.
    """
    first_letter = next((index for index, character in enumerate(text) if character.isalnum()), len(text))
    breaks = [match.start() for match in _WORD_BREAK.finditer(text, first_letter + 1)]
    return list(itertools.pairwise([0, *breaks, len(text)]))


def is_abbreviation(word: str) -> bool:
    """Whether the word's full stop belongs to a title, an initial or the like."""
    return bool(word.endswith(".") and _ABBREVIATION.search(word))


def ends_sentence(word: str, following: str) -> bool:
    if not _SENTENCE_END.search(word) or is_abbreviation(word):
        return False
    return not (word.casefold() == "no." and following[:1].isdigit())
