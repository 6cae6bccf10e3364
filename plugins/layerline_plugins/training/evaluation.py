"""The loss and the error rates of a model on a set of examples."""

import math
from collections.abc import Sequence

import torch

from layerline import Error, Model, Runner, device_of
from layerline.files import StrPath

from ..readers import Row, table_in
from .criteria.loss import Loss
from .data.batches import Batches
from .data.data_errors import DataErrors
from .data.examples import Example, ExampleReader
from .data.selection import length_fault, rows_at_once
from .loop.processes import Processes
from .loop.row_faults import RowFaults
from .tasks.labels import Labels
from .tasks.task import TaskBuilder

_BATCH_SIZE = 16
_CACHE_BYTES = 2**29


@torch.no_grad()
def evaluate(
    model: Model,
    loss: Loss,
    labels: Labels,
    batches: Batches,
    processes: Processes,
    faults: RowFaults,
    runner: Runner | None = None,
) -> dict[str, float | None]:
    """The measures of the labels, and the mean of the losses that are finite. All are None if no row can be read."""
    model.eval()
    loss.eval().adapt_to(model)
    totals = [0.0] * (2 * len(labels.measures) + 2)
    for batch in faults.checked(batches, batches.in_order(), training=False):
        if not batch.weight:
            continue
        with faults.within_memory(batch, training=False):
            emissions, lengths = (runner or model).encode(batch.x.to(processes.device), batch.lengths)
            losses = loss(emissions, lengths, batch.targets).tolist()
        for example, row, length, value in zip(batch.examples, emissions, lengths.tolist(), losses, strict=True):
            counts = labels.errors(example.row, example.target, row[:length], loss)
            scored = [value, loss_terms(labels, loss, example)] if math.isfinite(value) else [0, 0]
            totals = [total + count for total, count in zip(totals, [*counts, *scored], strict=True)]
    *counted, loss_sum, rows = processes.summed(totals)
    if processes.summed([len(batches.unreadable)])[0] >= len(batches.examples):
        return dict.fromkeys([*labels.measures, "loss"])
    return {**labels.figures(counted), "loss": loss_sum / rows if rows else None}


def loss_terms(labels: Labels, loss: Loss, example: Example) -> int:
    """What the example's loss counts for in a mean."""
    return 1 if loss.is_scaled else labels.loss_terms(example.target)


def evaluate_file(
    model: Model, tasks: TaskBuilder, path: StrPath, runner: Runner | None = None
) -> dict[str, float | None]:
    """A trained model's errors (rates in percent) and mean loss, on a file with the columns it learned from.

    A `runner` of the model runs it in its place.
    """
    return evaluate_rows(model, tasks, tasks.read_rows(table_in(path, "test")), runner)


def evaluate_rows(
    model: Model, tasks: TaskBuilder, rows: Sequence[Row], runner: Runner | None = None
) -> dict[str, float | None]:
    if not model.tokens:
        raise Error("the model has no tokens")
    errors, task = DataErrors(), tasks.build(rows, [], model.tokens, model)
    task.labels.check_network(model)
    examples = ExampleReader(task.inputs, task.labels, errors, _CACHE_BYTES, 1).examples(rows)
    task.inputs.arrange_as_saved(model)
    for example in examples:
        if reason := length_fault(example, model):
            errors.bad_row("length", example.row, reason)
    errors.report()
    size = min(_BATCH_SIZE, rows_at_once(model, max(example.frames for example in examples)))
    batches = Batches(examples, task, size, Processes(), ids=model.report.input.values == "integers")
    loss = tasks.criterion.learned_loss(model, len(task.labels.classes), task.labels.blank)
    processes = Processes(torch.device(runner.device) if runner else device_of(model))
    return evaluate(model, loss.to(processes.device), task.labels, batches, processes, RowFaults(processes), runner)
