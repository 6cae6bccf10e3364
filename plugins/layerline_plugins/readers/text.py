"""The reader `text`."""

import os
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from layerline import ReaderSpec
from layerline.files import StrPath, read_text
from layerline.text import closest, listed, shortened

from .tables.rows import SettingError, cell, cell_error

UNITS = ("letters", "words", "label")


class TextReader(ReaderSpec):
    """A cell as int64 class ids. `tokens` is a tokens file or its lines; tokens on one line share its class.

    `unit` says what one id stands for: each of the `letters`, with `separator` between words, each of the `words`,
    or the whole cell as one `label`.
    """

    def __init__(
        self,
        input_key: str,
        output_key: str | None = None,
        tokens: StrPath | Iterable[str] = (),
        unit: str = "letters",
        separator: str = "|",
    ) -> None:
        super().__init__(input_key, input_key if output_key is None else output_key)
        if unit not in UNITS:
            raise SettingError(f"unit must be {listed(UNITS, 'or')}, not {unit!r}")
        self.unit = unit
        self.separator = separator
        lines = filter(str.strip, read_text(tokens).split("\n")) if isinstance(tokens, str | os.PathLike) else tokens
        self._ids: dict[str, int] = {}
        for index, line in enumerate(lines):
            for token in split_text(line, "label" if unit == "label" else "words") or [line]:
                if self._ids.setdefault(token, index) != index:
                    raise SettingError(f"the token {shortened(token)!r} is listed twice")
        if not self._ids:
            raise SettingError("the text reader needs tokens: a tokens file, or a list of them")

    def __call__(self, row: Mapping[str, Any]) -> dict[Any, Any]:
        written = cell(row, self.input_key)
        if not isinstance(written, str | int):
            raise cell_error(self.input_key, f"the cell must be text, and is {shortened(repr(written))}")
        tokens = split_text(str(written), self.unit, " " if " " in self._ids else self.separator)
        if self.unit == "label" and not tokens:
            raise cell_error(self.input_key, "the cell has no label")
        for token in tokens:
            if token not in self._ids:
                close = "".join(f"; the closest is {name!r}" for name in closest(token, self._ids)[:1])
                raise cell_error(self.input_key, f"{shortened(token)!r} is not among the tokens{close}")
        return {self.output_key: np.array([self._ids[token] for token in tokens], np.int64)}


def split_text(text: str, unit: str, separator: str = "|") -> list[str]:
    """The tokens that `text` is made of, with accents composed."""
    words = unicodedata.normalize("NFC", text).split()
    if unit == "letters":
        return [token for word in words for token in (*filter(None, [separator]), *word)][bool(separator) :]
    return [" ".join(words)] if words and unit == "label" else words
