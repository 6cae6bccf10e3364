"""How well a language model predicts texts."""

from collections.abc import Iterable
from typing import Any

import layerline
from layerline import Error, Model
from layerline.files import StrPath

from ..readers.tables.lines import value_rows
from ..training.evaluation import evaluate_rows
from ..training.tasks.published import is_language_model, predicting_builder


def perplexity(model: Model | StrPath, texts: Iterable[Any], **target: Any) -> float:
    """The perplexity over all tokens of the texts, each with its end. Of a list of messages, the replies count.

    `backend`, `device` and `precision` are those of `layerline.compile`.
    """
    if isinstance(texts, str) or not (rows := value_rows(texts, "text")):
        raise Error("perplexity takes a list of texts, with at least one")
    model = model if isinstance(model, Model) else layerline.load(model)
    if not is_language_model(model):
        raise Error("the model does not score the next token of a text, so it has no perplexity")
    runner = layerline.compile(model, **target, lazy=True)
    figure = evaluate_rows(model, predicting_builder(model, "text"), rows, runner)["perplexity"]
    assert figure is not None
    return figure
