"""Applies the fixes that are certain, many at a time."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import partial

import attrs

from .. import api
from ..analysis.report import Report
from ..diagnostics import Diagnostic, Edit, with_edits

# One error can hide another, so the text is checked again after each batch of fixes.
_MOST_BATCHES = 32

_Fixes = dict[Edit, Diagnostic]


@attrs.frozen
class Fixed:
    """The new `text`, the errors that it no longer has, and those that were left since an option may be the cause."""

    text: str
    mended: list[Diagnostic]
    doubted: list[Diagnostic]


def fixed(text: str, name: str, options: api.Options) -> Fixed:
    """A fix is kept only if its own error goes.

    One that changes a shape must also leave no new error behind, and be the same for other values of the options.
    """

    def check(text: str, options: api.Options = options) -> Report:
        return api.check_text(text, name=name, **options)

    report, mended, refused, doubted = check(text), list[Diagnostic](), set[Edit](), _Fixes()
    for _ in range(_MOST_BATCHES):
        certain = {error.fix: error for error in report.errors if error.fix and error.fix.is_certain}
        certain = {fix: error for fix, error in certain.items() if fix not in refused}
        # A line that could not be read hides the errors of others, so those lines come first.
        unread = {error.place for error in report.architecture.syntax_errors}
        batch = {fix: error for fix, error in certain.items() if error.place in unread}
        if changes_shapes := not batch:
            batch = _whatever_the_options(certain, report, options, partial(check, text))
            doubted = {fix: error for fix, error in certain.items() if fix not in batch}
        if not batch:
            break
        one_for_each_line = {fix.place.line: fix for fix in batch}
        batch = {fix: batch[fix] for fix in one_for_each_line.values()}
        after = check(changed := with_edits(text, batch))
        if failed := set(_failed(batch, report, after, changes_shapes)):
            refused |= failed
        else:
            text, report = changed, after
            mended += batch.values()
    return Fixed(text, mended, list(doubted.values()))


def _whatever_the_options(
    fixes: _Fixes, report: Report, options: api.Options, check: Callable[[api.Options], Report]
) -> _Fixes:
    for other in _other_options(report, options) if fixes else ():
        offered = {error.fix for error in check(other).errors}
        fixes = {fix: error for fix, error in fixes.items() if fix in offered}
    return fixes


def _other_options(report: Report, options: api.Options) -> Iterator[api.Options]:
    """The options with every size doubled, and with the text's own defaults in place of those that they set."""
    architecture = report.architecture
    variables, input = architecture.variables, architecture.given_input
    common: api.Options = {"dialect": options.get("dialect"), "plugins": options.get("plugins")}
    yield common | {
        "variables": {name: 2 * value if isinstance(value, int) else value for name, value in variables.items()},
        "input": input and [2 * size if isinstance(size, int) and size > 1 else size for size in input],
    }
    if overridden := variables.keys() & architecture.composition.defaults.keys():
        yield common | {"variables": {name: variables[name] for name in variables.keys() - overridden}, "input": input}


def _failed(batch: _Fixes, before: Report, after: Report, changes_shapes: bool) -> Iterator[Edit]:
    """The fixes whose error is still there and, for each new error of a shape, the last fix above it."""
    fixes = sorted(batch, key=lambda fix: fix.place.line)
    inserted = [fix.place.line for fix in fixes if fix.text.endswith("\n")]

    def moved(line: int) -> int:
        return line + bisect_right(inserted, line)

    messages = {(error.line, error.message) for error in after.errors}
    places = {(error.line, error.column) for error in after.errors} if changes_shapes else set()
    for fix, error in batch.items():
        if (moved(error.line), error.message) in messages or (moved(error.line), error.column) in places:
            yield fix
    if changes_shapes:
        lines = [moved(fix.place.line) for fix in fixes]
        for line in {error.line for error in after.errors} - {moved(error.line) for error in before.errors}:
            yield fixes[max(0, bisect_right(lines, line) - 1)]
