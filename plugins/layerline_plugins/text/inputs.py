"""A column of text as token ids."""

import unicodedata

import regex
import torch

from layerline import Error, Model

from ..readers import Row
from ..training import Column, Inputs, tokenizer_of
from ..training.tasks.inputs import UNKNOWN, cell_tokens, text_in
from ..training.tasks.tokenizer import SavedTokenizer

END = "</s>"
_AROUND_A_WORD = regex.compile(r"^[\p{P}\ufffd]++|(?<![\p{P}\ufffd])[\p{P}\ufffd]++$")


class TextInputs(Inputs):
    """A column of text as ids. With `shifted`, each frame holds the token before the one that it is to predict.

    A token that the vocabulary lacks counts as one that differs only in letter case or in the punctuation around it.
    """

    def __init__(self, column: Column, vocabulary: list[str], *, shifted: bool) -> None:
        if UNKNOWN not in vocabulary or (shifted and END not in vocabulary):
            raise Error(
                f"the tokens of a model that reads text must include {UNKNOWN}" + (f" and {END}" if shifted else "")
            )
        self.columns, self.vocabulary = [column], vocabulary
        self._ids = {token: index for index, token in enumerate(vocabulary)}
        # Where the vocabulary has several spellings of a word, the plainest stands in for any other.
        by_plainness = sorted(vocabulary, key=lambda token: token == _plain(token))
        self._plain_ids = {_plain(token): self._ids[token] for token in by_plainness if token not in (UNKNOWN, END)}
        self._start, self.end = [END] if shifted else [], self._ids.get(END, 0)

    def load(self, row: Row) -> torch.Tensor:
        tokens = self._start + cell_tokens(self.columns[0], row, "letters")
        return torch.tensor(list(map(self._id_of, tokens)), dtype=torch.int64)

    def _id_of(self, token: str) -> int:
        if token in self._ids:
            return self._ids[token]
        if token.lower() in self._ids:
            return self._ids[token.lower()]
        return self._plain_ids.get(_plain(token), self._ids[UNKNOWN])


def _plain(token: str) -> str:
    """A token without letter case, and without the punctuation around it if it is a word."""
    folded = unicodedata.normalize("NFKC", token).casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return _AROUND_A_WORD.sub("", folded) or folded


class TokenizedInputs(TextInputs):
    """Text as the ids of a published model's own tokenizer.

    Each frame holds the token before the one that it is to predict.
    """

    def __init__(self, column: Column, model: Model) -> None:
        self._tokenizer, end = tokenizer_of(model), SavedTokenizer.of(model).end
        if not (model.tokens and end is not None and 0 <= end < len(model.tokens)):
            raise Error("the model's end token is not among its tokens")
        self.columns, self.vocabulary, self.end = [column], model.tokens, end

    def load(self, row: Row) -> torch.Tensor:
        ids = self._tokenizer.encode(text_in(self.columns[0], row), add_special_tokens=False).ids
        return torch.tensor([self.end, *ids], dtype=torch.int64)
