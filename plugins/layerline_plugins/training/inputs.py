"""From a row to what the network takes: frames of features, or token ids."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch

from layerline import Error, ReaderSpec

from ..readers import Row, cell, cell_error, split_text
from .columns import Column

UNKNOWN, END = "<unk>", "</s>"


class Inputs:
    """Columns of numbers, side by side. One that has a single frame is repeated along the others."""

    vocabulary: list[str] | None = None
    """The tokens that ids stand for, where the input is text."""
    nfeat: int | None = None
    """The size of a frame, where that is known before any row is read."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self.readers = list(map(self.reader_for, columns))

    def reader_for(self, column: Column) -> ReaderSpec:
        return column.new_reader()

    def load(self, row: Row) -> torch.Tensor:
        """`(T, NFEAT)` floats, or `(T,)` integers."""
        parts = [self.frames_of(c, c.read(reader, row)) for c, reader in zip(self.columns, self.readers, strict=True)]
        if len(parts) == 1:
            return parts[0]
        if len(lengths := {len(part) for part in parts} - {1}) > 1:
            raise cell_error(None, f"its columns have different numbers of frames: {sorted(lengths)}")
        frames = max(lengths, default=1)
        return torch.cat([(part if part.dim() == 2 else part[:, None]).float().expand(frames, -1) for part in parts], 1)

    def peek(self, row: Row) -> tuple[int, float] | None:
        """The input's length in frames and in seconds, if that can be found without loading it."""
        return None

    def frames_of(self, column: Column, value: Any) -> torch.Tensor:
        """What the column's reader gave, as `(T, features)` floats or `(T,)` integers."""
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
            raise Error(
                f"the tokens of a model that reads text must include {UNKNOWN}" + (f" and {END}" if shifted else "")
            )
        self.columns, self.vocabulary = [column], vocabulary
        self._ids = {token: index for index, token in enumerate(vocabulary)}
        self._start = [END] if shifted else []

    def load(self, row: Row) -> torch.Tensor:
        tokens = self._start + _cell_tokens(self.columns[0], row, "letters")
        return torch.tensor([self._ids.get(token, self._ids[UNKNOWN]) for token in tokens], dtype=torch.int64)


def _cell_tokens(column: Column, row: Row, usual_unit: str) -> list[str]:
    """The tokens in a cell of text, as the reader `text` cuts it."""
    written = cell(row, column.name)
    if not isinstance(written, str | int):
        raise cell_error(column.name, f"the cell must be text, not {type(written).__name__}")
    return split_text(str(written), column.options.get("unit", usual_unit), column.options.get("separator", "|"))


def tokens_in(column: Column, rows: Iterable[Row], usual_unit: str) -> list[str]:
    """Every token of a column, sorted. Rows without text are left for the check of the data to report."""
    column.new_reader(tokens=[UNKNOWN])
    readable = (row for row in rows if isinstance(row.get(column.name), str | int))
    return sorted({token for row in readable for token in _cell_tokens(column, row, usual_unit)})
