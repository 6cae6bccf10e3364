"""The mean and the deviation of scalar columns, by which a model standardises its input and its output."""

from collections.abc import Sequence

import numpy as np
import torch

from layerline import Model, Scaling

from ...readers import Row
from ..tasks.inputs import Inputs
from ..tasks.numbers import Numbers
from ..tasks.task import Task

Statistics = tuple[torch.Tensor, torch.Tensor]


def scaling_for(model: Model, task: Task, rows: Sequence[Row], earlier: Model | None) -> Scaling | None:
    """An `earlier` model's weights suit its own scale, so that stays wherever its input or its targets do."""
    before = earlier.scaling.state_dict() if earlier and earlier.scaling else {}

    def kept(side: str) -> Statistics | None:
        return (before[f"{side}.mean"], before[f"{side}.deviation"]) if f"{side}.mean" in before else None

    x, labels = model.report.input, task.labels
    if earlier and (not earlier.report.input.known or earlier.report.input.frame_size == x.frame_size):
        input = kept("input")
    else:
        input = _statistics(task.inputs, rows) if x.values == "floats" else None
    if not isinstance(labels, Numbers):
        output = None
    else:
        output = kept("output") if earlier and earlier.tokens == labels.lines else _statistics(labels.source, rows)
    return Scaling(model.report, input, output) if input or output else None


def _statistics(source: Inputs, rows: Sequence[Row]) -> Statistics | None:
    """For each value of a frame. Those of other columns than plain numbers get 0 and 1, and so stay as they are."""
    is_scalar = [own.reader == "scalar" and not own.options.get("one_hot_classes") for own in source.columns]
    if not any(is_scalar):
        return None
    means, deviations = list[float](), list[float]()
    for index, part in enumerate(source.parts(rows[0])):
        column, width = source.columns[index], part.shape[1] if part.dim() == 2 else 1
        values = np.array([column.read(source.readers[index], row) for row in rows] if is_scalar[index] else [0], float)
        means += [values.mean()] * width
        deviations += [values.std() if np.float32(values.min()) != np.float32(values.max()) else 1] * width
    return torch.tensor(means, dtype=torch.float32), torch.tensor(deviations, dtype=torch.float32)
