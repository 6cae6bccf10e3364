"""The flags that the data decides: the columns that a `*` stands for, and the criterion where none is named."""

import warnings
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from layerline import Error, Model

from ....readers import Row, RowError, read_rows
from ....readers.tables.reading import is_list
from ....readers.text import split_text
from ....training import Column, TaskBuilder
from ....training.tasks.published import UnclearColumns, has_columns, input_reader, usual_columns
from ..parsing.reading import DEFAULTS, Flags
from ..translating.columns import as_written, columns_of, expanded_columns
from ..translating.paths import file_of, training_files
from ..translating.training_settings import task_builder

_TRANSCRIPT_NAMES = ("text", "transcript", "sentence", "transcription")
_MOST_ARRAYS_READ = 20
_MOST_CLASS_NUMBERS = 1000
_FEWEST_ROWS_A_CLASS = 2


def with_columns_expanded(given: Flags, in_force: Flags) -> Flags:
    """The flags with each column by its name, so that the model reads the same ones from any later table."""
    columns = columns_of(given)
    if not any("*" in column.name for column in columns):
        return given
    rows = read_rows(training_files(in_force)[0], [column.name for column in columns])
    return given.with_value("columns", expanded_columns(given, rows)) if rows else given


def with_usual_columns(flags: Flags, given: Flags, model: Model) -> Flags:
    """A model of text or pictures takes the table's usual columns, unless it has those that the model learned."""
    if input_reader(model) is None or given.text("columns"):
        return flags
    if has_columns(path := training_files(flags)[0], columns_of(flags)):
        return flags
    try:
        written = ",".join(map(as_written, usual_columns(model, path)))
    except UnclearColumns as error:
        advice = f"name the input and then any label, as in --columns=INPUT:{input_reader(model)},LABEL:text"
        raise Error(error.diagnostic.message, place=path, help=advice) from None
    warnings.warn(f"the data is read as --columns={written}", stacklevel=1)
    return (
        (flags if given.text("criterion") else flags.without("criterion"))
        .without("columns")
        .over({"columns": written}, DEFAULTS)
    )


def with_criterion(flags: Flags, earlier: Model | None = None) -> Flags:
    """The flags with "ce" for classes and the next token, "mse" for numbers, and CTC or ASG for transcripts."""
    if flags.text("criterion"):
        return flags
    files, for_transcripts = training_files(flags), "asg" if flags.has_flashlight_file else "ctc"
    if not flags.text("columns") and (flags.has_flashlight_file or all(map(is_list, files))):
        return flags.over({"criterion": for_transcripts}, DEFAULTS)
    tasks = task_builder(flags)
    rows = [row for path in files for row in tasks.read_rows(path)]
    *inputs, target = tasks.columns or tasks.default_columns(rows)
    is_running_text = [column.reader for column in inputs] == ["text"]
    has_one_frame = not is_running_text and all(column.reader in ("scalar", "text") for column in inputs)
    if target.reader != "text":
        criterion = "ce" if _holds_class_numbers(target, rows) else "mse"
    elif not inputs or inputs[0].reader == "image" or (earlier and input_reader(earlier)):
        criterion = "ce"
    else:
        criterion = (
            "ce" if has_one_frame or target.options or _holds_labels(target, rows, flags, tasks) else for_transcripts
        )
    return flags.over({"criterion": criterion}, DEFAULTS)


def _holds_labels(column: Column, rows: Sequence[Row], flags: Flags, tasks: TaskBuilder) -> bool:
    """Whether a column of text names a few classes, again and again, and is no transcript."""
    if flags.text("lexicon") or any(map(is_list, {row.file for row in rows})):
        return False
    cells = [label.casefold() for row in rows for label in split_text(str(row.get(column.name, "")), "label")]
    if tokens := file_of(flags, "tokens"):
        listed = set(map(str.casefold, TaskBuilder.read_classes(tasks, tokens)))
        return 2 * sum(cell in listed for cell in cells) > len(cells)
    return column.name.casefold() not in _TRANSCRIPT_NAMES and _FEWEST_ROWS_A_CLASS * len(set(cells)) <= len(cells)


def _holds_class_numbers(column: Column, rows: Sequence[Row]) -> bool:
    """Whether the target is arrays of integers, or scalars that are each whole number from 0 up, again and again."""
    reader, values = column.new_reader(), []
    for row in rows if column.reader == "scalar" else rows[:_MOST_ARRAYS_READ]:
        with suppress(RowError):
            values.append(np.asarray(column.read(reader, row)))
    if any(value.ndim for value in values):
        return all(value.ndim <= 1 and value.dtype.kind in "biu" and (value >= 0).all() for value in values)
    distinct = {value.item() for value in values}
    is_few = len(distinct) <= min(_MOST_CLASS_NUMBERS, len(values) // _FEWEST_ROWS_A_CLASS)
    is_integral = column.reader != "scalar" and all(value.dtype.kind in "biu" for value in values)
    return is_integral or (is_few and distinct == set(range(len(distinct))))
