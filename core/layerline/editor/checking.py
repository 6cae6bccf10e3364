"""Checks a text whose NFEAT or NLABEL may be unknown: with two guesses, keeping what holds for both."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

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
    """`diagnostics` hold whatever the unknown variables are, and `outputs` describes the output of each line."""

    def __init__(self, text: str, name: str, index: Index, settings: Settings, plugins: Plugins) -> None:
        def report(guess: int) -> Report:
            variables = {**{own: _GUESSES[own][guess] for own in self._unknown}, **settings.variables}
            return api.check_text(
                text, name=name, variables=variables, dialect=settings.dialect, input=settings.input, plugins=plugins
            )

        self._unknown = [own for own in _GUESSES if own not in settings.variables and own not in index.file.variables]
        reports = report(0), *([report(1)] if self._unknown else [])
        first, second = reports[0], reports[-1]
        others = {(own.line, own.column, own.severity): own for own in second.diagnostics}
        pairs = ((own, others.get((own.line, own.column, own.severity))) for own in first.diagnostics)
        self.diagnostics = [common for one, other in pairs if other and (common := self._common(one, other))]
        self.diagnostics += self._notice(index, str(first.input) != str(second.input))
        steps = [_steps_by_line(own.layers) for own in reports]
        outputs = {line: self._output(own, steps[-1].get(line, ())) for line, own in steps[0].items()}
        self.outputs = {line: own for line, own in outputs.items() if own}

    def _notice(self, index: Index, decides_input: bool) -> Iterator[Diagnostic]:
        uses = [own.place for own in index.tokens if not own.symbol and own.place.word.upper() in self._unknown]
        used = {own.word.upper() for own in uses} | ({"NFEAT"} if decides_input else set())
        if names := [own for own in self._unknown if own in used]:
            verb, pronoun = ("is", "it") if len(names) == 1 else ("are", "them")
            first = next(iter(index.lines.values()), None)
            place = uses[0] if uses else first[0].whole if first else Place.start_of("")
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
