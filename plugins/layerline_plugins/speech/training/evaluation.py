"""The loss and the error rates of a model on a set of examples."""

import math
from pathlib import Path

import torch

from layerline import Error, Model
from layerline.files import StrPath

from ..losses.loss import Loss
from ..recipe import flags_of, loss_of
from .batches import Batches
from .columns import named_columns
from .examples import Survey, rows_of
from .findings import Findings
from .flagsfile import Flags
from .known_flags import INHERITED
from .labels import Labels
from .processes import Processes
from .selection import unrunnable
from .task import task_of

_BATCH_SIZE = 16
_ROOM = 2**29


@torch.no_grad()
def evaluate(
    model: Model, loss: Loss, labels: Labels, batches: Batches, processes: Processes
) -> dict[str, float | None]:
    """Error rates in percent, and the mean of the losses that are finite."""
    model.eval()
    loss.eval()
    totals = [0.0] * (2 * len(labels.measures) + 2)
    for batch in batches.in_order():
        if not batch.weight:
            continue
        emissions, lengths = model.encode(batch.x.to(processes.device), batch.lengths)
        losses = loss(emissions, lengths, batch.targets).tolist()
        for example, row, length, value in zip(batch.examples, emissions, lengths.tolist(), losses, strict=True):
            counts = labels.errors(example.row, example.target, row[:length], loss)
            scored = [value, 1] if math.isfinite(value) else [0, 0]
            totals = [total + count for total, count in zip(totals, [*counts, *scored], strict=True)]
    *counted, loss_sum, rows = processes.summed(totals)
    rates = {name: 100 * counted[2 * i] / max(1, counted[2 * i + 1]) for i, name in enumerate(labels.measures)}
    return {**rates, "loss": loss_sum / rows if rows else None}


def test_model(model: Model, path: StrPath) -> dict[str, float | None]:
    """`evaluate` for a model that `core train` made, on a file with the columns that it was trained on."""
    flags = Flags([]).over({name: value for name, value in flags_of(model).items() if name in INHERITED}, "model.json")
    if not model.tokens:
        raise Error("the model has no tokens")
    rows = rows_of(Path(path), named_columns(flags))
    task, findings = task_of(flags, rows, [], model.tokens, model), Findings(lenient=False, skippable=False)
    examples = Survey(task, findings, _ROOM, 1).examples(rows)
    for example in examples:
        if reason := unrunnable(example, model):
            findings.bad_row("length", example.row, reason)
    findings.report()
    batches = Batches(examples, task, _BATCH_SIZE, Processes(), ids=model.report.input.values == "integers")
    return evaluate(model, loss_of(model, len(task.labels.classes)), task.labels, batches, Processes())
