"""How a language model is sampled."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import attrs

from layerline import Error, Range
from layerline.typed_json import from_json, to_json

if TYPE_CHECKING:
    from layerline import Model

_SETTING = "generation"

Count = Annotated[int, Range(0)]
Share = Annotated[float, Range(0, 1)]


@attrs.frozen(kw_only=True)
class GenerationSettings:
    """A `temperature` of 0 takes the likeliest token. Any of the ids `ends` ends a text, and so does a `stop` string.

    `unsupported` names the model's settings that would change its text and are not reproduced.
    """

    temperature: Annotated[float, Range(0, 1e6)] = 0
    top_k: Count = 50
    top_p: Share = 1
    min_p: Share = 0
    repetition_penalty: Annotated[float, Range(1e-6, 1e6)] = 1
    no_repeat_ngram: Count = 0
    max_tokens: Annotated[int, Range(1)] | None = None
    ends: Sequence[int] = ()
    stop: Sequence[str] = ()
    suppressed: Sequence[int] = ()
    suppressed_first: Sequence[int] = ()
    bad_words: Sequence[Sequence[int]] = ()
    unsupported: Sequence[str] = ()

    @classmethod
    def of(cls, model: "Model") -> "GenerationSettings":
        return from_json(cls, model.settings.get(_SETTING) or {}, f'the setting "{_SETTING}"')

    def as_model_settings(self) -> dict[str, Any]:
        return {_SETTING: to_json(self)}

    def changed(self, **changes: Any) -> "GenerationSettings":
        """These settings with the user's, which are checked. One that is None stays as it is."""
        given = {name: value for name, value in changes.items() if value is not None}
        # Whoever narrows the draw wants one.
        draws = {"temperature": 1} if not self.temperature and given.keys() & {"top_k", "top_p", "min_p"} else {}
        try:
            return from_json(type(self), to_json(self) | draws | given, "")
        except Error as error:
            raise Error(error.diagnostic.message.partition(": ")[2]) from None
