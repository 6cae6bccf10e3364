"""A column of text as token ids."""

import unicodedata

import regex
import torch

from layerline import Error

from ..readers import Row
from ..training import Column, Inputs
from ..training.tasks.inputs import UNKNOWN, cell_tokens

END = "</s>"
USUAL_OPTIONS = {"unit": "letters", "separator": "|"}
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
        self.text_options = {name: str(column.options.get(name, usual)) for name, usual in USUAL_OPTIONS.items()}
        self._ids = {token: index for index, token in enumerate(vocabulary)}
        # Where the vocabulary has several spellings of a word, the plainest stands in for any other.
        by_plainness = sorted(vocabulary, key=lambda token: token == _plain(token))
        self._plain_ids = {_plain(token): self._ids[token] for token in by_plainness if token not in (UNKNOWN, END)}
        self._start, self.end = [END] if shifted else [], self._ids.get(END, 0)

    def load(self, row: Row) -> torch.Tensor:
        tokens = self._start + cell_tokens(self.columns[0], row, "letters")
        return torch.tensor(list(map(self._id_of, tokens)), dtype=torch.int64)

    def targets(self, row: Row) -> list[int]:
        """The token that each frame of a shifted input is to predict."""
        return [*self.load(row)[1:].tolist(), self.end]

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
