"""A trained model's prediction for each row of a table."""

from collections.abc import Iterator, Sequence

import attrs
import torch

from layerline import Error, Model, Runner, device_of
from layerline.files import StrPath

from ..readers import Row, RowError, table_in
from .criteria.loss import Loss
from .data.data_errors import DataErrors
from .data.examples import Example
from .data.selection import length_fault
from .tasks.inputs import UNKNOWN
from .tasks.labels import Cell
from .tasks.numbers import Numbers
from .tasks.saved import SavedColumns
from .tasks.task import Task, TaskBuilder

_ROWS_AT_ONCE = 64
_MOST_FRAMES = 2**16

Prediction = dict[str, Cell] | Error


def predictions(
    model: Model, tasks: TaskBuilder, path: StrPath, runner: Runner | None = None
) -> Iterator[tuple[Row, Prediction]]:
    """Each row with its new cells, or with the error that it has. The table needs no column of targets."""
    if not model.tokens:
        raise Error("the model has no tokens")
    rows = attrs.evolve(tasks, columns=tasks.columns[:-1] or tasks.columns).read_rows(table_in(path, "test"))
    task = tasks.build(rows, [], model.tokens, model)
    task.labels.by_frame |= SavedColumns.of(model).by_frame
    loss = tasks.criterion.learned_loss(model, len(task.labels.classes), task.labels.blank)
    notes, vocabulary = DataErrors(), task.inputs.vocabulary or []
    unknown = vocabulary.index(UNKNOWN) if UNKNOWN in vocabulary else None
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        inputs = [_input(model, task, row) for row in some]
        task.inputs.arrange_as_saved(model)
        outputs = _outputs(runner or model, [_laid_out(model, task, x) for x in inputs if not isinstance(x, Error)])
        for row, x in zip(some, inputs, strict=True):
            yield row, x if isinstance(x, Error) else _prediction(task, row, next(outputs), loss)
            if unknown is not None and not isinstance(x, Error) and (x == unknown).all():
                advice = "the prediction is the model's guess for any such text"
                notes.add(UNKNOWN, row, "training has seen nothing of this text", advice, fatal=False)
    notes.report()


def _prediction(task: Task, row: Row, y: torch.Tensor, loss: Loss) -> Prediction:
    # A class may be ruled out by a score of minus infinity.
    if not (y if isinstance(task.labels, Numbers) else y.amax(dim=1)).isfinite().all():
        return Error("the model's output for this row is not finite; check its values", place=row.place)
    return task.labels.prediction(y, loss)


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


def _outputs(model: Model | Runner, inputs: Sequence[torch.Tensor]) -> Iterator[torch.Tensor]:
    size = max(1, _MOST_FRAMES // max(map(len, inputs), default=1))
    for start in range(0, len(inputs), size):
        batch = list(inputs[start : start + size])
        with torch.no_grad():
            y, lengths = model.encode(torch.nn.utils.rnn.pad_sequence(batch, batch_first=True), list(map(len, batch)))
        yield from (row[:length].cpu() for row, length in zip(y, lengths.tolist(), strict=True))
