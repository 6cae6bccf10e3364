"""What a run learns: how rows become inputs and targets, and which loss compares them."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from layerline import Error, Model
from layerline.files import read_text
from layerline.text import shortened

from ...readers import Row, RowError, is_list, quoted_names, read_rows, split_text
from ..criteria.criterion import Criterion
from ..data.data_errors import DataErrors
from ..data.examples import Example
from ..settings import SettingNames
from .categories import Categories
from .class_names import class_names_in
from .columns import Column
from .decimal_marks import DECIMAL_MARKS, share_decimal_marks
from .inputs import END, TRANSPOSED, UNKNOWN, Inputs, TextInputs, tokens_in
from .labels import Classes, Labels, NextTokens, whole_numbers
from .numbers import Numbers, frames_of
from .tokenized_inputs import TokenizedInputs

_MOST_NUMBERED_CLASSES = 100_000
CATEGORIES, BY_FRAME = "categories", "by_frame"


@attrs.frozen
class Task:
    """The last of `columns` is the target."""

    columns: Sequence[Column]
    inputs: Inputs
    labels: Labels


@attrs.frozen(kw_only=True)
class TaskBuilder:
    """Makes the task of a classifier, a regression or a language model from the rows. A subclass adds others."""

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
        *sources, target = columns
        if sources:
            inputs = self._text_inputs(sources, rows, earlier) or self.inputs(sources)
            inputs.decimal_marks = share_decimal_marks(columns, [*rows, *held_out], earlier)
            if len(sources) > 1:
                inputs.categories = {
                    own.name: self._categories(own, rows, earlier) for own in sources if own.reader == "text"
                }
            return Task(columns, inputs, self.labels(target, [*rows, *held_out], lines))
        if target.reader != "text" or not self.classifies:
            reason = f"needs an input and a target; a lone column must be text, with {self.names['criterion']}=ce"
            raise self.names.error("columns", reason)
        if earlier and "tokenizer" in earlier.settings and earlier.tokens and lines in (None, earlier.tokens):
            tokenized = TokenizedInputs(target, earlier)
            return Task(columns, tokenized, NextTokens(tokenized, earlier.tokens))
        lines = list(dict.fromkeys([*(lines or tokens_in(target, rows, "letters")), UNKNOWN, END]))
        shifted = TextInputs(target, lines, shifted=True)
        return Task(columns, shifted, NextTokens(shifted, lines))

    def read_rows(self, path: Path) -> list[Row]:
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
        columns: dict[str, Any] = {"input_tokens": task.inputs.vocabulary}
        if task.inputs.transposed_frame:
            columns[TRANSPOSED] = list(task.inputs.transposed_frame)
        if task.inputs.categories:
            columns[CATEGORIES] = {name: own.names for name, own in task.inputs.categories.items()}
        if task.inputs.decimal_marks:
            columns[DECIMAL_MARKS] = task.inputs.decimal_marks
        if task.labels.by_frame:
            columns[BY_FRAME] = True
        return {"criterion": {"name": self.criterion.name}, "columns": columns}

    def _categories(self, column: Column, rows: Sequence[Row], earlier: Model | None) -> Categories:
        if column.options.get("unit", "label") != "label":
            reason = "has running text among several inputs; a network that reads text reads nothing else"
            raise self.names.error("columns", reason)
        saved: Any = earlier.settings if earlier else None
        for key in ("columns", CATEGORIES, column.name):
            saved = saved.get(key) if isinstance(saved, dict) else None
        is_saved = isinstance(saved, list) and all(isinstance(name, str) for name in saved)
        return Categories(column, saved) if is_saved else Categories.found_in(column, rows)

    def _text_inputs(self, sources: Sequence[Column], rows: Sequence[Row], earlier: Model | None) -> Inputs | None:
        if len(sources) > 1 or sources[0].reader != "text":
            return None
        if earlier is None:
            found = list(dict.fromkeys([UNKNOWN, *tokens_in(sources[0], rows, "letters")]))
            return TextInputs(sources[0], found, shifted=False)
        saved = earlier.settings.get("columns")
        vocabulary = saved.get("input_tokens") if isinstance(saved, dict) else None
        if not isinstance(vocabulary, list) or not all(isinstance(token, str) for token in vocabulary):
            raise self.names.error("columns", "has text as the input, and the model has no tokens for its input")
        return TextInputs(sources[0], vocabulary, shifted=False)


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
