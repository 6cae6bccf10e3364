"""The exceptions and warnings for faults in a user's input."""

import os
import warnings
from collections.abc import Iterable
from typing import Self

import attrs

from .diagnostics import Diagnostic, Place, render

Location = Place | str | os.PathLike[str]
"""A place, or the name of a whole file."""


class Error(Exception):
    """A fault in what the user gave: `Error(cause, place=..., notes=..., help=...)`, or `Error(*diagnostics)`."""

    _diagnostics: tuple[Diagnostic, ...] = ()

    def __init__(
        self, *args: object, place: Location | None = None, notes: Iterable[str] = (), help: str | None = None
    ) -> None:
        super().__init__(*args)
        self._diagnostics = tuple(arg for arg in args if isinstance(arg, Diagnostic))
        if place or notes or help:
            self._diagnostics = (Diagnostic("error", _as_place(place), str(args[0]), tuple(notes), help),)
        if self._diagnostics:
            self.args = (Error.__str__(self),)

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """One diagnostic for each fault. There is at least one."""
        return self._diagnostics or (Diagnostic("error", None, str(self)),)

    @property
    def diagnostic(self) -> Diagnostic:
        """The first of `diagnostics`."""
        return self.diagnostics[0]

    def at(self, place: Location) -> Self:
        """A copy of this error, in which each fault that had no place has this one."""
        copy = type(self).__new__(type(self), *self.args)
        vars(copy).update(vars(self))
        copy._diagnostics = tuple(attrs.evolve(own, place=own.place or _as_place(place)) for own in self.diagnostics)
        if len(self.args) == 1 and isinstance(self.args[0], str):
            copy.args = (str(copy),)
        return copy

    def __str__(self) -> str:
        if not self._diagnostics:
            return super().__str__()
        return "\n".join(render(d, with_severity=bool(d.place) or d.severity != "error") for d in self._diagnostics)


class ArchitectureError(Error):
    """An architecture has errors. `diagnostics` holds all of them."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        super().__init__(diagnostics := tuple(diagnostics))
        self._diagnostics = diagnostics

    @classmethod
    def single(cls, place: Place, message: str) -> Self:
        return cls([Diagnostic("error", place, message)])


class UnknownNameError(Error, KeyError):
    """A registry has no such name. `close` holds the names that come closest, best first."""

    def __init__(
        self, message: str, close: tuple[str, ...] = (), notes: tuple[str, ...] = (), help: str | None = None
    ) -> None:
        super().__init__(message, close, notes)
        self._diagnostics = (Diagnostic("error", None, message, tuple(notes), help),)
        self.message = message
        self.close = close
        self.notes = notes


class PluginError(Error):
    """A plugin is faulty, or two plugins claim one name."""


class InputError(Error, ValueError):
    """A tensor does not suit the model that it was given to."""


class DtypeError(InputError, TypeError):
    """A tensor has the wrong dtype."""


class DiagnosticWarning(UserWarning):
    """A warning whose parts are in `diagnostic`, if it was made from one."""

    def __init__(self, *args: object) -> None:
        self.diagnostic = next((arg for arg in args if isinstance(arg, Diagnostic)), None)
        super().__init__(*([str(self.diagnostic)] if self.diagnostic else args))


class ArchitectureWarning(DiagnosticWarning):
    """A line builds, but may not do what its author meant."""


def warn(message: str, *, place: Location | None = None, notes: Iterable[str] = (), help: str | None = None) -> None:
    """Issue a `UserWarning` with the parts of an `Error`."""
    diagnostic = Diagnostic("warning", _as_place(place), message, tuple(notes), help)
    warnings.warn(DiagnosticWarning(diagnostic), stacklevel=2)


def describe(error: BaseException) -> str:
    """Any exception on one line, for quoting inside a message."""
    if isinstance(error, Error):
        return error.diagnostic.brief.strip().partition("\n")[0]
    return f"{type(error).__name__}: " + str(error).strip().partition("\n")[0]


def _as_place(location: Location | None) -> Place | None:
    return location if isinstance(location, Place | None) else Place(location)
