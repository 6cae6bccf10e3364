"""Definitions, references, renaming and the outline."""

from collections.abc import Iterator

from lsprotocol import types

from ..diagnostics import Place, with_edits
from ..editor.index import Index
from ..editor.renaming import refuse_fixed_name, refuse_saved_name, renamed
from ..editor.symbols import Region
from ..errors import Error
from ..text import printable
from .document import Document


def definition(document: Document, params: types.DefinitionParams) -> types.Location | None:
    token = document.token_at(params.position)
    if not (token and token.symbol):
        return None
    return types.Location(document.uri, document.range(token.symbol.definition_for(token.place)))


def references(document: Document, params: types.ReferenceParams) -> list[types.Location]:
    if not (token := document.token_at(params.position)):
        return []
    # Keywords and variables from outside have no symbol, and go by their spelling.
    key = token.symbol or (token.kind, token.place.word.upper())
    places = [own.place for own in document.index.tokens if (own.symbol or (own.kind, own.place.word.upper())) == key]
    left_out = token.symbol.definitions if token.symbol and not params.context.include_declaration else ()
    return [types.Location(document.uri, document.range(own)) for own in places if own not in left_out]


def prepare_rename(document: Document, params: types.PrepareRenameParams) -> types.Range | None:
    token = document.token_at(params.position)
    if not (token and token.symbol):
        return None
    refuse_fixed_name(token.symbol)
    return document.range(token.place)


def rename(document: Document, params: types.RenameParams) -> types.WorkspaceEdit:
    def index_of(text: str) -> Index:
        return Index(text, document.plugins, document.dialect)

    token = document.token_at(params.position)
    if not (token and token.symbol):
        raise Error("only the blocks, variables and @names that this file defines can be renamed")
    edits = renamed(document.text, document.index, token.symbol, params.new_name, index_of)
    if document.weights and document.weights.is_file():
        before, after = map(document.report_as_saved, (document.text, with_edits(document.text, edits)))
        refuse_saved_name(token.symbol, before, after, document.weights)
    return types.WorkspaceEdit({document.uri: [types.TextEdit(document.range(own.place), own.text) for own in edits]})


def outline(document: Document, params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
    leaves: dict[Region, list[types.DocumentSymbol]] = {}
    for line, leaf in _leaves(document):
        leaves.setdefault(document.index.file.at(line), []).append(leaf)

    def inside(region: Region) -> list[types.DocumentSymbol]:
        found = list(leaves.get(region, ()))
        for own in region.inner:
            assert own.heading is not None
            words, end = document.index.lines[own.heading.line], own.end or len(document.lines)
            is_block = own.directive == ".def" and len(words) > 1
            name = words[1].whole if is_block else own.heading
            whole = types.Range(document.range(own.heading).start, document.range(Place("", end)).end)
            kind = types.SymbolKind.Function if is_block else types.SymbolKind.Namespace
            detail = printable(" ".join(word.whole.word for word in words[2:])) if is_block else None
            found.append(
                types.DocumentSymbol(
                    printable(name.word), kind, whole, document.range(name), detail, children=inside(own)
                )
            )
        return sorted(found, key=lambda symbol: symbol.range.start)

    return inside(document.index.file)


def _leaves(document: Document) -> Iterator[tuple[int, types.DocumentSymbol]]:
    """Each `.let` and each named line."""
    for token in document.index.tokens:
        place, words = token.place, document.index.lines[token.place.line]
        is_let = token.kind == "variable" and words[0].whole.word.casefold() == ".let"
        if token.symbol and (is_let or token.kind == "name") and place in token.symbol.definitions:
            name, kind = (
                (place.word, types.SymbolKind.Variable) if is_let else (f"@{place.word}", types.SymbolKind.Field)
            )
            rest = printable(" ".join(place.text[place.column - 1 + place.width :].partition("#")[0].split()))
            whole = document.range(Place("", place.line))
            yield place.line, types.DocumentSymbol(printable(name), kind, whole, document.range(place), rest)
