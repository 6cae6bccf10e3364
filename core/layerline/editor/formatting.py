"""One layout for every text. It changes white space only."""

import re
from collections.abc import Iterator
from itertools import groupby

import attrs

from ..contract.arguments import Lines
from ..contract.grammar import arguments_of
from ..diagnostics import LINE_END
from ..errors import ArchitectureError
from ..language.syntax.statements import OPENING, parse_statements
from ..language.syntax.words import indentation_of, lines_of_words
from ..registry.plugins import Plugins
from .index import Call, Index

_INDENT, _GAP = "  ", 2
_WIDEST_ALIGNED = 60
_MARK = "\ufeff"


@attrs.define
class _Holder:
    """A line that takes the lines after it. If it is not known how many, it keeps those that are indented further.

    `inner` has the indentations of the lines that it has taken.
    """

    left: int | None
    indentation: int
    inner: set[int] = attrs.Factory(set)

    @property
    def is_laid_out(self) -> bool:
        """Whether it has taken lines, and all are indented further than it is."""
        return min(self.inner, default=0) > self.indentation


def formatted(text: str, name: str, plugins: Plugins, dialect: str) -> str:
    """Raises `ArchitectureError` if the form of a directive is wrong. The first line ending is used throughout."""
    if errors := parse_statements(text, name)[1]:
        raise ArchitectureError(errors)
    pieces, depths = LINE_END.split(text), dict(_depths(Index(text, plugins, dialect)))
    rows, above = [], 0
    for number, line in reversed(list(enumerate(pieces[::2], 1))):
        code, sign, comment = line.removeprefix(_MARK).partition("#")
        # A comment on a line of its own goes with the code below it.
        depth, above = depths.get(number, (above, above))
        rows.append((_INDENT * depth, " ".join(code.split()), (sign + comment).rstrip()))
    paragraphs = [list(group) for is_filled, group in groupby(rows[::-1], lambda row: any(row[1:])) if is_filled]
    newline = pieces[1] if pieces[1:] else "\n"
    result = _MARK * text.startswith(_MARK) + newline.join(
        "".join(line + newline for line in _aligned(own)) for own in paragraphs
    )
    # Indentation counts towards the limit of a line's length.
    lines_of_words(result, name)
    return result


def _depths(index: Index) -> Iterator[tuple[int, tuple[int, int]]]:
    """Each line's number, with its depth and that of a comment above it."""
    depth, holders = 0, list[_Holder]()
    for number, words in index.lines.items():
        first, indentation = words[0].whole.word.casefold(), indentation_of(words[0].whole)
        if first.startswith("."):
            holders.clear()
            yield number, (depth - (first in (".else", ".end")), depth)
            depth += (first in OPENING) - (first == ".end")
            continue
        while holders and not _stays_inside(holders, indentation):
            holders.pop()
        yield number, (depth + len(holders),) * 2
        if (holder := next((each for each in reversed(holders) if each.left != 0), None)) and holder.left:
            holder.left -= 1
            holder.inner.add(indentation)
        counts = list(map(_lines_taken, index.calls.get(number, ())))
        holders.append(_Holder(None if None in counts else sum(filter(None, counts)), indentation))


def _stays_inside(holders: list[_Holder], indentation: int) -> bool:
    """Whether the next line stays inside the innermost of `holders`.

    One past the count does, if the author indents by blocks and has put it inside. The count is then likely too small,
    and `core check` can only say so while the line is indented.
    """
    holder = holders[-1]
    if holder.left:
        return True
    is_meant = holder.left is None or all(each.is_laid_out for each in holders if each.left is not None)
    return is_meant and indentation > holder.indentation


def _lines_taken(call: Call) -> int | None:
    if call.layer is None:
        return None
    arguments = arguments_of(call.layer)
    words = {own.field.name: own.default_text for own in arguments}
    words |= {own.field.name: places[0].word for own, places in call.binding.given}
    counts = [words[name] for own in arguments if (lines := own.mark(Lines)) for name in lines.counts]
    return sum(map(int, counts)) if all(re.fullmatch("[0-9]{1,9}", own) for own in counts) else None


def _aligned(rows: list[tuple[str, str, str]]) -> Iterator[str]:
    widths = [len(indent + code) for indent, code, comment in rows if code and comment]
    column = max((own for own in widths if own <= _WIDEST_ALIGNED), default=0)
    for indent, code, comment in rows:
        yield (indent + code).ljust(column) + " " * _GAP + comment if code and comment else indent + code + comment
