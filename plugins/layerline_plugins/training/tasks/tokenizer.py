"""A published model's own tokenizer."""

from typing import TYPE_CHECKING, Any

from layerline import Error, describe, import_extra

if TYPE_CHECKING:
    from layerline import Model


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
    saved = model.settings.get("tokenizer")
    if not (isinstance(saved, dict) and isinstance(saved.get("text"), str)):
        raise Error("the model has no tokenizer of its own")
    return tokenizer_from(saved["text"])
