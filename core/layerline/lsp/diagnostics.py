"""Errors and warnings, and their fixes."""

from collections.abc import Iterator

from lsprotocol import types

from ..contract.arguments import NameIn
from ..diagnostics import LINE_END, Diagnostic, Edit, Place, details_of
from ..errors import Error, UnknownNameError
from ..language.slips import meant_name
from ..text import printable
from .document import Document

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "note": types.DiagnosticSeverity.Information,
}


def diagnostics(document: Document) -> list[types.Diagnostic]:
    return [translated(document, own) for own in [*document.faults, *document.checked.diagnostics]]


def translated(document: Document, diagnostic: Diagnostic) -> types.Diagnostic:
    lines = [diagnostic.message, *details_of(diagnostic)]
    where = document.range(diagnostic.place or Place("", 1))
    return types.Diagnostic(where, printable("\n".join(lines)), _SEVERITIES[diagnostic.severity], source="layerline")


def quick_fixes(document: Document, params: types.CodeActionParams) -> list[types.CodeAction]:
    """Those of every diagnostic on the lines of the range, wherever the cursor is on them."""
    if params.context.only and types.CodeActionKind.QuickFix not in params.context.only:
        return []
    newline = found[0] if (found := LINE_END.search(document.text)) else "\n"
    return [
        types.CodeAction(
            title=printable(title[0].upper() + title[1:]),
            kind=types.CodeActionKind.QuickFix,
            diagnostics=[translated(document, diagnostic)],
            is_preferred=fix.is_certain,
            edit=types.WorkspaceEdit(
                {document.uri: [types.TextEdit(document.range(fix.place), fix.text.replace("\n", newline))]}
            ),
        )
        for diagnostic in document.checked.diagnostics
        if params.range.start.line <= diagnostic.line - 1 <= params.range.end.line
        for fix in _fixes(document, diagnostic)
        for title in [fix.advice if fix.place.line == diagnostic.line else diagnostic.help or fix.advice]
    ]


def _fixes(document: Document, diagnostic: Diagnostic) -> Iterator[Edit]:
    """The diagnostic's own or, for a name that a registry lacks, the one that it misspells or spells out."""
    if diagnostic.fix:
        yield diagnostic.fix
        return
    token = document.index.token_at(diagnostic.line, diagnostic.column)
    named = token.argument.mark(NameIn) if token and token.argument and token.kind == "word" else None
    if token and (named or token.kind == "keyword"):
        registry = document.plugins.registry(named.registry if named else "layers", document.dialect)
        try:
            registry.entry(token.place.word, any_case=True)
        except Error as error:
            close, word = error.close if isinstance(error, UnknownNameError) else (), token.place.word
            classes = {getattr(entry.target, "__name__", "").casefold(): entry.name for entry in registry.entries()}
            if close and (meant := classes.get(word.casefold()) or meant_name(word, close)):
                yield Edit(token.place, meant)
