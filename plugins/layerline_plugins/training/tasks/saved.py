"""What a model keeps of the table that it learned from."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from layerline.typed_json import from_json, to_json

if TYPE_CHECKING:
    from layerline import Model

KEY = "columns"


@attrs.frozen(kw_only=True)
class SavedColumns:
    """The fields are those of `Inputs` and `Labels`, where `input_tokens` is the vocabulary.

    `input_column` names the one column of a model that reads a text or a picture.
    """

    input_tokens: list[str] | None = None
    transposed_frame: Sequence[int] | None = None
    categories: Mapping[str, list[str]] = attrs.Factory(dict)
    decimal_marks: Mapping[str, Mapping[str, str]] = attrs.Factory(dict)
    input_column: str | None = None
    text_options: Mapping[str, str] = attrs.Factory(dict)
    by_frame: bool = False

    @classmethod
    def of(cls, model: "Model | None") -> "SavedColumns":
        return from_json(cls, (model.settings.get(KEY) if model else None) or {}, f'the setting "{KEY}"')

    def as_model_settings(self) -> dict[str, Any]:
        return {KEY: {name: value for name, value in to_json(self).items() if value or name == "input_tokens"}}


def learned_from_columns(model: "Model") -> bool:
    """False for a model from audio to transcripts, which takes any list or table of recordings."""
    return KEY in model.settings
