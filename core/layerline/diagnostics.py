"""Errors and warnings that point into an architecture file."""

from collections.abc import Iterable
from typing import Any, Literal

import attrs

from .errors import Error
from .text import printable

_EXCERPT_WIDTH = 160


@attrs.frozen
class Place:
    """A stretch of one line of a file. Lines and columns count from 1."""

    file: str
    line: int
    text: str
    column: int = 1
    width: int = 1

    @property
    def word(self) -> str:
        return self.text[self.column - 1 : self.column - 1 + self.width]

    def rewritten(self, word: str) -> str:
        """The line, without its comment, with this stretch replaced."""
        line = self.text[: self.column - 1] + word + self.text[self.column - 1 + self.width :]
        return " ".join(line.partition("#")[0].split())

    def excerpt(self) -> list[str]:
        start = max(0, self.column - _EXCERPT_WIDTH)
        shown = self.text[start : self.column - 1 + _EXCERPT_WIDTH].rstrip()
        indent = len(printable(self.text[start : self.column - 1]))
        carets = "^" * max(1, len(printable(self.word[:_EXCERPT_WIDTH])))
        return [f"{self.line} | {shown}", f"{' ' * len(str(self.line))} | {' ' * indent}{carets}"]


@attrs.frozen
class Diagnostic:
    """One error or warning: where it is, its cause and, where there is one, the fix."""

    severity: Literal["error", "warning"]
    place: Place
    message: str
    notes: tuple[str, ...] = ()
    help: str | None = None

    @property
    def line(self) -> int:
        return self.place.line

    @property
    def column(self) -> int:
        return self.place.column

    def details(self) -> list[str]:
        return [*self.notes, *([f"help: {self.help}"] if self.help else [])]

    def as_json(self) -> dict[str, Any]:
        """`message` says everything; `cause`, `notes` and `help` are its parts."""
        return {
            "severity": self.severity,
            "file": self.place.file,
            "line": self.line,
            "column": self.column,
            "message": "; ".join([self.message, *self.details()]),
            "cause": self.message,
            "notes": list(self.notes),
            "help": self.help,
        }

    def __str__(self) -> str:
        heading = f"{self.place.file}:{self.line}:{self.column}: {self.severity}: {self.message}"
        excerpt = self.place.excerpt() if self.place.text else []
        return printable("\n    ".join([heading, *excerpt, *self.details()]))


class ArchitectureError(Error):
    """An architecture has errors. `diagnostics` holds all of them."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def refusal(place: Place, message: str) -> ArchitectureError:
    return ArchitectureError([Diagnostic("error", place, message)])


class ArchitectureWarning(UserWarning):
    """A line builds, but may not do what its author meant."""
