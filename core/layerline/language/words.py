"""Text cut into lines and words, each of which knows its place."""

import re
from collections.abc import Iterator

import attrs

from ..contract.wiring import too_many_layers
from ..diagnostics import LINE_END, Place
from ..errors import ArchitectureError
from ..limits import MAX_LAYERS, MAX_LINE_LENGTH

_WORD = re.compile(r"(?:(?P<name>[A-Za-z_]\w*)\s*=\s*)?(?P<value>\S+)")


@attrs.frozen
class Word:
    """One word. For `groups=4`, `value` is the 4 and `name` is the part before the sign."""

    value: Place
    name: Place | None = None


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
        for match in _WORD.finditer(line.word)
    ]


def spanning(first: Place, last: Place) -> Place:
    return attrs.evolve(first, width=last.column + last.width - first.column)
