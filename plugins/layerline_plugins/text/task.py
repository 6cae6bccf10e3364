"""The tasks whose one input is text: predicting a target from it, or predicting its own next token."""

import math
import random
from collections.abc import Sequence

import torch
import torch.nn.functional as F

from layerline import Model

from ..readers import Row
from ..training import Column, Loss, Task, TaskBuilder
from ..training.tasks.inputs import UNKNOWN, tokens_in
from ..training.tasks.labels import CONFIDENCE, PREDICTION, Cell, Classes
from ..training.tasks.published import PublishedTaskBuilder, is_language_model
from ..training.tasks.saved import SavedColumns
from ..training.tasks.task import CLASSIFY
from ..training.tasks.tokenizer import TOKENIZER_SETTING, has_tokenizer
from .entities import Entities
from .inputs import END, TextInputs
from .lookahead import refuse_lookahead
from .tokenized import ShiftedTexts, WholeTexts

# JSON has no infinity, so a perplexity stays a finite number.
_MOST_SURPRISE = 700


def text_task(
    builder: TaskBuilder,
    columns: Sequence[Column],
    rows: Sequence[Row],
    held_out: Sequence[Row],
    lines: list[str] | None,
    earlier: Model | None,
) -> Task | None:
    text, *target = columns
    if earlier and has_tokenizer(earlier) and target:
        return _classifying(builder, columns, [*rows, *held_out], lines, earlier)
    if target:
        vocabulary = SavedColumns.of(earlier).input_tokens if earlier else [UNKNOWN, *tokens_in(text, rows, "letters")]
        if vocabulary is None:
            raise builder.names.error("columns", "has text as the input, and the model has no tokens for its input")
        inputs = TextInputs(text, vocabulary if earlier else list(dict.fromkeys(vocabulary)), shifted=False)
        return Task(columns, inputs, builder.labels(target[0], [*rows, *held_out], lines))
    if not builder.classifies:
        return None
    if earlier and has_tokenizer(earlier) and not is_language_model(earlier):
        raise builder.names.error("columns", "has only a text, and the model is no language model; add a label")
    if earlier and has_tokenizer(earlier) and lines in (None, earlier.tokens):
        tokenized = ShiftedTexts(text, earlier)
        return Task(columns, tokenized, NextTokens(tokenized, tokenized.vocabulary))
    if earlier and lines is None and SavedColumns.of(earlier).input_tokens is None:
        reason = "must be given, since the model has no tokenizer; its family can bring one through hub.vocabulary_of"
        raise builder.names.error("classes_file", reason)
    lines = list(dict.fromkeys([*(lines or tokens_in(text, rows, "letters")), UNKNOWN, END]))
    inputs = TextInputs(text, lines, shifted=True)
    # Other tokens replace the tokenizer and the ids that go with it.
    dropped = dict.fromkeys((TOKENIZER_SETTING, "generation")) if earlier and has_tokenizer(earlier) else {}
    return Task(columns, inputs, NextTokens(inputs, lines), settings=dropped)


def _classifying(
    builder: TaskBuilder, columns: Sequence[Column], rows: Sequence[Row], lines: list[str] | None, earlier: Model
) -> Task:
    inputs, defaults = WholeTexts(columns[0], earlier), earlier.architecture.composition.defaults
    if is_language_model(earlier) and CLASSIFY not in defaults:
        reason = f"has a label, and the language model has no variable {CLASSIFY} for its head; import it again"
        raise builder.names.error("columns", reason)
    if columns[1].options.get("unit", "label") != "label":
        raise builder.names.error(
            "columns", "has a tag for each word, and a published model learns one label for a text"
        )
    if isinstance(builder, PublishedTaskBuilder) and lines and earlier.report.output.time is not None:
        return Task(columns, inputs, Entities(columns[1], lines, inputs))
    return Task(columns, inputs, builder.labels(columns[1], rows, lines), {CLASSIFY: 1})


class NextTokens(Classes):
    """A text's own tokens, each to be predicted from those before it. Of a chat, only the replies count."""

    measures = ("perplexity", "error")

    def __init__(self, inputs: TextInputs | ShiftedTexts, lines: list[str]) -> None:
        self.lines = self.classes = lines
        self._inputs, self._each_frame = inputs, True

    def encode(self, row: Row, rng: random.Random | None = None) -> list[int]:
        return self._inputs.targets(row)

    def loss_terms(self, target: Sequence[int]) -> int:
        return sum(token < len(self.classes) for token in target)

    def errors(self, row: Row, target: Sequence[int], emissions: torch.Tensor, loss: Loss) -> list[float]:
        tokens, count = torch.tensor(target, device=emissions.device), self.loss_terms(target)
        surprise = F.cross_entropy(emissions.float(), tokens, ignore_index=len(self.classes), reduction="sum")
        return [float(surprise), count, count - int((emissions.argmax(dim=1) == tokens).sum()), count]

    def figures(self, counts: Sequence[float]) -> dict[str, float]:
        mean_surprise = counts[0] / max(1, counts[1])
        perplexity = math.exp(mean_surprise) if mean_surprise < _MOST_SURPRISE else math.exp(_MOST_SURPRISE)
        return super().figures(counts) | {"perplexity": perplexity}

    def prediction(self, emissions: torch.Tensor, loss: Loss) -> dict[str, Cell]:
        """The token that is most likely to follow the text."""
        confidence, index = emissions[-1].float().softmax(dim=0).max(dim=0)
        return {PREDICTION: self.classes[index], CONFIDENCE: round(float(confidence), 4)}

    def check_network(self, model: Model) -> None:
        refuse_lookahead(model)
