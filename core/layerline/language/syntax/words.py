"""Text cut into lines and words, each of which knows its place."""

import re
from collections.abc import Iterator

import attrs

from ...contract.wiring import too_many_layers
from ...diagnostics import LINE_END, Place
from ...errors import ArchitectureError
from ...limits import MAX_LAYERS, MAX_LINE_LENGTH

_WORD = re.compile(r"(?:(?P<name>[A-Za-z_]\w*)\s*=(?!=)\s*)?(?P<value>\S+)")
_BRACKET = re.compile(r"[][()]")


@attrs.frozen
class Word:
    """One word. For `groups=4`, `value` is the 4 and `name` is the part before the sign."""

    value: Place
    name: Place | None = None

    @property
    def whole(self) -> Place:
        return spanning(self.name, self.value) if self.name else self.value


def lines_of_words(text: str, file: str) -> Iterator[list[Word]]:
    """The words of each line that has any."""
    lines = []
    for number, line in enumerate(LINE_END.split(text)[::2], 1):
        # Files that were joined end to end have a byte order mark at each joint.
        line = line.removeprefix("\ufeff")
        length = len(line.partition("#")[0].rstrip())
        if length > MAX_LINE_LENGTH:
            raise ArchitectureError.single(
                Place(file, number, line, 1), f"the line is longer than the limit of {MAX_LINE_LENGTH:,} characters"
            )
        if length:
            lines.append(Place(file, number, line, 1, length))
        if len(lines) > MAX_LAYERS:
            raise ArchitectureError.single(lines[-1], too_many_layers().message)
    return map(_words, lines)


def _words(line: Place) -> list[Word]:
    def place(match: re.Match[str], group: str) -> Place:
        return Place(line.file, line.line, line.text, match.start(group) + 1, len(match[group]))

    return [
        Word(place(match, "value"), place(match, "name") if match["name"] else None)
        for match in _WORD.finditer(_with_brackets_filled(line.word))
    ]


def _with_brackets_filled(text: str) -> str:
    """The text with a filler in place of all that is inside brackets, if they match."""
    pieces, depth, start = [], 0, 0
    for bracket in _BRACKET.finditer(text):
        depth += 1 if bracket[0] in "([" else -1
        if depth < 0:
            return text
        if (depth, bracket[0] in "([") in ((1, True), (0, False)):
            piece = text[start : bracket.end() if depth else bracket.start()]
            pieces.append(piece if depth else "?" * len(piece))
            start += len(piece)
    return text if depth else "".join([*pieces, text[start:]])


def pieces_of(place: Place, pattern: str, *, within_brackets: bool = False) -> list[Place]:
    """The place of each match of `pattern`. What is inside brackets counts as letters, unless `within_brackets`."""
    found = re.finditer(pattern, place.word if within_brackets else _with_brackets_filled(place.word))
    return [attrs.evolve(place, column=place.column + piece.start(), width=len(piece[0])) for piece in found]


def indentation_of(place: Place) -> int:
    return len(place.text.removesuffix(place.text.lstrip()).expandtabs())


def spanning(first: Place, last: Place) -> Place:
    return attrs.evolve(first, width=last.column + last.width - first.column)
