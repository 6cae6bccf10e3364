"""What a run learns: how rows become inputs and targets, and which loss compares them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from layerline import Error, Model, default_plugins
from layerline.files import read_text
from layerline.text import shortened

from ...readers import Row, RowError, read_rows
from ...readers.tables.lines import has_a_text_a_line, line_rows
from ...readers.tables.reading import is_list
from ...readers.tables.rows import quoted_names
from ...readers.text import split_text
from ..criteria.criterion import Criterion
from ..data.data_errors import DataErrors
from ..data.examples import Example
from ..settings import SettingNames
from .categories import Categories
from .class_names import class_names_in
from .columns import Column
from .decimal_marks import share_decimal_marks
from .inputs import UNKNOWN, Inputs
from .labels import Classes, Labels, whole_numbers
from .numbers import Numbers, frames_of
from .saved import SavedColumns

CLASSIFY = "CLASSIFY"
"""The variable with which a published network ends in a head that gives one result for its whole input."""

_MOST_NUMBERED_CLASSES = 100_000


@attrs.frozen
class Task:
    """The last of `columns` is the target. `settings` go into those of the model.

    Each of the `variables` is set if the network to start from has a `.let` for it.
    """

    columns: Sequence[Column]
    inputs: Inputs
    labels: Labels
    variables: Mapping[str, int] = attrs.Factory(dict)
    settings: Mapping[str, Any] = attrs.Factory(dict)


@attrs.frozen(kw_only=True)
class TaskBuilder:
    """Makes the task of a classifier or a regression from the rows. A subclass or an entry of `tasks` adds others."""

    columns: Sequence[Column]
    criterion: Criterion
    names: SettingNames = attrs.Factory(SettingNames)

    @property
    def classifies(self) -> bool:
        return self.criterion.loss_class.classifies

    @property
    def regresses(self) -> bool:
        return self.criterion.loss_class.regresses

    def build(
        self, rows: Sequence[Row], held_out: Sequence[Row], lines: list[str] | None, earlier: Model | None
    ) -> Task:
        """`lines` name the classes, which otherwise come from the rows. `earlier` gives the vocabulary of the input."""
        columns = self.columns or self.default_columns([*rows, *held_out])
        (*sources, target), all_rows, tasks = columns, [*rows, *held_out], default_plugins().registry("tasks")
        marks = share_decimal_marks(columns, all_rows, earlier)
        is_claimed = len(sources) <= 1 and columns[0].reader in tasks
        task: Task | None = (
            tasks[columns[0].reader](self, columns, rows, held_out, lines, earlier) if is_claimed else None
        )
        if task is None:
            if not sources:
                reason = f"needs an input and a target; a lone column must be text, with {self.names['criterion']}=ce"
                raise self.names.error("columns", reason)
            inputs = self.inputs(sources)
            inputs.categories = {
                column.name: self._categories(column, rows, earlier) for column in sources if column.reader == "text"
            }
            task = Task(columns, inputs, self.labels(target, all_rows, lines))
        task.inputs.decimal_marks = marks
        return task

    def read_rows(self, path: Path) -> list[Row]:
        is_one_text = [column.reader for column in self.columns] == ["text"]
        if is_one_text and has_a_text_a_line(path):
            rows = line_rows(path, self.columns[0].name)
        else:
            rows = read_rows(path, self.header_names())
        if not rows:
            raise Error("it has no rows", place=path)
        header = rows[0].header
        for column in self.columns if header.separator or is_list(path) else ():
            if header.position(column.name) is None:
                raise Error(f"there is no column {column.name!r}; it has {quoted_names(header.names)}", place=path)
        return rows

    def header_names(self) -> list[str]:
        """The names by which to recognise a table's header."""
        return [column.name for column in self.columns]

    def default_columns(self, rows: Sequence[Row]) -> Sequence[Column]:
        raise self.names.error("columns", "must name the inputs and the target")

    def read_classes(self, path: Path) -> list[str]:
        """The lines of a file that lists the classes."""
        if not (labels := [label for line in read_text(path).split("\n") for label in split_text(line, "label")]):
            raise Error("it lists no classes", place=path)
        return labels

    def class_names(self, lines: list[str]) -> list[str]:
        """A name for each output of a network whose classes have these lines."""
        return lines

    def inputs(self, columns: Sequence[Column]) -> Inputs:
        return Inputs(columns)

    def labels(self, column: Column, rows: Sequence[Row], lines: list[str] | None) -> Labels:
        if self.regresses:
            if column.reader == "text":
                raise self.names.error(
                    "columns", f"must end with numbers for {self.criterion.name}, as in {column.name}:scalar"
                )
            source = self.inputs([column])
            return Numbers(source, lines or _value_names(source, rows))
        if not self.classifies:
            raise self.names.error("criterion", "needs sequences as targets, and this task has labels")
        return Classes(column, lines or _classes_in(column, rows))

    def check(self, examples: Sequence[Example], errors: DataErrors) -> None:
        """Add to `errors` whatever else is wrong with one set of examples."""

    def describe(self, examples: Sequence[Example]) -> str | None:
        """A few words on the size of the data, to show beside the number of rows."""
        return None

    def augmentation(self, model: Model) -> Model:
        """The network that distorts the input of `model` in training."""
        raise self.names.error("augment_from", "has no augmentation for this task")

    def model_settings(self, task: Task) -> dict[str, Any]:
        """What `model.settings` keeps of the task."""
        first, *others = task.columns
        saved = SavedColumns(
            input_tokens=task.inputs.vocabulary,
            transposed_frame=task.inputs.transposed_frame,
            categories={name: categories.names for name, categories in task.inputs.categories.items()},
            decimal_marks=task.inputs.decimal_marks,
            input_column=first.name if len(others) < 2 and first.reader in ("text", "image") else None,
            text_options=task.inputs.text_options,
            by_frame=task.labels.by_frame,
        )
        return {"criterion": {"name": self.criterion.name}, **saved.as_model_settings(), **task.settings}

    def _categories(self, column: Column, rows: Sequence[Row], earlier: Model | None) -> Categories:
        if column.options.get("unit", "label") != "label":
            reason = "has running text among several inputs; a network that reads text reads nothing else"
            raise self.names.error("columns", reason)
        saved = SavedColumns.of(earlier).categories.get(column.name)
        return Categories.found_in(column, rows) if saved is None else Categories(column, saved)


def _value_names(source: Inputs, rows: Sequence[Row]) -> list[str]:
    """A name for each value in a frame of the first target that can be read."""
    name, width = source.columns[0].name, 1
    for row in rows:
        with suppress(RowError):
            width = frames_of(source, row).shape[1]
            break
    return [f"{name}_{index}" for index in range(width)] if width > 1 else [name]


def _classes_in(column: Column, rows: Sequence[Row]) -> list[str]:
    if column.reader == "text":
        return class_names_in(column, rows) or [UNKNOWN]
    reader, largest = column.new_reader(), 0
    for row in rows:
        with suppress(RowError):
            largest = max([largest, *whole_numbers(column, column.read(reader, row))])
        if largest >= _MOST_NUMBERED_CLASSES:
            raise Error(
                f"the label {shortened(str(largest))} would need as many classes; "
                f"read the column as {column.name}:text to give each label that occurs a class",
                place=row.place,
            )
    return [str(label) for label in range(largest + 1)]
