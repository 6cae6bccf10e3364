"""Faults in the data, gathered so that each kind is reported once."""

from collections.abc import Hashable

import attrs

import layerline
from layerline import Diagnostic, Error, Place
from layerline.text import counted

from ...readers import Row

_MOST_PLACES = 4


@attrs.define
class _Group:
    """The rows that have one kind of fault."""

    message: str
    help: str | None = None
    fatal: bool = False
    count: int = 0
    places: list[Place] = attrs.field(factory=list)

    def notes(self) -> tuple[str, ...]:
        others = [*map(str, self.places[1:]), *(["..."] if self.count > len(self.places) else [])]
        return (f"and {counted(self.count - 1, 'more row')}: {', '.join(others)}",) if others else ()


class DataErrors:
    """With `skip_bad_rows`, a row that cannot be used is only left out. `skip_option` is how a user asks for that."""

    def __init__(self, *, skip_bad_rows: bool = False, skip_option: str | None = None) -> None:
        self._skip = skip_bad_rows
        self._or_skip = f", or leave them out with {skip_option}" if skip_option else ""
        self._groups: dict[Hashable, _Group] = {}

    def bad_row(self, kind: Hashable, row: Row, message: str, help: str | None = None) -> None:
        """Note a row that cannot be used."""
        advice = "these rows are left out" if self._skip else (help or "mend these rows") + self._or_skip
        self.add(kind, row, message, advice, fatal=not self._skip)

    def add(self, kind: Hashable, row: Row, message: str, help: str | None = None, *, fatal: bool) -> None:
        """Note a fault. Each kind is shown with its first message and its last help."""
        group = self._groups.setdefault(kind, _Group(message))
        group.count, group.help, group.fatal = group.count + 1, help, group.fatal or fatal
        if len(group.places) < _MOST_PLACES:
            group.places.append(row.place)

    def report(self) -> None:
        """Warn of each kind that is not fatal, and raise one error for all the others."""
        groups, self._groups = self._groups.values(), {}
        for group in groups:
            if not group.fatal:
                layerline.warn(group.message, place=group.places[0], notes=group.notes(), help=group.help)
        if fatal := [Diagnostic("error", g.places[0], g.message, g.notes(), g.help) for g in groups if g.fatal]:
            raise Error(*fatal)
