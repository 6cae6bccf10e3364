"""A trained model's prediction for each row of a table."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs
import torch

import layerline
from layerline import Error, Model, Runner, device_of
from layerline.files import StrPath

from ..readers import Row, RowError, table_in
from ..readers.tables.lines import value_rows
from .criteria.loss import Loss
from .data.data_errors import DataErrors
from .data.examples import Example
from .data.selection import length_fault, rows_at_once
from .tasks.inputs import UNKNOWN
from .tasks.labels import Cell
from .tasks.numbers import Numbers
from .tasks.published import input_reader, predicting_builder
from .tasks.saved import SavedColumns
from .tasks.task import Task, TaskBuilder

_ROWS_AT_ONCE = 64

Prediction = dict[str, Cell] | Error


def predictions(
    model: Model, tasks: TaskBuilder, path: StrPath, runner: Runner | None = None
) -> Iterator[tuple[Row, Prediction]]:
    """Each row with its new cells, or with the error that it has. The table needs no column of targets."""
    rows = attrs.evolve(tasks, columns=tasks.columns[:-1] or tasks.columns).read_rows(table_in(path, "test"))
    return row_predictions(model, tasks, rows, runner)


def predict(model: Model | StrPath, inputs: Iterable[Any], **target: Any) -> list[dict[str, Cell]]:
    """The cells that `core predict` writes, for each text or picture. A picture is a path, or one of Pillow's.

    `backend`, `device` and `precision` are those of `layerline.compile`.
    """
    model = model if isinstance(model, Model) else layerline.load(model)
    if isinstance(inputs, str | Path):
        raise Error("predict takes a list of texts or of pictures")
    if input_reader(model) is None and SavedColumns.of(model).input_tokens is None:
        raise Error("the model takes neither a text nor a picture; give its table to predictions")
    runner, results = layerline.compile(model, **target, lazy=True), []
    for _, cells in row_predictions(model, predicting_builder(model, "input"), value_rows(inputs, "input"), runner):
        if isinstance(cells, Error):
            raise cells
        results.append(cells)
    return results


def row_predictions(
    model: Model, tasks: TaskBuilder, rows: Sequence[Row], runner: Runner | None = None
) -> Iterator[tuple[Row, Prediction]]:
    """`predictions` for rows that have been read."""
    if not model.tokens:
        raise Error("the model has no tokens")
    task = tasks.build(rows, [], model.tokens, model)
    task.labels.by_frame |= SavedColumns.of(model).by_frame
    loss = tasks.criterion.learned_loss(model, len(task.labels.classes), task.labels.blank)
    notes, vocabulary = DataErrors(), task.inputs.vocabulary or []
    unknown = vocabulary.index(UNKNOWN) if UNKNOWN in vocabulary else None
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        inputs = [_input(model, task, row) for row in some]
        task.inputs.arrange_as_saved(model)
        usable = [_laid_out(model, task, x) for x in inputs if not isinstance(x, Error)]
        outputs = iter(outputs_for(model, runner, usable))
        for row, x in zip(some, inputs, strict=True):
            yield row, x if isinstance(x, Error) else _prediction(task, row, next(outputs), loss)
            if not isinstance(x, Error) and (note := task.inputs.note_on(row)):
                notes.add("input note", row, note, fatal=False)
            if unknown is not None and not isinstance(x, Error) and (x == unknown).all():
                advice = "the prediction is the model's guess for any such text"
                notes.add(UNKNOWN, row, "training has seen nothing of this text", advice, fatal=False)
    notes.report()


def _prediction(task: Task, row: Row, y: torch.Tensor, loss: Loss) -> Prediction:
    # A class may be ruled out by a score of minus infinity.
    if not (y if isinstance(task.labels, Numbers) else y.amax(dim=1)).isfinite().all():
        return Error("the model's output for this row is not finite; check its values", place=row.place)
    return task.labels.prediction_for(row, y, loss)


def _input(model: Model, task: Task, row: Row) -> torch.Tensor | Error:
    try:
        x = task.inputs.load(row)
    except RowError as error:
        return Error(error.diagnostic.brief, place=row.place)
    width, wanted = x.shape[1] if x.dim() == 2 else 1, model.report.symbolic_walk.input.frame_size
    reason = f"a frame has {width} features, and the model takes {wanted}" if width != wanted else None
    reason = reason or length_fault(Example(row, [], len(x), None, x), model)
    return Error(reason, place=row.place) if reason else x


def _laid_out(model: Model, task: Task, x: torch.Tensor) -> torch.Tensor:
    x = x[:, None] if x.dim() == 1 else task.inputs.arranged(x)
    return x.to(device_of(model), torch.int64 if model.report.input.values == "integers" else torch.float32)


def outputs_for(model: Model, runner: Runner | None, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """The model's frames for each input, on the CPU. Inputs of like length share a batch."""
    outputs, order = list(inputs), sorted(range(len(inputs)), key=lambda index: -len(inputs[index]))
    while order:
        size = rows_at_once(model, len(inputs[order[0]]))
        batch, indices, order = [inputs[index] for index in order[:size]], order[:size], order[size:]
        with torch.no_grad():
            x = torch.nn.utils.rnn.pad_sequence(batch, batch_first=True)
            y, lengths = (runner or model).encode(x, list(map(len, batch)))
        for index, row, length in zip(indices, y, lengths.tolist(), strict=True):
            outputs[index] = row[:length].cpu()
    return outputs
