"""One line to one layer. A bad line becomes a diagnostic and a stand-in, so that one run finds every error."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs

from ...contract.arguments import AXIS_RANGE, Lines, NameIn
from ...contract.faults import LayerError
from ...contract.grammar import Argument, arguments_of, held_layers
from ...contract.layer import Context, Layer, LayerSource, Pointwise, references_of, set_source, source_of
from ...contract.names import INPUT, Reference
from ...contract.wiring import Wired, part_name
from ...diagnostics import Diagnostic, Place
from ...errors import ArchitectureError, Error, UnknownNameError
from ...limits import MAX_NESTING
from ...registry.entry import Plugin
from ...text import closest, counted, shortened
from ..architecture import Unread
from ..locate import diagnose
from ..slips import meant_name
from ..syntax.tree import Body, Def, Line, Statement, statements_in
from ..syntax.words import Word, indentation_of, spanning
from .binding import TIE, Binding, bind, without_tie
from .counting import Budget, length_of
from .deferred import Deferred, construct
from .definitions import Defined, Use
from .keywords import Keywords
from .naming import Named, Names
from .scope import HOLE
from .surroundings import Faults, Surroundings
from .values import value_of, word_of

Rest = Iterator[Statement]


class LineExpander:
    """`expand` gives the layers of a block's body, and `text` is the whole file."""

    def __init__(
        self, keywords: Keywords, faults: Faults, expand: Callable[[Body, Surroundings], list[Layer]], text: Body
    ) -> None:
        self._keywords, self._faults, self._expand = keywords, faults, expand
        self._blocks = {own.name.word.upper(): own for own in statements_in(text) if isinstance(own, Def)}
        self._budget = Budget()
        self._unread_blocks: set[str] = set()
        self._just_ended: list[tuple[Place, int]] = []
        self._unnamed_uses = 0
        self.is_plain = True
        """Whether the layers say all that their lines did: none uses a block, a `_` or a tie."""

    def count_round(self, loop: Place) -> None:
        # The count before the expansion cannot see a block that a plugin's keyword wraps.
        self._budget.add(loop, 0, 16)

    def forget_indentation(self) -> None:
        self._just_ended = []

    def layer(self, line: Line, rest: Rest, around: Surroundings, parent: type[Layer] | None = None) -> Layer:
        """The layer of `line`. One that takes the lines after it takes them from `rest`."""
        self._budget.add(line.place, 0, length_of(line) + 16)
        self._warn_if_indented(line.name or line.place, around)
        named = None
        if line.name:
            try:
                named = around.names.new(line.name)
            except LayerError as fault:
                self._faults.add_error(fault, line.name, around)
        layer = self._layer_of(line.words, rest, around, parent, named)
        if named and line.name and (source := source_of(layer)):
            if layer.within:
                self._faults.add_error(LayerError(f"{layer.token} has no output to name"), line.name, around)
            named.failed = isinstance(layer, Unread)
            set_source(layer, attrs.evolve(source, key=named.key, module=named.module))
            around.names.add(line.name, named)
        return layer

    def _warn_if_indented(self, line: Place, around: Surroundings) -> None:
        """Warn of a line that follows a block and is indented as if it were inside."""
        ended, self._just_ended = self._just_ended, []
        for keyword, count in ended:
            if indentation_of(line) > indentation_of(keyword):
                block = f"the {keyword.word.upper()} on line {keyword.line}"
                message = f"this line is indented, but runs after {block}, which takes only {counted(count, 'line')}"
                advice = f"count it on line {keyword.line}, or indent it no further than that line"
                self._faults.add(Diagnostic("warning", line, message, help=advice), around)
                return

    def _layer_of(
        self, words: Sequence[Word], rest: Rest, around: Surroundings, parent: type[Layer] | None, named: Named | None
    ) -> Layer:
        keyword = words[0].whole
        if around.depth > MAX_NESTING:
            message = f"layers are nested deeper than the limit of {MAX_NESTING}"
            raise ArchitectureError.single(around.used_at or keyword, message)
        try:
            kind, author = self._keywords.layer_class(keyword, around.scope, around.author)
        except Error as error:
            self._faults.add_error(self._with_file_blocks(error, keyword), keyword, around)
            # It may be a misspelt block, whose inner lines would otherwise all be reported as outside a block.
            self._unread_blocks.add("")
            return placeholder_at(around.used_at or keyword)
        before = self._faults.count
        own_words, tie = without_tie(kind, words[1:], around.scope)
        binding = bind(kind, keyword, own_words, lambda word: self._keywords.has(word, around.scope))
        for diagnostic in binding.errors:
            self._faults.add(diagnostic, around)
        source = self._source(keyword, binding, tie, around)
        if issubclass(kind, Defined):
            layer = self._use(kind, author, binding, source, around, named)
        else:
            layer = self._plugin_layer(kind, binding, source, rest, around, before)
        if kind.within and not (parent and parent.token == kind.within):
            if not self._unread_blocks & {kind.within, ""}:
                message = f"{kind.token} belongs inside a {kind.within} block"
                self._faults.add(Diagnostic("error", keyword, message), around)
            return placeholder_at(source.keyword)
        if isinstance(layer, Unread):
            self._unread_blocks.add(kind.token)
        return layer

    def _with_file_blocks(self, error: Error, keyword: Place) -> Error:
        """The error for an unknown keyword, made more exact where the file has a block of that name or a close one."""
        if not isinstance(error, UnknownNameError) or not self._blocks:
            return error
        if block := self._blocks.get(keyword.word.upper()):
            where = f"line {block.place.line}"
            if block.place.line < keyword.line:
                return LayerError(f"{keyword.word} is defined on {where}, under an .if that does not hold")
            return LayerError(f"{keyword.word} is used before {where}, which defines it", help="move that .def up")
        close = closest(keyword.word, [*list(self._blocks)[:1000], *error.close])
        if close and close[0] in self._blocks:
            message = f"{shortened(keyword.word)} is no keyword, and no block of this file; the closest is {close[0]}"
            return LayerError(message, suggest=meant_name(keyword.word, close, are_chosen=True))
        return error

    def _source(self, keyword: Place, binding: Binding, tie: Word | None, around: Surroundings) -> LayerSource:
        arguments = {own.field.name: spanning(places[0], places[-1]) for own, places in binding.given}
        origins = {}
        if around.context:
            found = {name: around.scope.find(place.word, place.line) for name, place in arguments.items()}
            origins = {name: own.origin for name, own in found.items() if own and own.is_argument and own.origin}
        reference = None
        if tie:
            arguments[TIE], reference, self.is_plain = tie.value, self._reference(tie.value, around), False
        if not (used_at := around.used_at):
            return LayerSource(keyword, arguments, around.context, origins, tie=reference)
        origins = {name: origin for name, origin in origins.items() if origin.file == used_at.file}
        return LayerSource(used_at, origins, around.context, origins, tie=reference, definition=keyword)

    def _use(
        self,
        kind: type[Defined],
        author: Plugin | None,
        binding: Binding,
        source: LayerSource,
        around: Surroundings,
        named: Named | None,
    ) -> Layer:
        definition, keyword = kind._definition, source.definition or source.keyword
        if binding.errors:
            return placeholder_at(source.keyword)

        def reference(place: Place) -> Reference:
            return around.names.reference(place, around.scope, lines_are_missing=self._faults.lost_lines)

        try:
            arguments = definition.scope_for(binding, around.scope, reference)
        except LayerError as fault:
            self._faults.add_error(fault, keyword, around)
            return placeholder_at(source.keyword)
        self.is_plain, self._unnamed_uses = False, self._unnamed_uses + (not named)
        prefix = f"{named.key}." if named else f"#{self._unnamed_uses}."
        names = Names(prefix, definition.names, None if author else around.names.outermost)
        values = tuple((name, str(value)) for name, value in arguments.values.items())
        inside = around.deeper(
            scope=arguments.scope,
            names=names,
            context=Context(keyword, values, around.context, kind.token),
            author=author,
            used_at=source.keyword if author else None,
        )
        use = Use(kind.token, tuple(self._expand(definition.statement.body, inside)))
        set_source(use, attrs.evolve(source, input_key=prefix + INPUT))
        if named:
            named.inside = names
        return use

    def _plugin_layer(
        self, kind: type[Layer], binding: Binding, source: LayerSource, rest: Rest, around: Surroundings, before: int
    ) -> Layer:
        values: dict[str, Any] = {}
        for argument, places in binding.given:
            items = tuple(self._value(place, argument, kind, around) for place in places)
            values[argument.field.name] = items if argument.many else items[0]
        if binding.rest:
            wrapped = next(argument for argument in arguments_of(kind) if argument.takes_rest)
            values[wrapped.field.name] = self._layer_of(binding.rest, rest, around.deeper(), None, None)
        if self._faults.count > before or any(isinstance(value, Unread) for value in values.values()):
            # A layer that takes several axes is as likely meant for time as for the features.
            lacks_axis = [AXIS_RANGE in argument.marks and not argument.many for argument in binding.missing] == [True]
            unread = Unread(issubclass(kind, Pointwise), bool(binding.missing), lacks_axis)
            return placeholder_at(source.keyword, unread)

        held: list[Layer] = [value for value in values.values() if isinstance(value, Layer)]
        wraps_deferred = not issubclass(kind, Wired) and any(isinstance(own, Deferred) for own in held)
        is_deferred = wraps_deferred or ... in values.values()
        try:
            shortfall = self._take_lines(kind, values, held, source, rest, around)
            layer = Deferred(kind, tuple(sorted(values.items()))) if is_deferred else construct(kind, values)
            if shortfall:
                raise LayerError(shortfall)
            if not (issubclass(kind, Wired) or kind.within):
                _refuse_composed_lines(kind, held[1:] if wraps_deferred else held)
        except LayerError as fault:
            if isinstance(fault, _DirectiveAmongLines):
                self._faults.lost_lines = True
                self._faults.add(diagnose(fault, fault.place, None), around)
            elif not any(isinstance(own, Unread) for own in held):
                word = source.arguments.get(fault.argument or "")
                self._faults.add(diagnose(fault, source.definition or source.keyword, word), around)
            return placeholder_at(source.keyword)
        if inner := next(filter(None, map(_fixed_module, held)), None):
            # The weights of a named line must not be renamed when lines come before the block that holds it.
            source = attrs.evolve(source, module=f"_{part_name(kind.token, 0).removesuffix('0')}{inner}")
        set_source(layer, source)
        return layer

    def _take_lines(
        self,
        kind: type[Layer],
        values: dict[str, Any],
        held: list[Layer],
        source: LayerSource,
        rest: Rest,
        around: Surroundings,
    ) -> str | None:
        """Add the lines that the layer takes to `values` and `held`. Gives the complaint if there are too few."""
        shortfall, keyword = None, source.definition or source.keyword
        for argument in arguments_of(kind):
            if not (lines := argument.mark(Lines)):
                continue
            known = {field.name: field.default for field in attrs.fields(kind)} | values
            count, taken = sum(known[name] for name in lines.counts), list[Layer]()
            takes = f"{kind.token} takes the next {counted(count, 'line')}"
            while len(taken) < count and (statement := next(rest, None)):
                if not isinstance(statement, Line):
                    raise _DirectiveAmongLines(statement.place, f"the {kind.token} on line {keyword.line}", count)
                taken.append(self.layer(statement, rest, around.deeper(), kind))
            values[argument.field.name] = tuple(taken)
            held += taken
            if taken and not self._faults.count:
                self._just_ended.append((keyword, count))
            if len(taken) < count:
                shortfall = f"{takes}, and {'its block' if around.context else 'the file'} ends after {len(taken)}"
        return shortfall

    def _value(self, place: Place, argument: Argument, kind: type[Layer], around: Surroundings) -> Any:
        scope = around.scope
        if argument.kind is Reference:
            return self._reference(place, around)
        try:
            if named := argument.mark(NameIn):
                word = word_of(place, scope)
                return self._keywords.entry(named.registry, word if word[0].isalpha() else place.word, around.author)
            if argument.kind is not str and word_of(place, scope) == HOLE and not scope.find(HOLE, place.line):
                _refuse_hole(argument, kind)
                self.is_plain = False
                return ...
            return value_of(place, argument, scope)
        except Error as error:
            self._faults.add_error(error, place, around)
            return None

    def _reference(self, place: Place, around: Surroundings) -> Reference | None:
        try:
            return around.names.reference(place, around.scope, lines_are_missing=self._faults.lost_lines)
        except LayerError as fault:
            self._faults.add_error(fault, place, around)
            return None


class _DirectiveAmongLines(LayerError):
    def __init__(self, place: Place, block: str, count: int) -> None:
        message = f"a directive cannot stand among the {counted(count, 'line')} of {block}"
        super().__init__(message, help="move it out, or into a .def, whose use counts as one line")
        self.place = place


def _refuse_hole(argument: Argument, kind: type[Layer]) -> None:
    counts = {name for own in arguments_of(kind) if (lines := own.mark(Lines)) for name in lines.counts}
    if argument.kind is not int or argument.many or argument.choices or kind.within or argument.field.name in counts:
        raise LayerError(f"the input does not decide {argument.name}, so it cannot be {HOLE}", help="write its value")


def _refuse_composed_lines(kind: type[Layer], held: Sequence[Layer]) -> None:
    """A layer that is no `Block` builds and runs what it holds by itself, where the rest of the network is unknown."""
    for layer in held:
        source = source_of(layer)
        if isinstance(layer, Use | Deferred) or references_of(layer) or (source and (source.key or source.tie)):
            message = f"{kind.token} holds only plain layers, with no block, name, tie or {HOLE}"
            raise LayerError(message, layer=layer)
        _refuse_composed_lines(kind, held_layers(layer))


def _fixed_module(layer: Layer) -> str | None:
    source = source_of(layer)
    return source.module if source else None


def placeholder_at(keyword: Place, layer: Unread | None = None) -> Unread:
    layer = layer or Unread()
    set_source(layer, LayerSource(keyword))
    return layer
