"""Faults in the data, gathered so that each kind is reported once."""

import warnings

import attrs

from layerline import Error
from layerline.text import counted

from ...readers.rows import Row


@attrs.define
class _Kind:
    first: str
    message: str
    help: str
    fatal: bool
    others: list[str] = attrs.field(factory=list)
    count: int = 1


class Findings:
    """With `lenient`, a row that cannot be used is only left out. `skippable` says that the user can ask for that."""

    def __init__(self, *, lenient: bool, skippable: bool = True) -> None:
        self._lenient = lenient
        self._way_out = ", or leave them out with --skipbad" * skippable
        self._kinds: dict[str, _Kind] = {}

    def bad_row(self, kind: str, row: Row, message: str, help: str = "mend these rows") -> None:
        advice = "these rows are left out" if self._lenient else help + self._way_out
        self.add(kind, row, message, advice, fatal=not self._lenient)

    def add(self, kind: str, row: Row, message: str, help: str, *, fatal: bool) -> None:
        """The first message of a kind is the one shown, with the last help."""
        place = f"{row.file}:{row.line}"
        if (known := self._kinds.get(kind)) is None:
            self._kinds[kind] = _Kind(place, message, help, fatal)
            return
        known.count, known.help, known.fatal = known.count + 1, help, known.fatal or fatal
        known.others += [place] * (len(known.others) < 3)

    def report(self) -> None:
        """Warn of each kind that training can live with, and raise one error for all the others."""
        kinds, self._kinds = self._kinds.values(), {}
        for kind in kinds:
            if not kind.fatal:
                warnings.warn(_text(kind), stacklevel=1)
        if fatal := [_text(kind) for kind in kinds if kind.fatal]:
            raise Error("\n".join(fatal))


def _text(kind: _Kind) -> str:
    lines = [f"{kind.first}: {'error' if kind.fatal else 'warning'}: {kind.message}"]
    if kind.others:
        more = ", ..." * (kind.count - 1 > len(kind.others))
        lines.append(f"and {counted(kind.count - 1, 'more row')}: {', '.join(kind.others)}{more}")
    return "\n    ".join([*lines, f"help: {kind.help}"])
