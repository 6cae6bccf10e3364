"""What an editor draws over the text: inlay hints and the colours of words."""

from collections.abc import Iterator

from lsprotocol import types

from ..diagnostics import Place
from ..language.expansion.scope import NUMBER
from .document import Document

_TYPES = {
    "directive": "keyword",
    "keyword": "class",
    "block": "function",
    "variable": "variable",
    "argument": "parameter",
    "name": "decorator",
    "word": "enumMember",
    "number": "number",
    "comment": "comment",
}
LEGEND = types.SemanticTokensLegend(list(_TYPES.values()), ["declaration"])


def inlay_hints(document: Document, params: types.InlayHintParams) -> list[types.InlayHint]:
    lines = (own for own in document.index.lines if params.range.start.line <= own - 1 <= params.range.end.line)
    return [hint for line in lines for hint in _hints_on(document, line)]


def _hints_on(document: Document, line: int) -> Iterator[types.InlayHint]:
    for call in document.index.calls.get(line, ()):
        named = {word.value for word in call.words if word.name}
        for argument, (first, *_) in call.binding.given:
            is_bare = NUMBER.fullmatch(first.word) and not any(own.column == first.column for own in named)
            if is_bare:
                position = document.position(line, first.column)
                yield types.InlayHint(position, f"{argument.name}:", types.InlayHintKind.Parameter, padding_right=True)
    if output := document.checked.outputs.get(line):
        last = document.index.lines[line][-1].value
        position = document.position(line, last.column + last.width)
        yield types.InlayHint(position, output, types.InlayHintKind.Type, padding_left=True)


def semantic_tokens(document: Document, params: types.SemanticTokensParams) -> types.SemanticTokens:
    spans: list[tuple[Place, str, bool]] = []
    for token in document.index.tokens:
        place, has_sign = token.place, token.place.text[token.place.column - 2 : token.place.column - 1] == "@"
        whole = Place("", place.line, "", place.column - has_sign, place.width + has_sign)
        spans.append((whole, token.kind, bool(token.symbol and place in token.symbol.definitions)))
    for number in range(1, len(document.lines) + 1):
        code, sign, comment = document.line(number).partition("#")
        if sign:
            spans.append((Place("", number, "", len(code) + 1, len(comment) + 1), "comment", False))
    data, before = list[int](), types.Position(0, 0)
    for place, kind, is_definition in sorted(spans, key=lambda own: (own[0].line, own[0].column)):
        where = document.range(place)
        start = where.start.character - (before.character if where.start.line == before.line else 0)
        length = where.end.character - where.start.character
        data += [where.start.line - before.line, start, length, list(_TYPES).index(kind), int(is_definition)]
        before = where.start
    return types.SemanticTokens(data)
