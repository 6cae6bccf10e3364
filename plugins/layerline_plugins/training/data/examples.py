"""Reading every row once, before the first update."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import attrs
import torch

from layerline.text import counted, shortened

from ...readers import Row, RowError
from ...readers.tables.rows import MissingFileError
from ..tasks.inputs import Inputs
from ..tasks.labels import Labels
from .data_errors import DataErrors

_ROWS_AT_ONCE = 64


@attrs.define(eq=False)
class Example:
    """A row that can be read. `x` is its input, if the cache had room. `seconds` is None if it has no duration."""

    row: Row
    target: Sequence[int]
    frames: int
    seconds: float | None
    x: torch.Tensor | None

    @property
    def size(self) -> str:
        """The length, in words."""
        return counted(self.frames, "frame") + (f" ({self.seconds:,.0f} s)" if self.seconds else "")

    def __str__(self) -> str:
        place = str(self.row.place)
        return f"{shortened(str(self.row['id']))} ({place})" if "id" in self.row else place


class ExampleReader:
    """Turns rows into examples, and keeps their inputs until `cache_bytes` are used up.

    After that, an input that `Inputs.peek` can measure is not loaded until its batch is near.
    """

    def __init__(self, inputs: Inputs, labels: Labels, errors: DataErrors, cache_bytes: int, threads: int) -> None:
        self._inputs, self._labels, self._errors = inputs, labels, errors
        self._free_bytes, self._threads = cache_bytes, threads
        self.width = inputs.nfeat
        """NFEAT, once a row has shown it."""
        self._ids = 0

    def sizes(self) -> dict[str, int]:
        """The variables that the data gives an architecture."""
        vocabulary = self._inputs.vocabulary
        ids = len(vocabulary) if vocabulary else self._ids
        return {"NFEAT": self.width or 1, "NLABEL": len(self._labels.classes)} | ({"NTOKEN": ids} if ids else {})

    def examples(self, rows: Sequence[Row], advance: Callable[[], object] = lambda: None) -> list[Example]:
        """The rows that are not at fault."""
        examples = []
        with ThreadPoolExecutor(self._threads) as pool:
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                some = rows[start : start + _ROWS_AT_ONCE]
                for row, read in zip(some, (pool.map if self._threads > 1 else map)(self._read, some), strict=True):
                    example, target = self._checked(row, read), self._encode_target(row)
                    if example and target is not None:
                        example.target = target
                        examples.append(example)
                    advance()
        return examples

    def _read(self, row: Row) -> Example | RowError:
        try:
            frames, seconds = self._inputs.peek(row) or (0, None)
            if seconds and self._free_bytes <= 0:
                return Example(row, [], frames, seconds, None)
            x = self._inputs.load(row)
        except RowError as error:
            return error
        return Example(row, [], len(x), seconds, x)

    def _checked(self, row: Row, read: Example | RowError) -> Example | None:
        if isinstance(read, RowError):
            advice = "paths start from the folder of the list or the working folder; mend them"
            missing = isinstance(read, MissingFileError)
            self._errors.bad_row(("input", missing), row, read.diagnostic.brief, advice if missing else None)
            return None
        if note := self._inputs.note_on(row):
            self._errors.add("input note", row, note, fatal=False)
        if read.x is None:
            return read
        width = read.x.shape[1] if read.x.dim() == 2 else 1
        self.width = self.width or width
        if width != self.width:
            self._errors.bad_row("width", row, f"a frame has {width} features, and the first row's have {self.width}")
            return None
        if read.x.dim() == 1 and len(read.x):
            self._ids = max(self._ids, int(read.x.max()) + 1)
        self._free_bytes -= read.x.nbytes
        read.x = read.x if self._free_bytes > 0 else None
        return read

    def _encode_target(self, row: Row) -> Sequence[int] | None:
        try:
            return self._labels.encode(row)
        except RowError as error:
            self._errors.bad_row(("target", type(error).__name__), row, error.diagnostic.brief, error.diagnostic.help)
        return None
