"""Errors and warnings as data, and the one function that turns them into text."""

import os
import re
from collections.abc import Iterable
from typing import Any, Literal

import attrs

from .text import printable

Severity = Literal["error", "warning", "note"]

LINE_END = re.compile(r"(\r\n|\r|\n)")
_EXCERPT_WIDTH = 160


def _file_name(file: str | os.PathLike[str]) -> str:
    return os.fspath(file)


@attrs.frozen
class Place:
    """A file, a line of it, or `width` characters of that line. Lines and columns count from 1, and 0 is unknown.

    `text` is the whole line. If it is given, messages quote it.
    """

    file: str = attrs.field(converter=_file_name)
    line: int = 0
    text: str = ""
    column: int = 0
    width: int = 1

    @classmethod
    def start_of(cls, file: str) -> "Place":
        return cls(file, 1, column=1)

    @property
    def word(self) -> str:
        return self.text[self.column - 1 : self.column - 1 + self.width]

    def rewritten(self, word: str) -> str:
        """The line, without its comment, with `word` in place of these characters."""
        line = self.text[: self.column - 1] + word + self.text[self.column - 1 + self.width :]
        return " ".join(line.partition("#")[0].split())

    def __str__(self) -> str:
        return ":".join([self.file, *(str(number) for number in (self.line, self.column) if number)])


@attrs.frozen
class Edit:
    """A change to a text: `text` replaces the characters at `place`.

    It `is_certain` if the line can mean nothing else. `core check --fix` applies only such edits.
    """

    place: Place
    text: str
    is_certain: bool = attrs.field(default=False, kw_only=True, eq=False)

    @classmethod
    def line_before(cls, place: Place, line: str, *, is_certain: bool = False) -> "Edit":
        """Insert `line` above the line of `place`, with the same indentation."""
        indentation = place.text.removesuffix(place.text.lstrip())
        return cls(attrs.evolve(place, column=1, width=0), f"{indentation}{line}\n", is_certain=is_certain)

    @property
    def advice(self) -> str:
        if self.text.endswith("\n"):
            return f"put {self.text.strip()} before this line"
        return f"write {self.place.rewritten(self.text)}"

    def apply(self, source: str) -> str:
        """`source`, the text that was checked, with this change. Its comments and line endings are kept."""
        return with_edits(source, [self])

    def as_json(self) -> dict[str, Any]:
        return {"line": self.place.line, "column": self.place.column, "width": self.place.width, "text": self.text}


def with_edits(source: str, edits: Iterable[Edit]) -> str:
    """`source` with all of `edits`, which must not overlap."""
    parts = LINE_END.split(source)
    newline = parts[1] if parts[1:] else "\n"
    for edit in sorted(edits, key=lambda edit: edit.place.column, reverse=True):
        line = parts[index := 2 * (edit.place.line - 1)]
        start = edit.place.column - 1 + line.startswith("\ufeff")
        parts[index] = line[:start] + edit.text.replace("\n", newline) + line[start + edit.place.width :]
    return "".join(parts)


@attrs.frozen
class Diagnostic:
    """One error or warning. `message` is its cause, `help` says what to do, and `fix` is the edit that does it."""

    severity: Severity
    place: Place | None
    message: str
    notes: tuple[str, ...] = ()
    help: str | None = None
    fix: Edit | None = None

    def __attrs_post_init__(self) -> None:
        if self.fix and not self.help:
            object.__setattr__(self, "help", self.fix.advice)

    @property
    def line(self) -> int:
        return self.place.line if self.place else 0

    @property
    def column(self) -> int:
        return self.place.column if self.place else 0

    @property
    def brief(self) -> str:
        """The place and the cause, for quoting inside another message."""
        return f"{self.place}: {self.message}" if self.place else self.message

    def as_json(self) -> dict[str, Any]:
        """`message` says everything; `cause`, `notes` and `help` are its parts."""
        return {
            "severity": self.severity,
            "file": self.place.file if self.place else None,
            "line": self.line,
            "column": self.column,
            "message": "; ".join([self.message, *details_of(self)]),
            "cause": self.message,
            "notes": list(self.notes),
            "help": self.help,
            "fix": self.fix.as_json() if self.fix else None,
        }

    def __str__(self) -> str:
        return render(self)


def render(diagnostic: Diagnostic, *, with_severity: bool = True) -> str:
    """The diagnostic as the command line prints it, with control characters spelled out."""
    place = diagnostic.place
    heading = filter(None, [place, diagnostic.severity if with_severity else None, diagnostic.message])
    excerpt = _excerpt(place) if place and place.text else []
    return printable("\n    ".join([": ".join(map(str, heading)), *excerpt, *details_of(diagnostic)]))


def details_of(diagnostic: Diagnostic) -> list[str]:
    return [*diagnostic.notes, *([f"help: {diagnostic.help}"] if diagnostic.help else [])]


def _excerpt(place: Place) -> list[str]:
    """The quoted line and, if the column is known, the carets under it."""
    if not place.column:
        return [f"{place.line} | {place.text[:_EXCERPT_WIDTH].rstrip()}"]
    start = max(0, place.column - _EXCERPT_WIDTH)
    shown = place.text[start : place.column - 1 + _EXCERPT_WIDTH].rstrip()
    indent = len(printable(place.text[start : place.column - 1]))
    carets = "^" * max(1, len(printable(place.word[:_EXCERPT_WIDTH])))
    return [f"{place.line} | {shown}", f"{' ' * len(str(place.line))} | {' ' * indent}{carets}"]
