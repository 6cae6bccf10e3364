"""What a line sees while it is expanded, and the record of all that is wrong with a text."""

import attrs

from ...contract.faults import LayerError
from ...contract.layer import Context
from ...diagnostics import Diagnostic, Place
from ...errors import ArchitectureError, Error
from ...limits import MAX_ERRORS
from ...registry.entry import Plugin
from ..locate import diagnose, in_context
from .definitions import ArgumentFault
from .naming import Names
from .scope import AlreadyReported, FaultElsewhere, Scope


@attrs.frozen
class Surroundings:
    """For a line of a plugin's text, `author` is that plugin, and `used_at` the keyword in the user's file."""

    scope: Scope
    names: Names
    context: Context | None = None
    author: Plugin | None = None
    used_at: Place | None = None
    depth: int = 0

    def deeper(self, **changes: object) -> "Surroundings":
        return attrs.evolve(self, depth=self.depth + 1, **changes)  # type: ignore[arg-type]


class Faults:
    """Each place gets one error, however often its line is expanded. `count` includes those that are not given."""

    def __init__(self) -> None:
        self.errors: dict[object, Diagnostic] = {}
        self.warnings: dict[object, Diagnostic] = {}
        self.count = 0
        self.lost_lines = False
        """Whether an error has kept the lines of a directive from being expanded."""

    def add(self, diagnostic: Diagnostic, around: Surroundings) -> None:
        place, used_at, definition = diagnostic.place, around.used_at, None
        if place and used_at and place.file != used_at.file:
            diagnostic, definition = attrs.evolve(diagnostic, place=used_at, help=None, fix=None), place
        is_error = diagnostic.severity == "error"
        self.count += is_error
        given, key = self.errors if is_error else self.warnings, diagnostic.place
        if key not in given:
            given[key] = in_context(diagnostic, _contexts_after(around.context, diagnostic.place), definition)
        if len(self.errors) > MAX_ERRORS:
            stop = Diagnostic("error", diagnostic.place, f"stopping here, after {MAX_ERRORS} errors")
            raise ArchitectureError([*list(self.errors.values())[:MAX_ERRORS], stop])

    def add_error(self, error: Error, place: Place, around: Surroundings) -> None:
        """Record an error about the word at `place`."""
        if isinstance(error, ArgumentFault):
            place, error = error.place, error.fault
        if isinstance(error, AlreadyReported):
            self.count += 1
        elif isinstance(error, LayerError):
            place = error.place if isinstance(error, FaultElsewhere) else place
            self.add(diagnose(error, place, place), around)
        else:
            for diagnostic in error.at(place).diagnostics:
                self.add(diagnostic, around)


def _contexts_after(context: Context | None, place: Place | None) -> Context | None:
    """The uses that lead to `place`, which may be an argument of one of them."""
    for own in context.outwards() if context and place else ():
        if own.block and place and (own.place.file, own.place.line) == (place.file, place.line):
            return own.outer
    return context
