"""Hover, signature help and completion."""

import re
from collections.abc import Iterable, Iterator

import attrs
from lsprotocol import types
from lsprotocol.types import CompletionItemKind as Kind

from ..contract.arguments import NameIn
from ..contract.grammar import Argument, arguments_of, arguments_on_line, description_of, usage_of
from ..contract.names import INPUT, Reference
from ..diagnostics import Place
from ..editor.index import Call
from ..editor.symbols import Region
from ..language.expansion.binding import TIE
from ..language.syntax.statements import USAGES
from ..language.syntax.words import lines_of_words
from ..limits import MAX_LINE_LENGTH
from ..text import printable
from .descriptions import code, markdown, of_argument, of_keyword, of_symbol, prose
from .document import Document

_Choice = tuple[str, Kind, str]
_FROM_OUTSIDE = {"NFEAT": "the number of input features", "NLABEL": "the number of output classes"}


def hover(document: Document, params: types.HoverParams) -> types.Hover | None:
    if not (token := document.token_at(params.position)):
        return None
    word, call, argument, parts = token.place.word, token.call, token.argument, list[str]()
    if token.kind == "directive" and word.casefold() in USAGES:
        parts.append(code(USAGES[word.casefold()]))
    elif token.kind == "keyword" and call and call.entry:
        parts += of_keyword(call.entry, document.dialect)
    elif token.symbol:
        parts += of_symbol(document, token.symbol, token.symbol.definition_for(token.place).line)
    is_global = token.kind == "variable" and token.symbol in (None, document.index.file.variables.get(word.upper()))
    if is_global and word.upper() in document.settings.variables:
        parts += [code(f"{word} = {document.settings.variables[word.upper()]}"), "From model.json or the settings."]
    if argument and (named := argument.mark(NameIn)):
        entries = document.plugins.table(named.registry, document.dialect).get(word.casefold(), ())
        parts += [prose(f"`{own.name}`: {own.summary}") for own in entries]
    if argument:
        parts.append(of_argument(argument))
    return types.Hover(markdown(*parts), document.range(token.place)) if parts else None


@attrs.frozen
class _Cursor:
    """What stands before the cursor. `partial` is the word being typed, and `call` has a number in its place."""

    partial: Place
    region: Region
    first: str
    call: Call | None
    argument: Argument | None
    is_named: bool

    @classmethod
    def at(cls, document: Document, position: types.Position) -> "_Cursor | None":
        line, column = document.cursor(position)
        before, region = document.line(line)[: column - 1], document.index.file.at(line)
        if "#" in before or len(before) > MAX_LINE_LENGTH // 2:
            return None
        typed = re.findall(r"(?:^\s*(\.\w*)|(\w*))$", before)[0]
        partial = Place("", line, before, column - len("".join(typed)), len("".join(typed)))
        start = before[: partial.column - 1]
        closing = ")" * (start.count("(") - start.count(")")) + "]" * (start.count("[") - start.count("]"))
        words = next(lines_of_words("\n" * (line - 1) + start + "0" + closing, ""))
        first, rest = words[0].whole.word, words[words[0].whole.word.startswith("@") :]
        call = list(document.index.calls_in(rest, region))[-1] if rest and not first.startswith(".") else None
        return cls(partial, region, first, call, call.argument_of(words[-1]) if call else None, bool(words[-1].name))

    @property
    def start(self) -> str:
        return self.partial.text[: self.partial.column - 1]

    @property
    def is_at_keyword(self) -> bool:
        return self.call is not None and self.call.keyword.column == self.partial.column


def signature_help(document: Document, params: types.SignatureHelpParams) -> types.SignatureHelp | None:
    cursor = _Cursor.at(document, params.position)
    if not (cursor and cursor.call and (layer := cursor.call.layer)):
        return None
    label, arguments = printable(usage_of(layer)), arguments_on_line(layer)
    parameters, end = [], len(layer.token)
    for own in arguments:
        start, end = end + 1, end + 1 + len(printable(own.usage))
        span = document.units(label[:start]), document.units(label[:end])
        parameters.append(types.ParameterInformation(span, markdown(of_argument(own))))
    active = next((number for number, own in enumerate(arguments) if own is cursor.argument), len(arguments))
    summary = markdown(prose(description_of(layer)))
    return types.SignatureHelp([types.SignatureInformation(label, summary, parameters)], 0, active)


def completion(document: Document, params: types.CompletionParams) -> list[types.CompletionItem]:
    if not (cursor := _Cursor.at(document, params.position)):
        return []
    # An editor filters by the text that an item replaces, and a name's label begins with its sign.
    has_sign = cursor.start.endswith("@")
    where = document.range(
        Place("", cursor.partial.line, "", cursor.partial.column - has_sign, cursor.partial.width + has_sign)
    )
    choices = {label: (kind, detail) for label, kind, detail in reversed(list(_choices(document, cursor)))}
    return [
        types.CompletionItem(
            label, kind=kind, detail=printable(detail), sort_text=f"{rank:05}", text_edit=types.TextEdit(where, label)
        )
        for rank, (label, (kind, detail)) in enumerate(reversed(choices.items()))
    ]


def _choices(document: Document, cursor: _Cursor) -> Iterator[_Choice]:
    line, call, argument = cursor.partial.line, cursor.call, cursor.argument
    is_first_word = not re.search(r"\S\s", cursor.start)
    if is_first_word and cursor.first.startswith("@"):
        return
    if path := re.search(r"@((?:\w+(?:\[[^][]*\])*\.)*)$", cursor.start):
        yield from _names(document, cursor, re.findall(r"(\w+)[^.]*\.", path[1]))
        return
    if cursor.is_at_keyword:
        if not cursor.partial.word.startswith("."):
            yield from _keywords(document, line)
        yield from ((name, Kind.Keyword, usage) for name, usage in USAGES.items() if is_first_word)
        return
    begins_word = cursor.start[-1:].isspace() or (cursor.is_named and cursor.start.endswith("="))
    is_tie = re.search(rf"\b{TIE}\s*=\s*$", cursor.start, re.IGNORECASE)
    if begins_word and (is_tie or cursor.first.casefold() == ".output" or (argument and argument.kind is Reference)):
        yield from _names(document, cursor, ())
    elif argument and (named := argument.mark(NameIn)):
        entries = document.plugins.registry(named.registry, document.dialect).entries()
        yield from ((own.name, Kind.EnumMember, own.summary) for own in entries)
    elif argument and argument.choices:
        yield from ((str(own), Kind.EnumMember, argument.name) for own in argument.choices)
    if argument is None or argument.kind is not Reference:
        yield from _variables(document, cursor)
    if call and call.layer and begins_word and not cursor.is_named:
        given = {own.name for own, places in call.binding.given if places[0].column < cursor.partial.column}
        free = (own for own in arguments_of(call.layer) if not (own.takes_lines or own.takes_rest or own.name in given))
        yield from ((f"{own.name}=", Kind.Property, own.mark(str) or own.accepts) for own in free)
        yield f"{TIE}=", Kind.Property, "use the weights of a named line"


def _keywords(document: Document, line: int) -> Iterator[_Choice]:
    for block in document.index.blocks.values():
        if block.keyword and block.inside and (block.inside.end or line) < line:
            yield block.name, Kind.Function, usage_of(block.keyword)
    yield from ((own.name, Kind.Class, own.summary) for own in document.index.keywords.entries())


def _variables(document: Document, cursor: _Cursor) -> Iterator[_Choice]:
    for symbol in cursor.region.variables_at(cursor.partial.line):
        yield symbol.name, Kind.Variable, document.line(symbol.definition_for(cursor.partial).line).strip()
    yield from ((name, Kind.Variable, str(value)) for name, value in document.settings.variables.items())
    yield from ((name, Kind.Variable, meaning) for name, meaning in _FROM_OUTSIDE.items())


def _names(document: Document, cursor: _Cursor, path: Iterable[str]) -> Iterator[_Choice]:
    """Those that are seen here or, after a `path`, those inside the block that it leads to."""
    line, sign, owner = cursor.partial.line, "@", cursor.region.owner
    symbols = [own for region in (owner, document.index.file) for own in region.names.values()]
    # A later line of a loop is seen from the next round on.
    loops = [own.end or len(document.lines) for own in cursor.region.outwards() if own.directive == ".for"]
    symbols = [own for own in symbols if own.definitions[0].line < max([line, *loops])]
    for part in path:
        inside = next((own.inside for own in symbols if own.name.casefold() == part.casefold()), None)
        sign, symbols = "", list(inside.names.values()) if inside else []
    yield from ((sign + own.name, Kind.Reference, document.line(own.definitions[0].line).strip()) for own in symbols)
    if sign or symbols:
        yield sign + INPUT, Kind.Reference, "the input"
