"""The server: the open files, the settings, and which function answers each request."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

import importlib_metadata
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from ..diagnostics import Diagnostic, Place
from ..editor.formatting import formatted
from ..editor.settings import Settings
from ..errors import Error, describe
from ..text import printable
from . import annotations, assistance, navigation
from .diagnostics import diagnostics, quick_fixes, translated
from .document import Document

_SECTION = "layerline"
# Changes that arrive within this time are checked once.
_SETTLING_SECONDS = 0.005


class Server(LanguageServer):
    def __init__(self) -> None:
        # With whole texts, no line ending or column of an edit can be misread.
        version, whole = importlib_metadata.version(_SECTION), types.TextDocumentSyncKind.Full
        super().__init__(_SECTION, version, text_document_sync_kind=whole)
        self._settings = Settings()
        # These go by the address with which the editor opened the file. pygls's own keys have its escapes undone.
        self._documents: dict[str, Document] = {}
        self._pending: dict[str, asyncio.TimerHandle] = {}

    def open_files(self) -> list[str]:
        return [document.uri for document in self.workspace.text_documents.values()]

    def opened_as(self, uri: str) -> str:
        """The address of a file as it was spelled when it was opened: `c:` and `c%3A` are the same drive."""
        return self.workspace.get_text_document(uri).uri

    def document(self, uri: str) -> Document:
        if uri not in self._documents:
            text, encoding = self.workspace.get_text_document(uri).source, self.workspace.position_encoding
            name = types.PositionEncodingKind(encoding or "utf-16").value
            self._documents[uri] = Document(uri, text, name, self._settings)
        return self._documents[uri]

    def forget(self, uri: str) -> None:
        self._documents.pop(uri, None)
        if pending := self._pending.pop(uri, None):
            pending.cancel()

    def check_soon(self, uri: str) -> None:
        self.forget(uri)
        self._pending[uri] = asyncio.get_running_loop().call_later(_SETTLING_SECONDS, self._publish, uri)

    def check_all(self) -> None:
        for uri in self.open_files():
            self.check_soon(uri)
        workspace = self.client_capabilities.workspace
        if workspace and workspace.inlay_hint and workspace.inlay_hint.refresh_support:
            self.workspace_inlay_hint_refresh(None)

    def configure(self, data: object) -> None:
        """The settings may stand alone or under the server's name. Without any, the present ones stay."""
        if not (own := data.get(_SECTION, data) if isinstance(data, dict) else data):
            return
        try:
            self._settings = Settings.of(own)
        except Error as error:
            self.warn(f"the settings of Layerline are not used: {error}")

    def warn(self, message: str) -> None:
        self.window_show_message(types.ShowMessageParams(types.MessageType.Warning, printable(message)))

    def _publish(self, uri: str) -> None:
        if uri not in self.open_files():
            return
        document, version = self.document(uri), self.workspace.get_text_document(uri).version
        try:
            found = diagnostics(document)
        except (Exception, SystemExit) as error:
            message = f"the text could not be checked: {describe(error)}"
            found = [translated(document, Diagnostic("error", Place("", 1), message))]
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, found, version))


server = Server()


@server.feature(types.INITIALIZE)
def _initialize(params: types.InitializeParams) -> None:
    server.configure(params.initialization_options)


@server.feature(types.INITIALIZED)
async def _initialized(params: types.InitializedParams) -> None:
    await _ask_for_settings()


@server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
async def _settings_changed(params: types.DidChangeConfigurationParams) -> None:
    if params.settings:
        server.configure(params.settings)
        server.check_all()
    else:
        await _ask_for_settings()


async def _ask_for_settings() -> None:
    workspace = server.client_capabilities.workspace
    if workspace and workspace.configuration:
        wanted = types.ConfigurationParams([types.ConfigurationItem(section=_SECTION)])
        for answer in filter(None, await server.workspace_configuration_async(wanted)):
            server.configure(answer)
            server.check_all()


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def _changed(params: Any) -> None:
    server.check_soon(server.opened_as(params.text_document.uri))


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: types.DidCloseTextDocumentParams) -> None:
    server.forget(params.text_document.uri)
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, []))


def _formatting(document: Document, params: types.DocumentFormattingParams) -> list[types.TextEdit]:
    try:
        text = formatted(document.text, document.name, document.plugins, document.dialect)
    except Error:
        # Editors format on saving, and the fault is already shown.
        return []
    whole = types.Range(types.Position(0, 0), document.range(Place("", len(document.lines))).end)
    return [types.TextEdit(whole, text)] if text != document.text else []


def _answer(method: str, function: Callable[[Document, Any], object], options: object = None) -> None:
    @server.feature(method, options)
    def answer(params: Any) -> object:
        uri = server.opened_as(params.text_document.uri)
        if uri not in server.open_files():
            return None
        try:
            return function(server.document(uri), params)
        except (Exception, SystemExit) as error:
            if isinstance(error, Error) and function in (navigation.rename, navigation.prepare_rename):
                raise JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed.value) from None
            logging.getLogger(__name__).exception("%s failed", method)
            return None


_answer(types.TEXT_DOCUMENT_CODE_ACTION, quick_fixes, types.CodeActionOptions([types.CodeActionKind.QuickFix]))
_answer(types.TEXT_DOCUMENT_INLAY_HINT, annotations.inlay_hints)
_answer(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, annotations.semantic_tokens, annotations.LEGEND)
_answer(types.TEXT_DOCUMENT_HOVER, assistance.hover)
_answer(types.TEXT_DOCUMENT_SIGNATURE_HELP, assistance.signature_help, types.SignatureHelpOptions([" ", "="]))
_answer(types.TEXT_DOCUMENT_COMPLETION, assistance.completion, types.CompletionOptions(["@", ".", "="]))
_answer(types.TEXT_DOCUMENT_DEFINITION, navigation.definition)
_answer(types.TEXT_DOCUMENT_REFERENCES, navigation.references)
_answer(types.TEXT_DOCUMENT_PREPARE_RENAME, navigation.prepare_rename)
_answer(types.TEXT_DOCUMENT_RENAME, navigation.rename)
_answer(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, navigation.outline)
_answer(types.TEXT_DOCUMENT_FORMATTING, _formatting)
