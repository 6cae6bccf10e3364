"""The lexicon file: `word token token...` on each line."""

import re

from layerline import Error, Place
from layerline.files import StrPath, read_text
from layerline.text import shortened

from .tokens import Tokens, fields_of

Lexicon = dict[str, list[tuple[int, ...]]]
"""Each word's spellings as classes, in the file's order. Words stay as written, as a language model has them."""

UNKNOWN_WORD = "<unk>"


def read_lexicon(path: StrPath, tokens: Tokens, most_words: int | None = None) -> Lexicon:
    """The lexicon in a file, with each spelling as it is written."""
    lexicon: Lexicon = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        word, *written = fields_of(line) or [""]
        if not written and word in ("", UNKNOWN_WORD):
            continue
        if len(lexicon) == most_words and word not in lexicon:
            break
        spelling = [index for token in written if (index := tokens.index(token)) is not None]
        if not written or len(spelling) < len(written):
            raise Error(_why_unreadable(word, written, tokens), place=Place(path, number))
        spellings = lexicon.setdefault(word, [])
        if tuple(spelling) not in spellings:
            spellings.append(tuple(spelling))
    if not lexicon:
        raise Error("it holds no words", place=path)
    # As CSV, `cat,c a t` would pass for the word `cat,c`.
    if all(
        (joined := re.fullmatch(r".+[,;]([^,;]+)", word)) and tokens.index(joined[1]) is not None for word in lexicon
    ):
        first = shortened(next(iter(lexicon)))
        raise Error(f"a space or a tab must follow each word, not a comma or semicolon as in {first!r}", place=path)
    return lexicon


def _why_unreadable(word: str, written: list[str], tokens: Tokens) -> str:
    if not written:
        return f"{shortened(word)!r} has no spelling; each line of a lexicon is: word token token ..., with spaces"
    token = next(token for token in written if tokens.index(token) is None)
    hint = f", though it has {token.swapcase()!r}" if tokens.index(token.swapcase()) is not None else ""
    return f"{shortened(word)!r} is spelled with {shortened(token)!r}, which {tokens.source} lacks{hint}"
