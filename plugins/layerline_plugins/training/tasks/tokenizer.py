"""A published model's own tokenizer."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import attrs

from layerline import Error, describe
from layerline.extras import import_extra
from layerline.typed_json import from_json

if TYPE_CHECKING:
    from layerline import Model


TOKENIZER_SETTING = "tokenizer"


@attrs.frozen
class SavedTokenizer:
    """The `text` of a `tokenizer.json` and, for a language model, the id of the token that ends a text.

    A text may have `longest` tokens, and a model that `truncates` asks for a longer one to be cut. A `chat_template`
    may use the `named_tokens`, each of which has a role such as "eos".
    """

    text: str = attrs.field(repr=False)
    end: int | None = None
    longest: int | None = None
    truncates: bool = False
    chat_template: str | None = None
    named_tokens: Mapping[str, str] = attrs.Factory(dict)

    @classmethod
    def of(cls, model: "Model") -> "SavedTokenizer":
        if not has_tokenizer(model):
            raise Error("the model has no tokenizer of its own")
        return from_json(cls, model.settings[TOKENIZER_SETTING], f'the setting "{TOKENIZER_SETTING}"')


def has_tokenizer(model: "Model") -> bool:
    return model.settings.get(TOKENIZER_SETTING) is not None


def tokenizer_from(text: str) -> Any:
    """The `tokenizers.Tokenizer` that the text of a `tokenizer.json` describes.

    Padding and truncation are turned off. The file keeps those of the tokenizer's last call, and transformers resets
    them at each call.
    """
    library = import_extra("tokenizers", "hub")
    try:
        tokenizer = library.Tokenizer.from_str(text)
    except Exception as error:
        raise Error(f"the model's tokenizer cannot be read: {describe(error)}") from None
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def tokenizer_of(model: "Model") -> Any:
    """The `tokenizers.Tokenizer` of a published language model, which turns text into its ids and back."""
    return tokenizer_from(SavedTokenizer.of(model).text)
