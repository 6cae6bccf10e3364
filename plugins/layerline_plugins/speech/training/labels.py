"""From a row to its target, and from a network's output to errors."""

import random
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np
import torch

from layerline.text import counted

from ...readers.rows import Row, cell, cell_error
from ..losses.loss import Loss
from ..scoring import ErrorRates
from ..targets import Targets
from ..tokens import Tokens, composed
from .columns import Column
from .inputs import END, TextInputs

# No token can start with a space.
_BLANK = " blank"


class Labels(ABC):
    """`lines` is what the model keeps as its tokens, and `classes` names each output of the network."""

    measures: tuple[str, ...]
    lines: list[str]
    classes: list[str]
    varies = False
    """Whether a row's target is drawn afresh each time."""

    @abstractmethod
    def encode(self, row: Row, rng: random.Random | None = None) -> list[int]: ...

    @abstractmethod
    def errors(self, row: Row, target: Sequence[int], emissions: torch.Tensor, loss: Loss) -> list[int]:
        """For each of `measures`, the number of errors and then the number that it is out of."""

    def misfit(self, target: Sequence[int], frames: int, loss: Loss) -> str | None:
        """Why the loss of this target would be infinite with so many output frames, if it would."""
        needed = loss.frames_needed(target)
        return f"the target needs {needed} output frames, and the network gives {frames}" if needed > frames else None


class Transcripts(Labels):
    """Text that is spelled, for a loss that finds its own alignment."""

    measures = ("wer", "ter")

    def __init__(self, column: Column, targets: Targets) -> None:
        self._column, self._targets = column, targets
        self.lines = targets.tokens.lines
        self.classes = class_names(targets.tokens)
        self.varies = targets.settings.sample_chance > 0

    def _text(self, row: Row) -> str:
        if not isinstance(text := cell(row, self._column.name), str):
            raise cell_error(self._column.name, f"the cell must be text, not {type(text).__name__}")
        return text

    def encode(self, row: Row, rng: random.Random | None = None) -> list[int]:
        return self._targets.encode(self._text(row), rng)

    def errors(self, row: Row, target: Sequence[int], emissions: torch.Tensor, loss: Loss) -> list[int]:
        rates = ErrorRates(self._targets)
        rates.add_path(self._text(row), loss.best_path(emissions))
        return [rates.word_errors, rates.words, rates.token_errors, rates.tokens]

    def misfit(self, target: Sequence[int], frames: int, loss: Loss) -> str | None:
        if not target and not loss.has_blank:
            return "the transcript is empty, which a criterion without a blank cannot learn unless --surround is set"
        return super().misfit(target, frames, loss)


class Classes(Labels):
    """One label for the row, or one for each output frame."""

    measures = ("error",)

    def __init__(self, column: Column, lines: list[str]) -> None:
        self.lines = self.classes = lines
        self._column = column
        text: Mapping[str, object] = {"tokens": lines, "unit": "label"} if column.reader == "text" else {}
        self._reader = column.made(**text)
        self._each_frame = column.options.get("unit", "label") != "label"

    def encode(self, row: Row, rng: random.Random | None = None) -> list[int]:
        labels = whole_numbers(self._column, self._column.read(self._reader, row))
        if max(labels, default=0) >= len(self.lines):
            raise cell_error(self._column.name, f"the label {max(labels)} is not from 0 to {len(self.lines) - 1}")
        return labels

    def errors(self, row: Row, target: Sequence[int], emissions: torch.Tensor, loss: Loss) -> list[int]:
        scores = emissions.mean(dim=0, keepdim=True) if len(target) == 1 else emissions
        right = sum(found == label for found, label in zip(scores.argmax(dim=1).tolist(), target, strict=False))
        return [len(target) - right, len(target)]

    def misfit(self, target: Sequence[int], frames: int, loss: Loss) -> str | None:
        if len(target) == frames or (len(target) == 1 and not self._each_frame):
            return None
        return (
            f"the target has {counted(len(target), 'label')}, and each of {counted(frames, 'output frame')} needs one"
        )


class NextTokens(Classes):
    """A text's own tokens, each to be predicted from those before it."""

    def __init__(self, inputs: TextInputs, lines: list[str]) -> None:
        self.lines = self.classes = lines
        self._inputs, self._each_frame, self._end = inputs, True, lines.index(END)

    def encode(self, row: Row, rng: random.Random | None = None) -> list[int]:
        return [*self._inputs.load(row)[1:].tolist(), self._end]


def class_names(tokens: Tokens) -> list[str]:
    """A name for each class, by which two token sets can be compared."""
    return [_BLANK if index == tokens.blank else composed(name) for index, name in enumerate(tokens.names)]


def whole_numbers(column: Column, value: object) -> list[int]:
    array = np.atleast_1d(np.asarray(value))
    if (
        array.ndim > 1
        or array.dtype.kind not in "biuf"
        or not (np.isfinite(array) & (array >= 0) & (array == array // 1)).all()
    ):
        raise cell_error(column.name, "a label must be a whole number from 0; the reader text takes any names")
    return [int(label) for label in array]
