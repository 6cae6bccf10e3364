"""Applies the fixes that are certain."""

from collections.abc import Callable

from ..analysis.report import Report
from ..diagnostics import Diagnostic, Edit
from ..limits import MAX_ERRORS


def fixed(text: str, check: Callable[[str], Report]) -> tuple[str, list[Diagnostic]]:
    """The mended text, and the errors that it no longer has.

    A fix is kept only if its own error goes. One that changes a shape must also leave no new error behind.
    """
    report, mended, refused = check(text), list[Diagnostic](), set[Edit]()
    for _ in range(MAX_ERRORS):
        error = next((own for own in report.errors if own.fix and own.fix.is_certain and own.fix not in refused), None)
        if not (error and error.fix):
            break
        changed = error.fix.apply(text)
        if _is_better(error, error.fix, report, after := check(changed)):
            text, report = changed, after
            mended.append(error)
        else:
            refused.add(error.fix)
    return text, mended


def _is_better(error: Diagnostic, fix: Edit, before: Report, after: Report) -> bool:
    def moved(line: int) -> int:
        return line + fix.text.count("\n") * (line >= fix.place.line)

    if any((own.line, own.message) == (moved(error.line), error.message) for own in after.errors):
        return False
    # A line that could not be read hid the errors of others, so those say nothing against its fix.
    was_unread = any(own.place == error.place for own in before.architecture.syntax_errors)
    return was_unread or {own.line for own in after.errors} <= {moved(own.line) for own in before.errors}
