"""An editor with one open file, which drives the real language server over standard input."""

import asyncio
import re
import sys

import attrs
from lsprotocol import types
from pytest_lsp import ClientServerConfig, client_capabilities

PATIENCE = 60


class Editor:
    """Positions are given by text: `at("C |NFEAT")` is where the bar stands in the first match."""

    def __init__(self, folder, python=sys.executable, settings=None, encoding="utf-16"):
        self.folder, self._python, self._settings, self._encoding = folder, python, settings, encoding
        self.loop, self.uri, self.text, self._version = asyncio.new_event_loop(), None, "", 0

    def __enter__(self):
        capabilities = client_capabilities("neovim@v0.10.0")
        capabilities.general = types.GeneralClientCapabilities(position_encodings=[self._encoding])
        capabilities.workspace.inlay_hint = None
        self.client = self.wait(ClientServerConfig([str(self._python), "-m", "layerline", "lsp"]).start())
        self.wait(
            self.client.initialize_session(types.InitializeParams(capabilities, initialization_options=self._settings))
        )
        return self

    def __exit__(self, *_):
        self.wait(self.client.shutdown_session())
        self.wait(self.client.stop())
        self.loop.close()
        assert self.client.error is None

    def wait(self, awaitable):
        return self.loop.run_until_complete(asyncio.wait_for(awaitable, PATIENCE))

    def notify(self, method, params):
        """Gives the diagnostics that come back for the file as it now is."""

        async def exchange():
            self.client.protocol.notify(method, params)
            while True:
                answer = await self.client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
                if answer.uri == self.uri and answer.version in (self._version, None):
                    return list(answer.diagnostics)

        return self.wait(exchange())

    def open(self, text, name="network.arch"):
        if self.uri:
            self.notify(types.TEXT_DOCUMENT_DID_CLOSE, types.DidCloseTextDocumentParams(self.document))
        self.uri, self.text, self._version = (self.folder / name).as_uri(), text, self._version + 1
        item = types.TextDocumentItem(self.uri, "layerline", self._version, text)
        return self.notify(types.TEXT_DOCUMENT_DID_OPEN, types.DidOpenTextDocumentParams(item))

    def change(self, text):
        self.text, self._version = text, self._version + 1
        document = types.VersionedTextDocumentIdentifier(self._version, self.uri)
        params = types.DidChangeTextDocumentParams(document, [types.TextDocumentContentChangeWholeDocument(text)])
        return self.notify(types.TEXT_DOCUMENT_DID_CHANGE, params)

    def configure(self, **settings):
        params = types.DidChangeConfigurationParams({"layerline": settings})
        return self.notify(types.WORKSPACE_DID_CHANGE_CONFIGURATION, params)

    @property
    def document(self):
        return types.TextDocumentIdentifier(self.uri)

    def ask(self, method, at=None, **more):
        async def exchange():
            return await self.client.protocol.send_request_async(method, params)

        method = f"textDocument/{method}"
        params = types.METHOD_TO_TYPES[method][2](
            text_document=self.document, **({"position": self.at(at)} if at else {}), **more
        )
        return self.wait(exchange())

    def at(self, marked):
        return self.position(self.text.index(marked.replace("|", "")) + marked.index("|"))

    def position(self, offset):
        *above, before = re.split(r"\r\n|\r|\n", self.text[:offset])
        units = {"utf-8": len(before.encode()), "utf-16": len(before.encode("utf-16-le")) // 2}
        return types.Position(len(above), units.get(self._encoding, len(before)))

    def offset(self, position):
        offsets = (own for own in range(len(self.text) + 1) if self.text[own - 1 : own + 1] != "\r\n")
        return next(own for own in offsets if self.position(own) == position)

    def words(self, where):
        return self.text[self.offset(where.start) : self.offset(where.end)]

    @property
    def whole(self):
        return types.Range(types.Position(0, 0), self.position(len(self.text)))

    def edited(self, edits):
        text = self.text
        for edit in sorted(getattr(edits, "changes", {self.uri: edits})[self.uri], key=lambda own: own.range.start)[
            ::-1
        ]:
            text = text[: self.offset(edit.range.start)] + edit.new_text + text[self.offset(edit.range.end) :]
        return text

    def fixes(self, diagnostic):
        where = attrs.evolve(diagnostic.range, end=diagnostic.range.start)
        return self.ask("codeAction", range=where, context=types.CodeActionContext([diagnostic]))

    def with_hints(self):
        hints = self.ask("inlayHint", range=self.whole)
        return self.edited([types.TextEdit(types.Range(own.position, own.position), f"<{own.label}>") for own in hints])

    def completions(self, marked):
        """The labels that are offered once the text is `marked` without its bar."""
        self.open(marked.replace("|", ""))
        return [own.label for own in self.ask("completion", marked)]
