"""Checks a text whose NFEAT or NLABEL may be unknown: with two guesses, keeping what holds for both."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial

import attrs

from .. import api
from ..analysis.report import Report
from ..analysis.steps import Step
from ..diagnostics import Diagnostic, Place
from ..registry.plugins import Plugins
from ..text import counted, listed
from .index import Index
from .settings import Settings

# Each divides by the usual numbers of heads and groups.
_GUESSES = {"NFEAT": (240, 480), "NLABEL": (360, 720)}
_NUMBER = re.compile(r"(\d+(?:,\d{3})*)")


class Checked:
    def __init__(self, text: str, name: str, index: Index, settings: Settings, plugins: Plugins) -> None:
        self._unknown = [own for own in _GUESSES if own not in settings.variables and own not in index.file.variables]
        self._check = partial(
            api.check_text, text, name=name, dialect=settings.dialect, input=settings.input, plugins=plugins
        )
        self._index, self._given = index, settings.variables
        self._first = self._report(0)

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        """Those that hold whatever the unknown variables are, and a note that names these."""
        # The settings serve every file, so a variable that this one does not use is no fault. That has no column.
        found = [each for each in self._first.diagnostics if each.column or each.severity == "error"]
        others = {(own.line, own.column, own.severity): own for own in self._second.diagnostics} if found else {}
        pairs = ((own, others.get((own.line, own.column, own.severity))) for own in found)
        return [*(common for one, other in pairs if other and (common := self._common(one, other))), *self._notice()]

    @cached_property
    def outputs(self) -> dict[int, str]:
        """The shape and parameters of each line's output, by the line's number."""
        first, second = (_steps_by_line(own.layers) for own in (self._first, self._second))
        return {line: text for line, own in first.items() if (text := self._output(own, second.get(line, ())))}

    @cached_property
    def _second(self) -> Report:
        return self._report(1) if self._unknown else self._first

    def _report(self, guess: int) -> Report:
        return self._check(variables={**{own: _GUESSES[own][guess] for own in self._unknown}, **self._given})

    def _notice(self) -> Iterator[Diagnostic]:
        index, decides_input = (
            self._index,
            not self._first.architecture.input and _GUESSES["NFEAT"][0] in self._first.input,
        )
        uses = [own.place for own in index.tokens if not own.symbol and own.place.word.upper() in self._unknown]
        used = {own.word.upper() for own in uses} | ({"NFEAT"} if decides_input else set())
        if names := [own for own in self._unknown if own in used]:
            verb, pronoun = ("is", "it") if len(names) == 1 else ("are", "them")
            place = uses[0] if uses else Place.start_of("")
            message = f"{listed(names)} {verb} unknown, so what depends on {pronoun} is not checked"
            advice = f"add a line such as .let {names[0]} 80, or set layerline.{names[0].lower()} in the editor"
            yield Diagnostic("note", place, message, help=advice)

    def _common(self, one: Diagnostic, other: Diagnostic) -> Diagnostic | None:
        fix = one.fix if one.fix == other.fix else None
        # A missing line is missing at any size.
        if one.message != other.message and not (fix and fix.text.endswith("\n")):
            return None
        notes = filter(None, map(self._merged, one.notes, other.notes))
        message, advice = self._merged(one.message, other.message), one.help if one.help == other.help else None
        return attrs.evolve(one, message=message, notes=tuple(notes), help=advice, fix=fix) if message else None

    def _merged(self, one: str, other: str) -> str | None:
        """The text with a variable or a question mark for each number that differs, or None if more than that does."""
        ours, theirs = _NUMBER.split(one), _NUMBER.split(other)
        if ours[::2] != theirs[::2]:
            return None
        names = {tuple(map(str, _GUESSES[name])): name for name in self._unknown}
        return "".join(a if a == b else names.get((a, b), "?") for a, b in zip(ours, theirs, strict=True))

    def _output(self, steps: Sequence[Step], others: Sequence[Step]) -> str | None:
        if len(steps) != len(others):
            return None
        shapes = list(dict.fromkeys(map(self._shape, steps, others)))
        if shapes == ["(?, ?, ?, ?)"]:
            return None
        shape = shapes[0] if len(shapes) == 1 else f"{shapes[0]} to {self._shape(steps[-1], others[-1])}"
        params = [own.params for own in steps]
        if not any(params) or params != [own.params for own in others]:
            return shape
        in_all = f" in {len(steps):,} uses" if len(steps) > 1 else ""
        return f"{shape}  {counted(sum(params), 'parameter')}{in_all}"

    def _shape(self, step: Step, other: Step) -> str:
        sizes = (self._merged(str(a), str(b)) or "?" for a, b in zip(step.shape, other.shape, strict=True))
        return f"({', '.join(sizes)})"


def _steps_by_line(steps: Iterable[Step]) -> dict[int, list[Step]]:
    """The outermost steps of each line, in the order in which they run."""
    found = defaultdict[int, list[Step]](list)

    def collect(steps: Iterable[Step], around: int) -> None:
        for step in steps:
            if step.line != around:
                found[step.line].append(step)
            collect(step.children.values(), step.line)

    collect(steps, 0)
    return found
