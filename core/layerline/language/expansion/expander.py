"""A syntax tree to layers: the directives. `LineExpander` does the lines between them."""

from ...contract.faults import LayerError
from ...contract.layer import Context, Layer
from ...contract.names import Reference
from ...diagnostics import Place
from ...errors import ArchitectureError, Error
from ..syntax.tree import Body, Def, For, If, Input, Let, Line, Output, Statement
from .definitions import define, defined_keyword
from .keywords import Keywords
from .lines import LineExpander, placeholder_at
from .scope import Scope
from .surroundings import Faults, Surroundings
from .values import declared_shape

Sizes = tuple[int | str, ...]


class Expander:
    """Expands one text. Its inputs and outputs are here afterwards, the further ones by their paths."""

    def __init__(self, keywords: Keywords, text: Body) -> None:
        self.faults = Faults()
        self.input: Sizes | None = None
        self.inputs: dict[str, Sizes] = {}
        self.outputs: list[str] = []
        self.lines = LineExpander(keywords, self.faults, self.layers, text)
        self._input_place: Place | None = None

    def layers(self, body: Body, around: Surroundings) -> list[Layer]:
        layers: list[Layer] = []
        rest = iter(body)
        for statement in rest:
            if isinstance(statement, Line):
                layers.append(self.lines.layer(statement, rest, around))
                continue
            self.lines.forget_indentation()
            try:
                layers += self._directive(statement, around)
            except ArchitectureError:
                raise
            except Error as error:
                self.faults.add_error(error, _subject_of(statement), around)
                if isinstance(statement, For | If):
                    self.faults.lost_lines = True
                    layers.append(placeholder_at(around.used_at or statement.place))
        self.lines.forget_indentation()
        return layers

    def _directive(self, statement: Statement, around: Surroundings) -> list[Layer]:
        scope = around.scope
        if isinstance(statement, For):
            return self._loop(statement, around)
        if isinstance(statement, If):
            holds = scope.number_of(statement.condition.word, statement.place.line)
            return self.layers(statement.body if holds else statement.otherwise, around.deeper(scope=Scope(scope)))
        if isinstance(statement, Let):
            scope.let(statement)
        elif isinstance(statement, Def):
            if earlier := defined_keyword(statement.name, scope):
                line = earlier._definition.statement.place.line
                raise LayerError(f"{statement.name.word} is already defined on line {line}", help="choose another name")
            define(statement, scope)
        elif isinstance(statement, Input):
            self._input(statement, around)
        elif isinstance(statement, Output):
            self._output(around.names.reference(statement.name, scope, lines_are_missing=self.faults.lost_lines))
        return []

    def _loop(self, loop: For, around: Surroundings) -> list[Layer]:
        layers: list[Layer] = []
        for index in range(around.scope.rounds(loop)):
            self.lines.count_round(loop.place)
            around.names.running[loop] = index
            context = Context(loop.place, ((loop.variable.word, str(index)),), around.context)
            layers += self.layers(loop.body, around.deeper(scope=around.scope.in_round(loop, index), context=context))
        around.names.running.pop(loop, None)
        return layers

    def _input(self, statement: Input, around: Surroundings) -> None:
        if statement.name is None:
            if self._input_place:
                raise LayerError(
                    f"line {self._input_place.line} has given the input already", help="name a further one"
                )
            self._input_place, self.input = statement.place, declared_shape(statement.shape, around.scope, "TB")
            return
        try:
            named = around.names.new(statement.name)
        except LayerError as fault:
            self.faults.add_error(fault, statement.name, around)
            return
        around.names.add(statement.name, named)
        self.inputs[named.key] = ("?",) * 4
        self.inputs[named.key] = declared_shape(statement.shape, around.scope, "TBS")

    def _output(self, reference: Reference) -> None:
        if reference.key in self.outputs:
            raise LayerError(f"{reference} is an output already", help="remove this line")
        self.outputs.append(reference.key)


def _subject_of(statement: Statement) -> Place:
    """The word that an error in a directive is about."""
    match statement:
        case Let(value=place) | For(count=place) | If(condition=place) | Input(shape=place):
            return place
        case Def(name=place) | Output(name=place):
            return place
    return statement.place
