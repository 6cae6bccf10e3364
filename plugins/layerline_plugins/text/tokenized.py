"""Texts and chats as the ids of a published model's own tokenizer."""

import json
from bisect import bisect_right
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch

from layerline import Error, Model

from ..readers import Row, cell
from ..readers.tables.rows import cell_error
from ..training import Column, Inputs
from ..training.tasks.inputs import text_in
from ..training.tasks.published import CHAT_COLUMNS
from ..training.tasks.tokenizer import SavedTokenizer, tokenizer_from
from .settings import GenerationSettings

if TYPE_CHECKING:
    from .chat import ChatTemplate


class WholeTexts(Inputs):
    """Each text with the special tokens that the tokenizer puts around it, for a classifier or for a vector.

    An empty cell is missing data, and has no class. With `takes_empty`, those tokens alone stand for it.
    """

    def __init__(self, column: Column, model: Model, *, takes_empty: bool = False) -> None:
        self.columns, self._saved, self._takes_empty = [column], SavedTokenizer.of(model), takes_empty
        self._tokenizer, self._cut = tokenizer_from(self._saved.text), set[tuple[str, int]]()
        self._longest = min(filter(None, (self._saved.longest, model.report.timing.longest)), default=None)
        if self._longest and column.options.get("truncate", self._saved.truncates):
            self._tokenizer.enable_truncation(self._longest)

    def encoding(self, row: Row) -> Any:
        """The row's `tokenizers.Encoding`."""
        encoding = self._tokenizer.encode(encodable(text_in(self.columns[0], row)))
        if encoding.overflowing:
            self._cut.add((row.file, row.line))
        if not encoding.ids or (all(encoding.special_tokens_mask) and not self._takes_empty):
            raise cell_error(self.columns[0].name, "the text is empty")
        _refuse_too_long(self.columns[0], len(encoding.ids), self._longest)
        return encoding

    def load(self, row: Row) -> torch.Tensor:
        return torch.tensor(self.encoding(row).ids, dtype=torch.int64)

    def note_on(self, row: Row) -> str | None:
        is_cut = (row.file, row.line) in self._cut
        return f"the model reads only the first {self._longest:,} tokens of this text" if is_cut else None


class ShiftedTexts(Inputs):
    """Texts and chats for a language model. Each frame holds the token before the one that it is to predict.

    A text starts with the tokenizer's start token or, if that adds none, with the end token. With the option `reply`,
    the column and the one that this names are a question and its answer.
    """

    vocabulary: list[str]

    def __init__(self, column: Column, model: Model) -> None:
        self._saved = saved = SavedTokenizer.of(model)
        if not (model.tokens and saved.end is not None and 0 <= saved.end < len(model.tokens)):
            raise Error("the model's end token is not among its tokens")
        self.columns, self.vocabulary, self.end = [column], model.tokens, saved.end
        self._tokenizer, self._ends = tokenizer_from(saved.text), {saved.end, *GenerationSettings.of(model).ends}
        around = self._tokenizer.encode("a")
        self._start = around.ids[0] if around.special_tokens_mask[:1] == [1] else saved.end

    def load(self, row: Row) -> torch.Tensor:
        return torch.tensor(self._tokens(row)[0][:-1], dtype=torch.int64)

    def targets(self, row: Row) -> list[int]:
        """The token that each frame is to predict or, outside the replies of a chat, the one past the last."""
        ids, are_scored = self._tokens(row)
        return [token if is_scored else len(self.vocabulary) for token, is_scored in zip(ids, are_scored, strict=True)][
            1:
        ]

    @cached_property
    def _template(self) -> "ChatTemplate":
        from .chat import ChatTemplate

        return ChatTemplate(self._saved)

    def _tokens(self, row: Row) -> tuple[list[int], list[bool]]:
        column = self.columns[0]
        if (chat := _chat_in(column, row)) is None:
            inner = self._tokenizer.encode(encodable(text_in(column, row)), add_special_tokens=False).ids
            ids, are_scored = [self._start, *inner, self.end], [True] * (len(inner) + 2)
        else:
            ids, are_scored = self._chat_tokens(chat)
        _refuse_too_long(column, len(ids) - 1, self._saved.longest)
        return ids, are_scored

    def _chat_tokens(self, chat: object) -> tuple[list[int], list[bool]]:
        """A reply counts up to the token that ends its turn, so that the model learns to stop."""
        from .chat import ChatError, checked_messages

        try:
            text, replies = self._template.with_replies(checked_messages(chat))
        except ChatError as error:
            raise cell_error(self.columns[0].name, error.diagnostic.message) from None
        encoding = self._tokenizer.encode(encodable(text), add_special_tokens=False)
        ids, token_ends = encoding.ids, [end for _, end in encoding.offsets]
        are_scored = [False] * len(ids)
        for reply in replies:
            first, after = (bisect_right(token_ends, place) for place in (reply.start, reply.stop))
            ending = (index + 1 for index in range(after, min(after + 3, len(ids))) if ids[index] in self._ends)
            last = next(ending, min(after + 1, len(ids)))
            are_scored[first:last] = [True] * (last - first)
        if not any(are_scored[1:]):
            raise cell_error(self.columns[0].name, "the chat has no reply of the assistant to learn from")
        end = len(ids) - are_scored[::-1].index(True)
        return ids[:end], are_scored[:end]


def encodable(text: str) -> str:
    """The text with a replacement for each half of a character, which a tokenizer would refuse."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _chat_in(column: Column, row: Row) -> object:
    """The row's messages, or None if it has a plain text."""
    if reply := column.options.get("reply"):
        turns = ("user", column), ("assistant", Column(str(reply), column.reader))
        return [{"role": role, "content": text_in(source, row)} for role, source in turns]
    written = cell(row, column.name)
    if isinstance(written, str) and column.name.casefold() in CHAT_COLUMNS and written.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            return json.loads(written)
        raise cell_error(column.name, "a chat in a table must be a list of messages in JSON")
    return written if isinstance(written, list | tuple) else None


def _refuse_too_long(column: Column, tokens: int, longest: int | None) -> None:
    if longest and tokens > longest:
        raise cell_error(column.name, f"the text has {tokens:,} tokens, and the model takes at most {longest:,}")
