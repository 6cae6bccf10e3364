"""Texts as vectors."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import layerline
from layerline import Error, Model
from layerline.files import StrPath

from ..readers import Row, RowError
from ..readers.tables.lines import value_rows
from ..training import Column, DataErrors
from ..training.predicting import outputs_for
from ..training.tasks.tokenizer import has_tokenizer
from .tokenized import WholeTexts

_TEXTS_AT_ONCE = 1024


def embed(model: Model | StrPath, texts: Iterable[str], **target: Any) -> NDArray[np.float32]:
    """A vector for each text, as `(texts, size)`. A model with no pooling of its own gives the mean of its frames.

    `backend`, `device` and `precision` are those of `layerline.compile`.
    """
    if isinstance(texts, str):
        raise Error("embed takes a list of texts")
    model = model if isinstance(model, Model) else layerline.load(model)
    return embed_rows(model, value_rows(texts, "text"), "text", **target)


def embed_rows(model: Model, rows: Sequence[Row], column: str, **target: Any) -> NDArray[np.float32]:
    refuse_other_models(model)
    inputs = WholeTexts(Column(column, "text"), model, takes_empty=True)
    errors, texts = DataErrors(), list[torch.Tensor]()
    for row in rows:
        try:
            texts.append(inputs.load(row)[:, None])
        except RowError as error:
            errors.add("input", row, error.diagnostic.brief, fatal=True)
        if note := inputs.note_on(row):
            errors.add("input note", row, note, fatal=False)
    errors.report()
    runner = layerline.compile(model, **target, lazy=True)
    vectors = np.empty((len(texts), model.report.output.frame_size), np.float32)
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        for index, frames in enumerate(outputs_for(model, runner, texts[start : start + _TEXTS_AT_ONCE]), start):
            vectors[index] = frames.float().mean(dim=0).numpy()
    return vectors


def refuse_other_models(model: Model) -> None:
    if not has_tokenizer(model):
        raise Error("the model has no tokenizer, so it cannot embed a text")
    if model.tokens:
        advice = "take a model without a head, such as hf:sentence-transformers/all-MiniLM-L6-v2"
        raise Error("the model gives scores of classes or tokens, and no vector", help=advice)
