"""One version of an open file, and the translation between its places and the protocol's positions."""

import re
from functools import cached_property
from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path

from .. import api
from ..analysis.report import Report
from ..diagnostics import LINE_END, Diagnostic, Place
from ..editor.checking import Checked
from ..editor.index import Index, Token
from ..editor.settings import Settings
from ..errors import Error
from ..model.saving.sources import MANIFEST, NETWORK, PART_FILES, WEIGHTS
from ..registry.plugins import default_plugins
from ..registry.registry import DEFAULT_DIALECT

_DECLARING = re.compile(r"^[\ufeff\s]*\.|NFEAT|NLABEL", re.IGNORECASE)
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Document:
    """`encoding` is the one in whose units the editor counts columns. `faults` are those of the settings."""

    def __init__(self, uri: str, text: str, encoding: str, fallback: Settings) -> None:
        self.uri, self.text, self.plugins = uri, text, default_plugins()
        self.lines: list[str] = LINE_END.split(text)[::2]
        self._codec, self._unit = _CODECS[encoding]
        path = Path(own) if uri.startswith("file:") and (own := to_fs_path(uri)) else None
        self.name, self.faults = path.name if path else "<text>", list[Diagnostic]()
        self._own, self._fallback = Settings(), fallback
        self.weights = path.with_name(WEIGHTS) if path and path.name in (NETWORK, *PART_FILES.values()) else None
        """Where the model's weights are, if the file is part of a model folder."""
        try:
            self._own = Settings.beside(path, text)
        except Error as error:
            self._complain(f"{MANIFEST} is not used", error)
        self.dialect = DEFAULT_DIALECT
        try:
            self.dialect = self.plugins.dialect(self._own.dialect or fallback.dialect or DEFAULT_DIALECT)
        except Error as error:
            self._complain("the dialect is not used", error)

    @cached_property
    def index(self) -> Index:
        return Index(self.text, self.plugins, self.dialect)

    @cached_property
    def _declarations(self) -> Index:
        """An index of only the lines that checking needs one for, which saves a third of its time."""
        return Index("\n".join(own if _DECLARING.search(own) else "" for own in self.lines), self.plugins, self.dialect)

    @cached_property
    def settings(self) -> Settings:
        starts = ([own.whole.word.casefold() for own in words[:2]] for words in self._declarations.lines.values())
        has_input = any(own[0] == ".input" and not own[-1].startswith("@") for own in starts)
        merged = self._own.over(self._fallback, self._declarations.file.variables, has_input)
        return Settings(merged.variables, self.dialect, merged.input)

    @cached_property
    def checked(self) -> Checked:
        return Checked(self.text, self.name, self._declarations, self.settings, self.plugins)

    def report_as_saved(self, text: str) -> Report:
        """The check of `text` with the settings of the model's folder alone, as `layerline.load` would read it."""
        saved = self._own
        return api.check_text(text, variables=saved.variables, dialect=self.dialect, input=saved.input)

    def line(self, number: int) -> str:
        """A line as places count it: from 1, and without a byte order mark."""
        return self.lines[number - 1].removeprefix("\ufeff") if 0 < number <= len(self.lines) else ""

    def position(self, line: int, column: int) -> types.Position:
        line = min(max(line, 1), len(self.lines))
        whole = self.lines[line - 1]
        return types.Position(line - 1, self.units(whole[: column - 1 + whole.startswith("\ufeff")]))

    def units(self, text: str) -> int:
        """The text's length, as the editor counts."""
        return len(text.encode(self._codec, "surrogatepass")) // self._unit

    def range(self, place: Place) -> types.Range:
        """A place without a column is its whole line."""
        column, width = (place.column, place.width) if place.column else (1, len(self.line(place.line)))
        return types.Range(self.position(place.line, column), self.position(place.line, column + width))

    def cursor(self, position: types.Position) -> tuple[int, int]:
        """The line, and the column of the character after the position."""
        whole = self.lines[position.line] if position.line < len(self.lines) else ""
        before = whole.encode(self._codec, "surrogatepass")[: position.character * self._unit]
        return position.line + 1, len(before.decode(self._codec, "replace").removeprefix("\ufeff")) + 1

    def token_at(self, position: types.Position) -> Token | None:
        return self.index.token_at(*self.cursor(position))

    def _complain(self, subject: str, error: Error) -> None:
        self.faults.append(Diagnostic("warning", Place(self.name, 1), f"{subject}: {error.diagnostic.message}"))
