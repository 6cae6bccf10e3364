"""From a row to its target, and from a network's output to errors."""

import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from layerline import Model
from layerline.text import counted

from ...readers import Row
from ...readers.tables.rows import cell_error
from ..criteria.loss import Loss
from .class_names import Spellings
from .columns import Column

PREDICTION, CONFIDENCE = "prediction", "confidence"

Cell = str | float | list[Any]


class Labels(ABC):
    """`lines` is what the model keeps as its tokens, and `classes` names each output of the network."""

    measures: tuple[str, ...]
    lines: list[str]
    classes: list[str]
    blank: int | None = None
    varies = False
    """Whether a row's target is drawn afresh each time."""
    by_frame = False
    """Whether a target has an entry for each output frame, as far as the rows so far have shown."""

    @abstractmethod
    def encode(self, row: Row, rng: random.Random | None = None) -> Sequence[int]:
        """The row's target. Raises `RowError` if it has none. `rng` is given in training if the target `varies`."""

    @abstractmethod
    def errors(self, row: Row, target: Sequence[int], emissions: torch.Tensor, loss: Loss) -> Sequence[float]:
        """For each of `measures`, the number of errors and then the number that it is out of."""

    def figures(self, counts: Sequence[float]) -> dict[str, float]:
        """Each of `measures`, from the sums of what `errors` gave."""
        return {name: 100 * counts[2 * i] / max(1, counts[2 * i + 1]) for i, name in enumerate(self.measures)}

    def prediction(self, emissions: torch.Tensor, loss: Loss) -> dict[str, Cell]:
        """The cells that `core predict` writes for one row's output, by their columns."""
        return {PREDICTION: " ".join(self.classes[index] for index in loss.best_path(emissions))}

    def prediction_for(self, row: Row, emissions: torch.Tensor, loss: Loss) -> dict[str, Cell]:
        """`prediction`, for labels that need the row too."""
        return self.prediction(emissions, loss)

    def loss_terms(self, target: Sequence[int]) -> int:
        """The number by which an unscaled loss is divided in reports, such as a text's tokens."""
        return 1

    def check_network(self, model: Model) -> None:  # noqa: B027
        """Raise an `Error` if the network could not learn these labels honestly."""

    def prepare(self, row: Row) -> None:  # noqa: B027
        """Get ready for `padded`. Raises `RowError` if the row's target can no longer be read."""

    def padded(self, rows: Sequence[Row], targets: Sequence[Sequence[int]]) -> torch.Tensor:
        """The targets of a batch, as a loss takes them."""
        longest = max(1, *map(len, targets))
        return torch.from_numpy(np.array([[*target] + [-1] * (longest - len(target)) for target in targets], np.int64))

    def misfit(self, target: Sequence[int], frames: int, loss: Loss) -> str | None:
        """Why the loss of this target would be infinite with so many output frames, if it would."""
        needed = loss.frames_needed(target)
        return f"the target needs {needed} output frames, and the network gives {frames}" if needed > frames else None


class Classes(Labels):
    """One label for the row, or one for each output frame."""

    measures: tuple[str, ...] = ("error",)

    def __init__(self, column: Column, lines: list[str]) -> None:
        self.lines = self.classes = lines
        self._column = column
        self._reader = column.new_reader(
            **({"tokens": _distinct(lines), "unit": "label"} if column.reader == "text" else {})
        )
        self._spellings = Spellings(column, lines) if column.reader == "text" else None
        self.by_frame = self._each_frame = column.options.get("unit", "label") != "label"

    def encode(self, row: Row, rng: random.Random | None = None) -> list[int]:
        labels = whole_numbers(
            self._column, self._column.read(self._reader, self._spellings.of(row) if self._spellings else row)
        )
        if max(labels, default=0) >= len(self.lines):
            raise cell_error(self._column.name, f"the label {max(labels)} is not from 0 to {len(self.lines) - 1}")
        self.by_frame |= len(labels) > 1
        return labels

    def prediction(self, emissions: torch.Tensor, loss: Loss) -> dict[str, Cell]:
        if self.by_frame:
            return {PREDICTION: [self.classes[index] for index in emissions.argmax(dim=1).tolist()]}
        confidence, index = emissions.float().mean(dim=0).softmax(dim=0).max(dim=0)
        return {PREDICTION: self.classes[index], CONFIDENCE: round(float(confidence), 4)}

    def errors(self, row: Row, target: Sequence[int], emissions: torch.Tensor, loss: Loss) -> Sequence[float]:
        scores = emissions.mean(dim=0, keepdim=True) if len(target) == 1 else emissions
        right = sum(found == label for found, label in zip(scores.argmax(dim=1).tolist(), target, strict=False))
        return [len(target) - right, len(target)]

    def misfit(self, target: Sequence[int], frames: int, loss: Loss) -> str | None:
        if len(target) == frames or (len(target) == 1 and not self._each_frame):
            return None
        return (
            f"the target has {counted(len(target), 'label')}, and each of {counted(frames, 'output frame')} needs one"
        )


def _distinct(names: list[str]) -> list[str]:
    """A published classifier may have two classes of one name, such as "crane". The name then means the first."""
    first = {name: index for index, name in reversed(list(enumerate(names)))}
    return [name if first[name] == index else f"{name}#{index}" for index, name in enumerate(names)]


def whole_numbers(column: Column, value: object) -> list[int]:
    array = np.atleast_1d(np.asarray(value))
    if (
        array.ndim > 1
        or array.dtype.kind not in "biuf"
        or not (np.isfinite(array) & (array >= 0) & (array == array // 1)).all()
    ):
        raise cell_error(column.name, "a label must be a whole number from 0; the reader text takes any names")
    return [int(label) for label in array]
