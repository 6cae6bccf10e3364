"""Text as the ids of a published model's own tokenizer."""

import torch

from layerline import Error, Model

from ...readers import Row
from .columns import Column
from .inputs import TextInputs, text_in
from .tokenizer import tokenizer_of


class TokenizedInputs(TextInputs):
    """A column of text for a language model. Each frame holds the token before the one that it is to predict."""

    def __init__(self, column: Column, model: Model) -> None:
        self._tokenizer, self.end = tokenizer_of(model), model.settings["tokenizer"].get("end")
        if not (model.tokens and isinstance(self.end, int) and 0 <= self.end < len(model.tokens)):
            raise Error("the model's end token is not among its tokens")
        self.columns, self.vocabulary = [column], model.tokens

    def load(self, row: Row) -> torch.Tensor:
        ids = self._tokenizer.encode(text_in(self.columns[0], row), add_special_tokens=False).ids
        return torch.tensor([self.end, *ids], dtype=torch.int64)
