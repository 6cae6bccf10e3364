"""The spans that a published classifier of tokens finds in a text."""

from itertools import groupby
from typing import Any

import torch

from layerline import Error, Model

from ..readers import Row
from ..training import Column, Loss
from ..training.tasks.inputs import text_in
from ..training.tasks.labels import PREDICTION, Cell, Classes
from .tokenized import WholeTexts

_OUTSIDE = "O"


class Entities(Classes):
    """A word has the label of its first token. Words with the labels B-X, I-X, ... make one span of the kind X."""

    def __init__(self, column: Column, lines: list[str], inputs: WholeTexts) -> None:
        super().__init__(column, lines)
        self._inputs = inputs

    def check_network(self, model: Model) -> None:
        raise Error("the model labels each token, and a table has one label for a text")

    def prediction_for(self, row: Row, emissions: torch.Tensor, loss: Loss) -> dict[str, Cell]:
        encoding, text = self._inputs.encoding(row), text_in(self._inputs.columns[0], row)
        chances, best = (values.tolist() for values in emissions.float().softmax(dim=1).max(dim=1))
        words, offsets, spans, open_kind = encoding.word_ids, encoding.offsets, list[dict[str, Any]](), None
        for word, group in groupby(range(len(words)), words.__getitem__):
            tokens = list(group)
            label = self.classes[best[tokens[0]]] if word is not None else _OUTSIDE
            mark, kind = (label[0], label[2:]) if label[:2] in ("B-", "I-", "E-", "S-") else ("I", label)
            if kind != _OUTSIDE and (kind != open_kind or mark in "BS"):
                spans.append({"label": kind, "start": offsets[tokens[0]][0], "chances": []})
            if kind != _OUTSIDE:
                spans[-1]["end"] = offsets[tokens[-1]][1]
                spans[-1]["chances"].append(chances[tokens[0]])
            open_kind = None if mark in "ES" else kind
        return {PREDICTION: [_finished(span, text) for span in spans]}


def _finished(span: dict[str, Any], text: str) -> dict[str, Any]:
    chances, written = span.pop("chances"), text[span["start"] : span["end"]]
    span["start"] += len(written) - len(written.lstrip())
    return {"text": written.lstrip(), **span, "confidence": round(sum(chances) / len(chances), 4)}
