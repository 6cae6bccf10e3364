"""The meaning of each word of a text. It reads line by line, so a half-typed line spoils only itself."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal

import attrs

from ..contract.arguments import NameIn
from ..contract.grammar import Argument
from ..contract.layer import Layer
from ..contract.names import Reference
from ..diagnostics import Place
from ..errors import Error
from ..language.expansion.binding import Binding, bind, without_tie
from ..language.expansion.definitions import define
from ..language.expansion.scope import HOLE, PLAIN_WORD, Scope
from ..language.syntax.expressions import FUNCTIONS, NAME, TERM
from ..language.syntax.statements import OPENING
from ..language.syntax.tree import Def
from ..language.syntax.words import Word, lines_of_words, pieces_of, spanning
from ..limits import MAX_NESTING
from ..registry.entry import Entry
from ..registry.plugins import Plugins
from .symbols import Region, Symbol

Kind = Literal["directive", "keyword", "block", "variable", "argument", "name", "word", "number"]

_FIXED_WORDS = (*FUNCTIONS, HOLE, "inf", "true", "false")


@attrs.frozen
class Call:
    """A keyword with its words. `layer` is None if the keyword is unknown, and `entry` if it is a block of the text."""

    keyword: Place
    words: Sequence[Word]
    layer: type[Layer] | None = None
    binding: Binding = attrs.Factory(Binding)
    entry: Entry | None = None
    block: Symbol | None = None

    def argument_of(self, word: Word) -> Argument | None:
        start, end = word.value.column, word.value.column + word.value.width
        return next((own for own, places in self.binding.given if any(start <= p.column < end for p in places)), None)


@attrs.define
class Token:
    """A word or a part of one. In a layer's line it has that `call`, and the `argument` that it gives or names."""

    place: Place
    kind: Kind
    symbol: Symbol | None = None
    call: Call | None = None
    argument: Argument | None = None


class Index:
    """`lines` has the words of each line that has any, and `calls` its keyword and then those that it wraps."""

    def __init__(self, text: str, plugins: Plugins, dialect: str) -> None:
        self.keywords = plugins.registry("layers", dialect)
        self._table = plugins.table("layers", dialect)
        self.file = self._region = Region()
        self.blocks: dict[str, Symbol] = {}
        self.lines: dict[int, list[Word]] = {}
        self.calls: dict[int, list[Call]] = {}
        self.tokens: list[Token] = []
        self._paths: list[tuple[Region, list[Token]]] = []
        with suppress(Error):
            self.lines = {words[0].value.line: words for words in lines_of_words(text, "")}
        for first, *rest in self.lines.values():
            if first.whole.word.startswith("."):
                self._directive(first.whole, rest)
            else:
                self._line([first, *rest])
        for region, parts in self._paths:
            self._follow(region, parts)
        self.tokens.sort(key=lambda own: (own.place.line, own.place.column))

    def token_at(self, line: int, column: int) -> Token | None:
        """The token that holds or touches the position before `column`, with the `@` of a name."""
        on_line = (own for own in self.tokens if own.place.line == line)
        near = [own for own in on_line if -(own.kind == "name") <= column - own.place.column <= own.place.width]
        return near[-1] if near else None

    def calls_in(self, words: Sequence[Word], region: Region) -> Iterator[Call]:
        """The calls of a line in `region`, whose `words` begin with its keyword."""

        def is_keyword(word: Place) -> bool:
            is_known = word.word.rpartition(":")[2].casefold() in self._table or self._block(word)
            return bool(is_known) and not region.variable(word.word, word.line)

        for _ in range(MAX_NESTING):
            keyword, entry = words[0].whole, None
            if not (block := self._block(keyword)) and keyword.word.rpartition(":")[2].casefold() in self._table:
                with suppress(Error):
                    entry = self.keywords.entry(keyword.word, any_case=True)
            layer = block.keyword if block else entry.target if entry else None
            binding = (
                bind(layer, keyword, without_tie(layer, words[1:], Scope())[0], is_keyword) if layer else Binding()
            )
            own = [word for word in words[1:] if not binding.rest or word.value.column < binding.rest[0].value.column]
            yield Call(keyword, own, layer, binding, entry, block)
            if not (words := binding.rest):
                return

    def _block(self, word: Place) -> Symbol | None:
        block = self.blocks.get(word.word.upper())
        return block if block and block.definitions[0].line < word.line else None

    def _directive(self, place: Place, words: list[Word]) -> None:
        directive, places = place.word.casefold(), [own for word in words for own in (word.name, word.value) if own]
        self.tokens.append(Token(place, "directive"))
        heading, around = spanning(place, places[-1] if places else place), self._region
        if directive in (".else", ".end") and around.outer:
            around.end, self._region = place.line, around.outer
        if directive in (*OPENING, ".else") and self._region.depth <= MAX_NESTING:
            self._region.inner.append(Region(directive, heading, self._region))
            self._region = self._region.inner[-1]
        if directive == ".def" and words:
            self._define_block(place, words[0].whole, words[1:])
            return
        if directive in (".let", ".for") and places:
            self._define(self._region.variables, "variable", places.pop(0))
        if directive == ".input" and places and places[0].word.startswith("@"):
            self._define_name(places.pop(0))
        for own in places:
            self._value(own, around, free="TBS" if directive == ".input" else "", is_any=directive == ".let")

    def _define(self, table: dict[str, Symbol], kind: Any, place: Place) -> Symbol:
        symbol = table.setdefault(place.word.casefold() if kind == "name" else place.word.upper(), Symbol(kind, []))
        symbol.definitions.append(place)
        self.tokens.append(Token(place, symbol.kind, symbol))
        return symbol

    def _define_name(self, word: Place) -> Symbol | None:
        found = pieces_of(word, rf"(?<=^@){NAME.pattern}")
        return self._define(self._region.owner.names, "name", found[0]) if found else None

    def _define_block(self, place: Place, name: Place, parameters: list[Word]) -> None:
        block = self._define(self.blocks, "block", name)
        block.inside = self._region
        if name.word.isprintable():
            block.keyword = define(Def(place, name, tuple(parameters), (), 0), Scope())
        for own in parameters:
            if own.name:
                self._value(own.value, self._region, is_any=True)
            self._define(self._region.variables, "argument", own.name or own.value)

    def _line(self, words: list[Word]) -> None:
        named = self._define_name(words.pop(0).whole) if words[0].whole.word.startswith("@") else None
        if not words:
            return
        calls = self.calls[words[0].value.line] = list(self.calls_in(words, self._region))
        if named and calls[0].block:
            named.inside = calls[0].block.inside
        for call in calls:
            self.tokens.append(Token(call.keyword, "block" if call.block else "keyword", call.block, call))
            for word in call.words:
                first, argument = len(self.tokens), call.argument_of(word)
                self._argument(word, argument, call.block)
                for token in self.tokens[first:]:
                    token.call, token.argument = call, argument

    def _argument(self, word: Word, argument: Argument | None, block: Symbol | None) -> None:
        if word.name:
            variables = block.inside.variables if block and block.inside else {}
            self.tokens.append(
                Token(word.name, "argument", variables.get(argument.field.name.upper()) if argument else None)
            )
        is_word = argument is not None and (argument.kind is str or argument.mark(NameIn) is not None)
        is_many = argument is not None and argument.many is not None
        for place in pieces_of(word.value, "[^,]+") if is_many else [word.value]:
            if is_word and not self._region.variable(place.word, place.line):
                self.tokens.append(Token(place, "word"))
            else:
                self._value(place, self._region, is_any=argument is None or argument.kind in (object, Reference))

    def _value(self, place: Place, region: Region, *, free: str = "", is_any: bool = False) -> None:
        """With `is_any`, a plain word that names no variable stands for itself. `free` are the letters of sizes."""
        if place.word.startswith("@"):
            parts = [Token(own, "name") for own in pieces_of(place, rf"(?<=[@.]){NAME.pattern}")]
            self._paths.append((region, parts))
            self.tokens += parts
            for index in pieces_of(place, r"(?<=\[)[^\[\]]+", within_brackets=True):
                self._terms(index, region, "")
        elif is_any and PLAIN_WORD.fullmatch(place.word) and not region.variable(place.word, place.line):
            self.tokens.append(Token(place, "variable" if place.word.isupper() else "word"))
        else:
            self._terms(place, region, free)

    def _terms(self, place: Place, region: Region, free: str) -> None:
        for own in pieces_of(place, TERM, within_brackets=True):
            symbol = None if own.word.upper() in tuple(free) else region.variable(own.word, own.line)
            is_fixed = own.word.casefold() in _FIXED_WORDS or own.word.upper() in tuple(free)
            kind: Kind = "number" if not NAME.match(own.word) else "word" if is_fixed else "variable"
            self.tokens.append(Token(own, symbol.kind if symbol else kind, symbol))

    def _follow(self, region: Region, parts: list[Token]) -> None:
        symbol: Symbol | None = None
        for number, part in enumerate(parts):
            inside = symbol.inside.names if symbol and symbol.inside else {}
            symbol = inside.get(part.place.word.casefold()) if number else region.name(part.place.word)
            part.symbol = symbol or (None if number else region.variable(part.place.word, part.place.line))
