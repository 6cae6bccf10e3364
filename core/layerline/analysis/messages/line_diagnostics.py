"""The errors and warnings of a walk: one error for a line, however often a loop or a block passes it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from ...contract.layer import LayerSource
from ...diagnostics import Diagnostic, Place
from ...language.locate import in_context


class LineDiagnostics:
    def __init__(self, earlier: Iterable[Diagnostic]) -> None:
        self._diagnostics: dict[tuple[int, int, str], Diagnostic] = {
            (own.line, own.column, own.severity): own for own in earlier
        }
        self._failed_lines: set[int] = set()
        self._failures_in_uses: list[list[Diagnostic]] = []
        self.has_errors = any(own.severity == "error" for own in self._diagnostics.values())

    def add(self, diagnostic: Diagnostic, source: LayerSource | None = None) -> None:
        if diagnostic.severity == "error":
            # A wrong argument of a block would otherwise be reported on each of its lines.
            failures = self._failures_in_uses[-1] if self._failures_in_uses else []
            failures.append(diagnostic)
            if len(failures) > 1 or diagnostic.line in self._failed_lines:
                return
            self._failed_lines.add(diagnostic.line)
            self.has_errors = True
        if (key := (diagnostic.line, diagnostic.column, diagnostic.severity)) not in self._diagnostics:
            self._diagnostics[key] = in_context(diagnostic, source.context, source.definition) if source else diagnostic

    def reword(self, place: Place, change: Callable[[Diagnostic], Diagnostic]) -> None:
        """Improve the error that was found at `place` when the text was read."""
        key = place.line, place.column, "error"
        if key in self._diagnostics and place.line not in self._failed_lines:
            self._diagnostics[key] = change(self._diagnostics[key])
            self._failed_lines.add(place.line)

    @contextmanager
    def within(self, is_use: bool) -> Iterator[list[Diagnostic]]:
        """While the use of a block is walked, only its first error counts. Gives the list of all of them."""
        failures: list[Diagnostic] = []
        self._failures_in_uses += [failures] if is_use else []
        try:
            yield failures
        finally:
            if is_use:
                self._failures_in_uses.pop()

    def in_order(self) -> list[Diagnostic]:
        return [self._diagnostics[key] for key in sorted(self._diagnostics)]
