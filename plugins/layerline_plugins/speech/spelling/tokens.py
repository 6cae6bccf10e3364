"""The tokens file, and the classes that a network tells apart."""

import re
import unicodedata
from collections.abc import Sequence

from layerline import Error, Place
from layerline.files import StrPath, read_text
from layerline.text import shortened

BLANK = "#"
_IDEOGRAPHIC_SPACE = "\u3000"
_SPACES = re.compile(r"[^\S\u3000]+")


def composed(text: str) -> str:
    """`text` with its accents in the one form in which tokens and words are compared."""
    return unicodedata.normalize("NFC", text)


def fields_of(line: str) -> list[str]:
    """The parts of a line between white space. An ideographic space that stands alone is one of them."""
    parts = _SPACES.split(line)
    return [own for part in parts for own in ([part] if part == _IDEOGRAPHIC_SPACE else part.split())]


def without_bare_replabels(lines: list[str], replabel: int, classes: int, added: int) -> list[str]:
    """The lines without the `1`, `2` and blank that wav2letter 0.2 listed last, if that makes `classes` of them."""
    own, bare = lines[:-1] if lines[-1:] == [BLANK] else lines, [str(count + 1) for count in range(replabel)]
    return own[:-replabel] if bare and own[-replabel:] == bare and len(own) + added == classes else lines


def read_tokens(path: StrPath) -> list[str]:
    """A tokens file's lines, one for each class, as `model.tokens` keeps them."""
    lines = _class_lines(read_text(path).split("\n"), str(path))
    written = " ".join(lines).split()
    # A model that was trained on both forms of an accent has a class for each.
    return lines if len(set(map(composed, written))) < len(written) else list(map(composed, lines))


class Tokens:
    """The classes: the file's lines, then `<1>` to `<replabel>`, then the blank or the `ends` that the loss has.

    With `blank_token`, that token of the file is the blank, and none is added. With `labels`, a line is one name.
    """

    def __init__(
        self,
        lines: Sequence[str],
        *,
        replabel: int = 0,
        blank: bool = False,
        blank_token: str = "",
        labels: bool = False,
        ends: Sequence[str] = (),
        source: str = "tokens",
    ) -> None:
        own = list(lines) if labels else _class_lines(lines, source)
        added = [f"<{count}>" for count in range(1, replabel + 1)] + ([BLANK] if blank and not blank_token else [])
        added += ends
        # A file may have been saved with the added classes at its end.
        for name in reversed(added):
            own = own[:-1] if len(own) > 1 and own[-1] == name else own
        classes = [[line] if labels else fields_of(line) for line in own] + [[name] for name in added]
        self.source = source
        self.lines = own
        self.names = [names[0] for names in classes]
        self.repeats = {len(own) + count: count + 1 for count in range(replabel)}
        """The class of each replabel, and how many repeats it stands for."""
        self.blank = len(classes) - 1 if blank else None
        self.ends = range(len(classes) - len(ends), len(classes))
        exact = {name: index for index, names in enumerate(classes[: len(own)]) for name in names}
        self._indices = {composed(name): index for name, index in reversed(exact.items())} | exact
        if blank and blank_token:
            self.blank = self.index(blank_token)
            # No transcript may be spelled with the blank.
            self._indices = {name: index for name, index in self._indices.items() if index != self.blank}

    def __len__(self) -> int:
        return len(self.names)

    def index(self, token: str) -> int | None:
        """The class of a token of the file, with its accents composed or not."""
        index = self._indices.get(token)
        return self._indices.get(composed(token)) if index is None else index

    def packed(self, classes: Sequence[int]) -> list[int]:
        """`classes` with each run as its class and a replabel."""
        result: list[int] = []
        previous, repeats = None, 0
        for index in classes:
            if index == previous and repeats < len(self.repeats):
                result[len(result) - bool(repeats) :] = [len(self.lines) + repeats]
                repeats += 1
            else:
                result.append(index)
                previous, repeats = index, 0
        return result


def _class_lines(lines: Sequence[str], source: str) -> list[str]:
    seen: dict[str, int] = {}
    kept = []
    for number, line in enumerate(lines, 1):
        names = list(dict.fromkeys(fields_of(line)))
        for name in names:
            if (first := seen.setdefault(name, number)) != number:
                hint = "; a tokens file has one class a line, and no other columns" if len(names) > 1 else ""
                raise Error(f"the token {shortened(name)!r} is on line {first} too{hint}", place=Place(source, number))
        kept += [" ".join(names)] if names else []
    if not kept:
        raise Error("it holds no tokens", place=source)
    return kept
