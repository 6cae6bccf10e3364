"""From a row to what the network takes: frames of features, or token ids."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch

from layerline import Error

from ...readers import AudioReader
from ...readers.rows import Row, cell, cell_error
from ...readers.text import pieces
from ..features import Features
from ..settings import FeatureSettings
from .columns import Column
from .flagsfile import Flags

UNKNOWN, END = "<unk>", "</s>"


class Inputs:
    """Columns of numbers, side by side. One that has a single frame is repeated along the others."""

    vocabulary: list[str] | None = None
    """The tokens that ids stand for, where the input is text."""

    def __init__(self, columns: Sequence[Column], flags: Flags) -> None:
        self.columns = columns
        sounds = any(column.reader == "audio" for column in columns)
        self.features = Features(FeatureSettings.from_flags(flags.values)) if sounds else None
        rate = {"sample_rate": self.features.settings.rate} if self.features else {}
        self._readers = [column.made(**(rate if column.reader == "audio" else {})) for column in columns]

    def load(self, row: Row) -> torch.Tensor:
        """`(T, NFEAT)` floats, or `(T,)` integers."""
        parts = [self._part(c, c.read(reader, row)) for c, reader in zip(self.columns, self._readers, strict=True)]
        if len(parts) == 1:
            return parts[0]
        if len(lengths := {len(part) for part in parts} - {1}) > 1:
            raise cell_error(None, f"its columns have different numbers of frames: {sorted(lengths)}")
        frames = max(lengths, default=1)
        return torch.cat([(part if part.dim() == 2 else part[:, None]).float().expand(frames, -1) for part in parts], 1)

    def seconds(self, row: Row) -> float | None:
        """The length in the header of the row's sound file, if that is its whole input."""
        if len(self._readers) > 1 or not isinstance(reader := self._readers[0], AudioReader):
            return None
        return reader.seconds(row)

    def _part(self, column: Column, value: Any) -> torch.Tensor:
        if self.features and column.reader == "audio":
            return self.features.of(value).contiguous()
        array = np.asarray(value)
        if array.dtype.kind not in "biuf":
            raise cell_error(column.name, f"the reader {column.reader} must give numbers, not {type(value).__name__}")
        if array.ndim == 1 and array.dtype.kind in "iu":
            return torch.from_numpy(array.astype(np.int64))
        if not array.size:
            raise cell_error(column.name, "the array is empty")
        frames = 1 if array.ndim == 0 or column.reader == "scalar" else len(array)
        with np.errstate(over="ignore"):
            x = torch.from_numpy(array.astype(np.float32).reshape(frames, -1))
        if not x.isfinite().all():
            raise cell_error(column.name, "it holds values that are not finite")
        return x


class TextInputs(Inputs):
    """A column of text as ids. With `shifted`, each frame holds the token before the one that it is to predict."""

    def __init__(self, column: Column, vocabulary: list[str], *, shifted: bool) -> None:
        if UNKNOWN not in vocabulary or (shifted and END not in vocabulary):
            raise Error(f"the tokens of a model that reads text must include {UNKNOWN}" + f" and {END}" * shifted)
        self.columns, self.features, self.vocabulary = [column], None, vocabulary
        self._ids = {token: index for index, token in enumerate(vocabulary)}
        self._start = [END] * shifted

    def load(self, row: Row) -> torch.Tensor:
        tokens = self._start + text_pieces(self.columns[0], row, "letters")
        return torch.tensor([self._ids.get(token, self._ids[UNKNOWN]) for token in tokens], dtype=torch.int64)

    def seconds(self, row: Row) -> None:
        return None


def text_pieces(column: Column, row: Row, usual_unit: str) -> list[str]:
    """The tokens in a cell of text, as the reader `text` cuts it."""
    written = cell(row, column.name)
    if not isinstance(written, str | int):
        raise cell_error(column.name, f"the cell must be text, not {type(written).__name__}")
    return pieces(str(written), column.options.get("unit", usual_unit), column.options.get("separator", "|"))


def tokens_in(column: Column, rows: Iterable[Row], usual_unit: str) -> list[str]:
    """Every token of a column, sorted. Rows without text are left for the check of the data to report."""
    column.made(tokens=[UNKNOWN])
    readable = (row for row in rows if isinstance(row.get(column.name), str | int))
    return sorted({token for row in readable for token in text_pieces(column, row, usual_unit)})
