"""From a row to what the network takes: frames of features, or token ids."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
import torch

from layerline import Diagnostic, Error, Model, ReaderSpec

from ...readers import Row, cell
from ...readers.tables.rows import cell_error
from ...readers.text import split_text
from .categories import Categories
from .columns import Column
from .saved import SavedColumns

UNKNOWN = "<unk>"


class Inputs:
    """Columns of numbers or categories, side by side. One that has a single frame is repeated along the others."""

    vocabulary: list[str] | None = None
    """The tokens that ids stand for, where the input is text."""
    text_options: Mapping[str, str] = MappingProxyType({})
    """The unit and the separator by which that text is cut into tokens."""
    nfeat: int | None = None
    """The size of a frame, where that is known before any row is read."""
    transposed_frame: tuple[int, int] | None = None
    """The width and channels of an array's frame, if they come in that order. A network takes the channels first."""
    categories: Mapping[str, Categories] = MappingProxyType({})
    """Those of each column of text, by its name."""
    decimal_marks: Mapping[str, Mapping[str, str]] = MappingProxyType({})
    """Those that the tables of each separator have shown, by column."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self.readers = list(map(self.reader_for, columns))

    def reader_for(self, column: Column) -> ReaderSpec:
        return column.new_reader(tokens=[UNKNOWN]) if column.reader == "text" else column.new_reader()

    def load(self, row: Row) -> torch.Tensor:
        """`(T, NFEAT)` floats, or `(T,)` integers."""
        parts = self.parts(row)
        if len(parts) == 1:
            return parts[0]
        if len(lengths := {len(part) for part in parts} - {1}) > 1:
            raise cell_error(None, f"its columns have different numbers of frames: {sorted(lengths)}")
        frames = max(lengths, default=1)
        return torch.cat([(part if part.dim() == 2 else part[:, None]).float().expand(frames, -1) for part in parts], 1)

    def parts(self, row: Row) -> list[torch.Tensor]:
        """The frames of each column."""
        return [
            self.categories[own.name].frame(row)
            if own.name in self.categories
            else self.frames_of(own, own.read(reader, row))
            for own, reader in zip(self.columns, self.readers, strict=True)
        ]

    def note_on(self, row: Row) -> str | None:
        """What the user should know of a row that has been loaded, such as that it was cut short."""
        return None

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
        if array.ndim > 1:
            self._refuse_other_frame(column, array.shape)
        frames = 1 if array.ndim == 0 or column.reader == "scalar" else len(array)
        with np.errstate(over="ignore"):
            x = torch.from_numpy(array.astype(np.float32).reshape(frames, -1))
        if not x.isfinite().all():
            raise cell_error(column.name, "it holds values that are not finite")
        return x

    def arrange_for(self, model: Model, width: int, first: Row) -> None:
        """Settle how frames of `width` values fill the model's input, and refuse those whose layout is not clear."""
        taken = model.report.symbolic_walk.input
        wanted = _beyond_one([size for size in taken if isinstance(size, int)])
        arrays = [(column, _beyond_one(self._shapes[column.name][1:])) for column in self._deep_columns]
        if taken.frame_size == width and (len(wanted) < 2 or not arrays):
            return
        if len(self.columns) == 1 and arrays:
            (column, frame), reverse = arrays[0], wanted[::-1]
            if frame == wanted and ("layout" in column.options or frame != reverse):
                self.transposed_frame = frame[0], frame[1]
                return
            if frame == reverse and frame != wanted and "layout" not in column.options:
                return
        shapes = " and ".join(map(str, self._shapes.values()))
        given = f"an array of the shape {shapes}" if shapes else f"frames of {width:,} values"
        fit = "could fill it in more than one way" if arrays and arrays[0][1] == wanted else "does not fit it"
        message = f"the network's input is {model.report.input}, and this row has {given}, which {fit}"
        raise Error(message, place=first.place, help=self._layout_advice() if shapes else None)

    def arrange_as_saved(self, model: Model) -> None:
        """Fill the input as the run that made `model` did."""
        if (frame := SavedColumns.of(model).transposed_frame) is None:
            return
        found = [list(_beyond_one(shape[1:])) for shape in self._shapes.values()]
        if found and found != [frame]:
            raise Error(f"the model learned from arrays with frames of the shape {frame}, and these have {found[0]}")
        self.transposed_frame = (found[0][0], found[0][1]) if found else None

    def arranged(self, x: torch.Tensor) -> torch.Tensor:
        """Frames `(T, NFEAT)` as `load` gives them, with their values in the order that the network takes."""
        return x.view(len(x), *self.transposed_frame).mT.flatten(1) if self.transposed_frame else x

    def with_advice_on_arrays(self, error: Error) -> Error:
        """An error of the network, with the shape of any array whose layout may be its cause."""
        if not self._deep_columns:
            return error
        shape = self._shapes[self._deep_columns[0].name]
        note = f"an array has the shape {shape}, and its first dimension is taken as axis 0"
        return Error(*error.diagnostics, Diagnostic("note", None, note, help=self._layout_advice()))

    @property
    def has_deep_frames(self) -> bool:
        """Whether a frame of an array so far has had several dimensions."""
        return bool(self._deep_columns)

    @property
    def _shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of the first array of each column that has arrays of frames."""
        shapes: dict[str, tuple[int, ...]] = vars(self).setdefault("_first_shapes", {})
        return shapes

    @property
    def _deep_columns(self) -> list[Column]:
        """The columns in whose arrays a frame has several dimensions."""
        return [column for column in self.columns if len(_beyond_one(self._shapes.get(column.name, ())[1:])) > 1]

    def _refuse_other_frame(self, column: Column, shape: tuple[int, ...]) -> None:
        first = self._shapes.setdefault(column.name, shape)
        if _beyond_one(shape[1:]) != _beyond_one(first[1:]) and max(len(shape), len(first)) > 2:
            raise cell_error(column.name, f"the array has the shape {shape}, and an earlier row's has {first}")

    def _layout_advice(self) -> str:
        name = next(iter(self._shapes))
        return (
            f"name the array's dimensions, as in {name}:array:layout=CHW or layout=HWC, and give the input as H,W,C,B; "
            "H is axis 0 (height or time), W is axis 1, and C the channels on axis 2"
        )


def _beyond_one(sizes: Sequence[int]) -> tuple[int, ...]:
    return tuple(size for size in sizes if size != 1)


def text_in(column: Column, row: Row) -> str:
    written = cell(row, column.name)
    if not isinstance(written, str | int):
        raise cell_error(column.name, f"the cell must be text, not {type(written).__name__}")
    return str(written)


def cell_tokens(column: Column, row: Row, usual_unit: str) -> list[str]:
    """The tokens in a cell of text, as the reader `text` cuts it."""
    return split_text(
        text_in(column, row), column.options.get("unit", usual_unit), column.options.get("separator", "|")
    )


def tokens_in(column: Column, rows: Iterable[Row], usual_unit: str) -> list[str]:
    """Every token of a column, sorted."""
    return sorted(token_counts(column, rows, usual_unit))


def token_counts(column: Column, rows: Iterable[Row], usual_unit: str) -> Counter[str]:
    column.new_reader(tokens=[UNKNOWN])
    return Counter(token for row in rows for token in tokens_if_text(column, row, usual_unit))


def tokens_if_text(column: Column, row: Row, usual_unit: str) -> list[str]:
    """A cell that is no text has no tokens, and is left for the check of the data to report."""
    return cell_tokens(column, row, usual_unit) if isinstance(row.get(column.name), str | int) else []
