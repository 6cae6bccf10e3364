"""The tasks whose one input is text: predicting a target from it, or predicting its own next token."""

import random
from collections.abc import Sequence

import torch

from layerline import Model

from ..readers import Row
from ..training import Column, Loss, Task, TaskBuilder
from ..training.tasks.inputs import UNKNOWN, tokens_in
from ..training.tasks.labels import CONFIDENCE, PREDICTION, Cell, Classes
from ..training.tasks.saved import SavedColumns
from ..training.tasks.tokenizer import has_tokenizer
from .inputs import END, TextInputs, TokenizedInputs
from .lookahead import refuse_lookahead


def text_task(
    builder: TaskBuilder,
    columns: Sequence[Column],
    rows: Sequence[Row],
    held_out: Sequence[Row],
    lines: list[str] | None,
    earlier: Model | None,
) -> Task | None:
    text, *target = columns
    if target:
        vocabulary = SavedColumns.of(earlier).input_tokens if earlier else [UNKNOWN, *tokens_in(text, rows, "letters")]
        if vocabulary is None:
            raise builder.names.error("columns", "has text as the input, and the model has no tokens for its input")
        inputs = TextInputs(text, vocabulary if earlier else list(dict.fromkeys(vocabulary)), shifted=False)
        return Task(columns, inputs, builder.labels(target[0], [*rows, *held_out], lines))
    if not builder.classifies:
        return None
    if earlier and has_tokenizer(earlier) and earlier.tokens and lines in (None, earlier.tokens):
        inputs, lines = TokenizedInputs(text, earlier), earlier.tokens
    else:
        lines = list(dict.fromkeys([*(lines or tokens_in(text, rows, "letters")), UNKNOWN, END]))
        inputs = TextInputs(text, lines, shifted=True)
    return Task(columns, inputs, NextTokens(inputs, lines))


class NextTokens(Classes):
    """A text's own tokens, each to be predicted from those before it."""

    def __init__(self, inputs: TextInputs, lines: list[str]) -> None:
        self.lines = self.classes = lines
        self._inputs, self._each_frame, self._end = inputs, True, inputs.end

    def encode(self, row: Row, rng: random.Random | None = None) -> list[int]:
        return [*self._inputs.load(row)[1:].tolist(), self._end]

    def prediction(self, emissions: torch.Tensor, loss: Loss) -> dict[str, Cell]:
        """The token that is most likely to follow the text."""
        confidence, index = emissions[-1].float().softmax(dim=0).max(dim=0)
        return {PREDICTION: self.classes[index], CONFIDENCE: round(float(confidence), 4)}

    def check_network(self, model: Model) -> None:
        refuse_lookahead(model)
