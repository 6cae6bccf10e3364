"""Counts what loops and blocks come to without making a layer, so that too much is refused at once."""

from contextlib import suppress

from ...contract.names import Reference
from ...contract.wiring import too_many_layers
from ...diagnostics import Place
from ...errors import ArchitectureError, Error
from ...limits import MAX_EXPANSION_STEPS, MAX_LAYERS, MAX_NESTING, MAX_TEXT_BYTES
from ...registry.entry import Plugin
from ..syntax.tree import Body, Def, For, If, Let, Line, Statement
from .binding import Binding, bind, without_tie
from .definitions import Defined, define
from .keywords import Keywords
from .scope import Scope

_CHARACTERS_IN_A_STEP = 24


class Budget:
    """The layers, the text and the steps that an expansion has used. A step is a directive, a round or a use."""

    def __init__(self) -> None:
        self.layers = self.characters = self._steps = 0

    def add(self, place: Place, layers: int, characters: int) -> None:
        self.layers, self.characters = self.layers + layers, self.characters + characters
        if self.layers > MAX_LAYERS:
            raise ArchitectureError.single(place, too_many_layers().message)
        if self.characters > MAX_TEXT_BYTES:
            message = f"the text expands to more than the limit of {MAX_TEXT_BYTES // 2**20} MiB"
            raise ArchitectureError.single(place, message)

    def step(self, place: Place, characters: int = 0, depth: int = 0) -> None:
        self._steps += 1 + characters // _CHARACTERS_IN_A_STEP
        if self._steps > MAX_EXPANSION_STEPS:
            message = f"expanding takes more than the limit of {MAX_EXPANSION_STEPS:,} directives, rounds and uses"
            raise ArchitectureError.single(place, message)
        if depth > MAX_NESTING:
            raise ArchitectureError.single(place, f"blocks are nested deeper than the limit of {MAX_NESTING}")


def length_of(line: Line) -> int:
    last = line.words[-1].value
    return last.column + last.width - line.words[0].value.column


def refuse_too_much(body: Body, scope: Scope, keywords: Keywords) -> None:
    """Raise `ArchitectureError` if the expansion would pass a limit. Other faults are left for it to find."""
    _Counter(keywords).count(body, scope, None, 0)


class _Counter:
    def __init__(self, keywords: Keywords) -> None:
        self._keywords, self._budget = keywords, Budget()
        self._uses: dict[Line, tuple[type[Defined], Plugin | None, Binding] | None] = {}
        self._sizes: dict[object, tuple[int, int]] = {}

    def count(self, body: Body, scope: Scope, author: Plugin | None, depth: int) -> None:
        for statement in body:
            try:
                self._statement(statement, scope, author, depth)
            except ArchitectureError:
                raise
            except Error:
                self._budget.step(statement.place, 4 * _CHARACTERS_IN_A_STEP)

    def _statement(self, statement: Statement, scope: Scope, author: Plugin | None, depth: int) -> None:
        place = statement.place
        if isinstance(statement, Line):
            self._line(statement, scope, author, depth)
        elif isinstance(statement, Let):
            self._budget.step(place, statement.value.width)
            scope.let(statement)
        elif isinstance(statement, If):
            self._budget.step(place, statement.condition.width, depth)
            holds = scope.number_of(statement.condition.word, place.line)
            self.count(statement.body if holds else statement.otherwise, Scope(scope), author, depth + 1)
        elif isinstance(statement, For):
            self._loop(statement, scope, author, depth)
        else:
            self._budget.step(place, len(place.text))
            if isinstance(statement, Def):
                define(statement, scope)

    def _loop(self, loop: For, scope: Scope, author: Plugin | None, depth: int) -> None:
        self._budget.step(loop.place, loop.count.width, depth)
        rounds = scope.rounds(loop)
        if rounds > MAX_LAYERS:
            message = f"the loop has {rounds:,} rounds, and a network has a limit of {MAX_LAYERS:,} layers"
            raise ArchitectureError.single(loop.count, message)
        lines = [own for own in loop.body if isinstance(own, Line) and not self._use_on(own, scope, author)]
        if lines and len(lines) == len(loop.body):
            self._budget.add(loop.place, rounds * len(lines), rounds * sum(map(length_of, lines)))
            return
        for index in range(rounds):
            self._budget.step(loop.place)
            self.count(loop.body, scope.in_round(loop, index), author, depth + 1)

    def _line(self, line: Line, scope: Scope, author: Plugin | None, depth: int) -> None:
        budget = self._budget
        if (use := self._use_on(line, scope, author)) is None:
            budget.add(line.place, 1, length_of(line))
            return
        keyword, author, binding = use
        budget.step(line.place, length_of(line) + len(keyword._definition.statement.place.text), depth)
        arguments = keyword._definition.scope_for(binding, scope, lambda place: Reference(""))
        key = keyword, *arguments.values.values()
        if key in self._sizes:
            budget.add(line.place, *self._sizes[key])
            return
        layers, characters = budget.layers, budget.characters
        self.count(keyword._definition.statement.body, arguments.scope, author, depth + 1)
        # A use is a module even if it has no lines.
        budget.add(line.place, int(budget.layers == layers), 0)
        self._sizes[key] = budget.layers - layers, budget.characters - characters

    def _use_on(
        self, line: Line, scope: Scope, author: Plugin | None
    ) -> tuple[type[Defined], Plugin | None, Binding] | None:
        if line not in self._uses:
            self._uses[line] = None
            with suppress(Error):
                kind, author = self._keywords.layer_class(line.place, scope, author)
                if issubclass(kind, Defined):
                    binding = bind(kind, line.place, without_tie(kind, line.words[1:], scope)[0], lambda word: False)
                    self._uses[line] = None if binding.errors else (kind, author, binding)
        return self._uses[line]
