"""Reading every row once, before the first update."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs
import torch

from layerline import Error
from layerline.text import shortened

from ...readers.rows import Row, RowError, shown_names
from ...readers.tables import is_list, read_rows
from ..targets import SpellingError
from .columns import Column, names_sought
from .findings import Findings
from .task import Task

_ROWS_AT_ONCE = 64


@attrs.define(eq=False)
class Example:
    """A row that can be read. `x` is its input, where there was room to keep it."""

    row: Row
    target: list[int]
    frames: int
    seconds: float | None
    x: torch.Tensor | None

    def __str__(self) -> str:
        place = f"{self.row.file}:{self.row.line}"
        return f"{shortened(str(self.row['id']))} ({place})" if "id" in self.row else place


def rows_of(path: Path, columns: Sequence[Column]) -> list[Row]:
    rows = read_rows(path, names_sought(columns))
    if not rows:
        raise Error("it has no rows", place=path)
    header = rows[0].header
    if header.separator or is_list(path):
        for column in columns:
            if header.position(column.name) is None:
                raise Error(f"there is no column {column.name!r}; it has {shown_names(header.names)}", place=path)
    return rows


class Survey:
    """Turns rows into examples, and keeps their inputs until `room` bytes are used up.

    After that, sound files are checked by their headers only, and are read when their batch is near.
    """

    def __init__(self, task: Task, findings: Findings, room: int, threads: int) -> None:
        self._task, self._findings, self._room, self._threads = task, findings, room, threads
        self._lacking: Counter[str] = Counter()
        features = task.inputs.features
        self.width = features.settings.nfeat if features and len(task.inputs.columns) == 1 else None
        """NFEAT, once a row has shown it."""
        self._ids = 0

    def sizes(self) -> dict[str, int]:
        """The variables that the data gives an architecture."""
        vocabulary = self._task.inputs.vocabulary
        ids = len(vocabulary) if vocabulary else self._ids
        return {"NFEAT": self.width or 1, "NLABEL": len(self._task.labels.classes)} | ({"NTOKEN": ids} if ids else {})

    def examples(self, rows: Sequence[Row], advance: Callable[[], object] = lambda: None) -> list[Example]:
        """The rows that are not at fault."""
        examples = []
        with ThreadPoolExecutor(self._threads) as pool:
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                some = rows[start : start + _ROWS_AT_ONCE]
                for row, read in zip(some, (pool.map if self._threads > 1 else map)(self._read, some), strict=True):
                    example, target = self._admitted(row, read), self._target(row)
                    if example and target is not None:
                        example.target = target
                        examples.append(example)
                    advance()
        return examples

    def _read(self, row: Row) -> Example | RowError:
        inputs = self._task.inputs
        try:
            seconds = inputs.seconds(row)
            if seconds and inputs.features and self._room <= 0:
                settings = inputs.features.settings
                return Example(row, [], settings.frames(int(seconds * settings.rate + 0.5)), seconds, None)
            x = inputs.load(row)
        except RowError as error:
            return error
        return Example(row, [], len(x), seconds, x)

    def _admitted(self, row: Row, read: Example | RowError) -> Example | None:
        if isinstance(read, RowError):
            missing = "No such file" in str(read)
            advice = "paths start from the folder of the list or the working folder; mend them"
            self._findings.bad_row(f"input {missing}", row, str(read), *[advice] * missing)
            return None
        if read.x is None:
            return read
        width = read.x.shape[1] if read.x.dim() == 2 else 1
        self.width = self.width or width
        if width != self.width:
            self._findings.bad_row("width", row, f"a frame has {width} features, and the first row's have {self.width}")
            return None
        if read.x.dim() == 1 and len(read.x):
            self._ids = max(self._ids, int(read.x.max()) + 1)
        self._room -= read.x.nbytes
        read.x = read.x if self._room > 0 else None
        return read

    def _target(self, row: Row) -> list[int] | None:
        try:
            return self._task.labels.encode(row)
        except SpellingError as error:
            self._lacking.update(error.missing)
            lacking = shown_names(character for character, _ in self._lacking.most_common(13))
            self._findings.bad_row("spelling", row, str(error), f"add {lacking} to the tokens, mend these rows")
        except RowError as error:
            self._findings.bad_row("target", row, str(error))
        return None
