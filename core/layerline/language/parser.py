"""Lines to layers. A bad line becomes a diagnostic and a stand-in, so that one run finds every error."""

from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from ..contract.arguments import AXIS_RANGE, Lines, NameIn
from ..contract.faults import LayerError
from ..contract.grammar import Argument, arguments_of
from ..contract.layer import Layer, LayerSource, Pointwise, set_source
from ..diagnostics import Diagnostic, Place
from ..errors import ArchitectureError, Error, PluginError, UnknownNameError, describe
from ..limits import MAX_ERRORS, MAX_LAYERS, MAX_NESTING, MAX_TEXT_BYTES
from ..registry.entry import Entry
from ..registry.plugins import Plugins
from ..text import counted
from .architecture import Architecture, Unread, Variables
from .binding import bind
from .locate import diagnose
from .values import input_from, value_of
from .words import Word, lines_of_words, spanning


def parse_text(
    text: str,
    *,
    name: str,
    variables: Variables,
    dialect: str,
    input: str | Iterable[int | str] | None,
    plugins: Plugins,
    prefer: Mapping[tuple[str, str], str] | None = None,
) -> Architecture:
    """Parse as much as can be. `prefer` names the plugin for a `(registry, name)` that several provide."""
    if len(text) > MAX_TEXT_BYTES:
        raise Error(f"the text is larger than the limit of {MAX_TEXT_BYTES // 2**20} MiB", place=name)
    dialect = plugins.dialect(dialect)
    declared = None if input is None else input_from(input, variables)
    parser = _Parser(text, name, variables, dialect, plugins, prefer or {})
    layers = parser.layers(MAX_LAYERS, None, 0)
    if not layers:
        raise ArchitectureError.single(Place.start_of(name), "there are no layers here")
    errors, warnings = tuple(parser.errors), tuple(parser.warnings)
    return Architecture(layers, dialect, variables, declared, name, text, plugins, parser.providers, errors, warnings)


class _Parser:
    def __init__(
        self,
        text: str,
        file: str,
        variables: Variables,
        dialect: str,
        plugins: Plugins,
        prefer: Mapping[tuple[str, str], str],
    ) -> None:
        self._lines = lines_of_words(text, file)
        self._variables = variables
        self._dialect = dialect
        self._plugins = plugins
        self._prefer = prefer
        self._lookups: dict[tuple[str, str], Entry | Error] = {}
        self._unread_blocks: set[str] = set()
        self._just_ended: list[tuple[Place, int]] = []
        self.errors: list[Diagnostic] = []
        self.warnings: list[Diagnostic] = []
        self.providers: dict[tuple[str, str], Entry] = {}

    def layers(self, count: int, parent: type[Layer] | None, depth: int) -> tuple[Layer, ...]:
        """The next `count` layers, or as many as there are."""
        layers: list[Layer] = []
        while len(layers) < count and (words := next(self._lines, None)):
            self._warn_if_indented(words[0].value)
            layers.append(self._parse_line(words, parent, depth))
            if len(self.errors) > MAX_ERRORS:
                stop = Diagnostic("error", words[0].value, f"stopping here, after {MAX_ERRORS} errors")
                raise ArchitectureError([*self.errors[:MAX_ERRORS], stop])
        return tuple(layers)

    def _warn_if_indented(self, line: Place) -> None:
        """Warn of a line that follows a block and is indented as if it were inside."""
        ended, self._just_ended = self._just_ended, []
        for keyword, count in ended:
            if _indentation(line) > _indentation(keyword):
                block = f"the {keyword.word.upper()} on line {keyword.line}"
                message = f"this line is indented, but runs after {block}, which takes only {counted(count, 'line')}"
                advice = f"count it on line {keyword.line}, or indent it no further than that line"
                self.warnings.append(Diagnostic("warning", line, message, help=advice))
                return

    def _parse_line(self, words: list[Word], parent: type[Layer] | None, depth: int) -> Layer:
        keyword = spanning(words[0].name or words[0].value, words[0].value)
        if depth > MAX_NESTING:
            raise ArchitectureError.single(keyword, f"layers are nested deeper than the limit of {MAX_NESTING}")
        entry = self._look_up("layers", keyword)
        if entry is None:
            # It may be a misspelt block, whose inner lines would otherwise all be reported as outside a block.
            self._unread_blocks.add("")
            return _placeholder_at(keyword)
        layer = self._parse_arguments(entry.target, keyword, words[1:], depth)
        required_block = entry.target.within
        if required_block and not (parent and parent.token == required_block):
            if not self._unread_blocks & {required_block, ""}:
                self.errors.append(
                    Diagnostic("error", keyword, f"{entry.name} belongs inside a {required_block} block")
                )
            return _placeholder_at(keyword)
        if isinstance(layer, Unread):
            self._unread_blocks.add(entry.name)
        return layer

    def _parse_arguments(self, kind: type[Layer], keyword: Place, words: list[Word], depth: int) -> Layer:
        errors_before = len(self.errors)
        binding = bind(kind, keyword, words, self._is_keyword)
        self.errors += binding.errors
        values: dict[str, Any] = {}
        for argument, places in binding.given:
            items = tuple(self._parse_value(place, argument) for place in places)
            values[argument.field.name] = items if argument.many else items[0]
        if binding.rest:
            wrapped = next(argument for argument in arguments_of(kind) if argument.takes_rest)
            values[wrapped.field.name] = self._parse_line(binding.rest, None, depth + 1)
        if len(self.errors) > errors_before or any(isinstance(value, Unread) for value in values.values()):
            lacks_axis = len(binding.missing) == 1 and AXIS_RANGE in binding.missing[0].marks
            return _placeholder_at(keyword, Unread(issubclass(kind, Pointwise), bool(binding.missing), lacks_axis))

        source = LayerSource(keyword, {a.field.name: spanning(places[0], places[-1]) for a, places in binding.given})
        shortfall, holds_unread = None, False
        for argument in arguments_of(kind):
            if lines := argument.mark(Lines):
                known = {field.name: field.default for field in attrs.fields(kind)} | values
                count = sum(known[name] for name in lines.counts)
                held = values[argument.field.name] = self.layers(count, kind, depth + 1)
                if held and not self.errors:
                    self._just_ended.append((keyword, count))
                holds_unread = holds_unread or any(isinstance(layer, Unread) for layer in held)
                if len(held) < count:
                    shortfall = (
                        f"{kind.token} takes the next {counted(count, 'line')}, and the file ends after {len(held)}"
                    )
        try:
            layer = _construct(kind, values)
            if shortfall:
                raise LayerError(shortfall)
        except LayerError as fault:
            if not holds_unread:
                self.errors.append(diagnose(fault, keyword, source.arguments.get(fault.argument or "")))
            return _placeholder_at(keyword)
        set_source(layer, source)
        return layer

    def _parse_value(self, place: Place, argument: Argument) -> Any:
        if named := argument.mark(NameIn):
            return self._look_up(named.registry, place)
        try:
            return value_of(place.word, argument, self._variables)
        except LayerError as fault:
            self.errors.append(diagnose(fault, place, place))
            return None

    def _is_keyword(self, word: str) -> bool:
        keywords = self._plugins.table("layers", self._dialect)
        return word.upper() not in self._variables and word.rpartition(":")[2].casefold() in keywords

    def _look_up(self, kind: str, place: Place) -> Entry | None:
        key = kind, place.word
        if key not in self._lookups:
            prefer = self._prefer.get((kind, place.word.casefold()))
            try:
                self._lookups[key] = self._plugins.registry(kind, self._dialect).entry(
                    key[1], any_case=True, prefer=prefer
                )
            except (UnknownNameError, PluginError) as error:
                self._lookups[key] = error
        found = self._lookups[key]
        if isinstance(found, Entry):
            self.providers[kind, place.word.casefold()] = found
            return found
        self.errors += found.at(place).diagnostics
        return None


def _construct(kind: type[Layer], values: dict[str, Any]) -> Layer:
    fields = attrs.fields_dict(kind)
    try:
        return kind(**{fields[name].alias or name: value for name, value in values.items()})
    except LayerError:
        raise
    except Exception as error:
        # attrs' own validators put the field's name in quotes at the start of their message.
        message = str(error.args[0]) if isinstance(error, ValueError | TypeError) and error.args else describe(error)
        raise LayerError(message, argument=next((name for name in values if f"'{name}'" in message), None)) from error


def _indentation(place: Place) -> int:
    return len(place.text.removesuffix(place.text.lstrip()).expandtabs())


def _placeholder_at(keyword: Place, layer: Unread | None = None) -> Unread:
    layer = layer or Unread()
    set_source(layer, LayerSource(keyword))
    return layer
