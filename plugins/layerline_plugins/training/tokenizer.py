"""Text as the ids of a published model's own tokenizer."""

from typing import Any

import torch

from layerline import Error, Model, describe, import_extra

from ..readers import Row
from .columns import Column
from .inputs import TextInputs, text_in


def tokenizer_from(text: str) -> Any:
    """The `tokenizers.Tokenizer` that the text of a `tokenizer.json` describes."""
    library = import_extra("tokenizers", "hub")
    try:
        return library.Tokenizer.from_str(text)
    except Exception as error:
        raise Error(f"the model's tokenizer cannot be read: {describe(error)}") from None


def tokenizer_of(model: Model) -> Any:
    """The `tokenizers.Tokenizer` of a published language model, which turns text into its ids and back."""
    saved = model.settings.get("tokenizer")
    if not (isinstance(saved, dict) and isinstance(saved.get("text"), str)):
        raise Error("the model has no tokenizer of its own")
    return tokenizer_from(saved["text"])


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
