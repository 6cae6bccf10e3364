"""Between text and ids, for generating: through a tokenizer, or through the letters or words that a model learned."""

from collections.abc import Callable, Sequence
from typing import Protocol

from layerline import Error, Model

from ..readers.tables.lines import value_rows
from ..training import Column
from ..training.tasks.inputs import UNKNOWN
from ..training.tasks.published import is_language_model
from ..training.tasks.saved import SavedColumns
from ..training.tasks.tokenizer import SavedTokenizer, has_tokenizer, tokenizer_from
from .inputs import END, TextInputs
from .tokenized import encodable

_CONTEXT_TOKENS = 8


class Spelling(Protocol):
    """`end` is the id that ends a text, and those that are `unwritten` are never generated."""

    end: int
    unwritten: Sequence[int]

    def ids(self, text: str, *, is_chat: bool) -> list[int]:
        """The ids of a prompt. There is at least one."""
        ...

    def text(self, ids: Sequence[int]) -> str: ...


def spelling_of(model: Model) -> Spelling:
    if not is_language_model(model):
        has_vocabulary = has_tokenizer(model) or SavedColumns.of(model).input_tokens
        cause = "does not score the next token" if has_vocabulary else "has no tokenizer"
        raise Error(f"the model {cause}, so it cannot generate text")
    return _Tokenized(model) if has_tokenizer(model) else _Learned(model)


def continuation(spelling: Spelling, prompt: Sequence[int]) -> Callable[[Sequence[int]], str]:
    """The function from the tokens after a prompt to their text. A word's space may depend on the token before it."""
    context = list(prompt[-_CONTEXT_TOKENS:])
    before = spelling.text(context)
    return lambda ids: spelling.text([*context, *ids])[len(before) :]


class _Tokenized:
    unwritten: Sequence[int] = ()

    def __init__(self, model: Model) -> None:
        saved = SavedTokenizer.of(model)
        self._tokenizer, self.end = tokenizer_from(saved.text), saved.end or 0

    def ids(self, text: str, *, is_chat: bool) -> list[int]:
        # A chat's template writes the special tokens itself.
        return self._tokenizer.encode(encodable(text), add_special_tokens=not is_chat).ids or [self.end]

    def text(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(ids), skip_special_tokens=True))


class _Learned:
    def __init__(self, model: Model) -> None:
        self._tokens = model.tokens or []
        # A model that does not keep its unit shows it by its tokens.
        has_words = any(len(token) > 1 for token in self._tokens if token not in (UNKNOWN, END))
        options = SavedColumns.of(model).text_options or {"unit": "words" if has_words else "letters"}
        self._inputs = TextInputs(Column("text", "text", options), self._tokens, shifted=True)
        self.end = self._inputs.end
        self.unwritten: Sequence[int] = [self._tokens.index(UNKNOWN)]
        self._has_letters = self._inputs.text_options["unit"] == "letters"
        self._separator = self._inputs.text_options["separator"]

    def ids(self, text: str, *, is_chat: bool) -> list[int]:
        ids: list[int] = self._inputs.load(*value_rows([text], "text")).tolist()
        ends_word = self._has_letters and text.strip() and text[-1].isspace() and self._separator in self._tokens
        return [*ids, self._tokens.index(self._separator)] if ends_word else ids

    def text(self, ids: Sequence[int]) -> str:
        tokens = [self._tokens[index] for index in ids if index != self.end]
        if self._has_letters:
            return "".join(" " if token == self._separator else token for token in tokens)
        return " ".join(tokens)
