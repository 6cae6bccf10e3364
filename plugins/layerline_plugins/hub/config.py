"""The settings in one of a model's JSON files, each checked as it is read."""

import json
import math
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from layerline import Error
from layerline.text import listed, shortened

CONFIG = "config.json"

V = TypeVar("V")

_ACTIVATIONS = {
    **{name: name for name in ("gelu", "relu", "silu", "mish", "tanh", "sigmoid", "leaky_relu")},
    **dict.fromkeys(("gelu_new", "gelu_pytorch_tanh", "gelu_fast"), "gelu_tanh"),
    "gelu_python": "gelu",
    "swish": "silu",
    "linear": "identity",
}
# What any config may hold about its origin, its labels, and how transformers returns or generates results.
_WITHOUT_EFFECT = """model_type architectures transformers_version dtype torch_dtype id2label label2id num_labels
    problem_type initializer_range gradient_checkpointing output_hidden_states output_attentions output_past return_dict
    use_cache chunk_size_feed_forward is_encoder_decoder is_decoder bos_token_id eos_token_id pad_token_id sep_token_id
    decoder_start_token_id task_specific_params finetuning_task tokenizer_class processor_class max_length min_length
    do_sample num_beams temperature top_k top_p torchscript use_bfloat16 attn_implementation"""
_MOST_ITEMS = 1000


class Config:
    """`place` and `file` say where the `values` stand. `unread` lists those that nothing has asked for."""

    def __init__(self, values: Mapping[str, Any], place: str, file: str = CONFIG) -> None:
        self._values, self._place, self._file = values, place, file
        self._read = set(_WITHOUT_EFFECT.split())
        self._sections: list[Config] = []

    @property
    def unread(self) -> list[str]:
        own = [shortened(key) for key in self._values if key not in self._read and not key.startswith("_")]
        return own + [key for section in self._sections for key in section.unread]

    def get(self, key: str, default: V) -> V:
        """A setting of the default's type. Numbers must be finite and not negative, also those of a list."""
        self._read.add(key)
        value: Any = default if self._values.get(key) is None else self._values[key]
        if not _is_like(value, default):
            raise self.error(key, f"must be like {json.dumps(default)}")
        return value  # type: ignore[no-any-return]

    def values(self, **defaults: Any) -> dict[str, Any]:
        """`get` for several settings."""
        return {key: self.get(key, default) for key, default in defaults.items()}

    def raw(self, key: str, default: Any = None) -> Any:
        """A setting as it stands, for the caller to check."""
        self._read.add(key)
        return self._values.get(key, default)

    def choice(self, key: str, default: str, choices: Collection[str]) -> str:
        if (value := self.get(key, default)) not in choices:
            raise self.error(key, f"is not supported, only {listed(choices, 'or')}")
        return value

    def activation(self, key: str, default: str) -> str:
        """Layerline's name for the activation that a setting names."""
        return _ACTIVATIONS[self.choice(key, default, _ACTIVATIONS)]

    def require(self, **supported: Any) -> None:
        """Refuse each of these settings that is given with another value."""
        for key, value in supported.items():
            if self.raw(key) not in (None, value):
                raise self.error(key, f"is not supported{'' if value in (None, {}) else f', only {json.dumps(value)}'}")

    def require_class(self, *endings: str) -> None:
        """Refuse a model that was saved from a class whose name has none of these endings, as with another head."""
        classes = self.raw("architectures") or []
        if not isinstance(classes, list) or not all(str(name).endswith(endings) for name in classes):
            raise self.error("architectures", f"is not supported, only classes that end in {listed(endings, 'or')}")

    def ignore(self, keys: str) -> None:
        """Take note of settings, with spaces between them, that cannot change the model's output."""
        self._read.update(keys.split())

    def section(self, key: str) -> "Config":
        """The settings that are nested under `key`."""
        self._sections.append(Config(self.get(key, {}), self._place, self._file))
        return self._sections[-1]

    def error(self, key: str, reason: str) -> Error:
        shown = shortened(json.dumps(self._values.get(key), ensure_ascii=False), 60)
        return Error(f"in {self._file}, {key}={shown} {reason}", place=self._place)


def _is_like(value: object, default: object) -> bool:
    if isinstance(default, list):
        return isinstance(value, list) and 0 < len(value) <= _MOST_ITEMS and all(_is_like(x, default[0]) for x in value)
    if type(default) in (int, float):
        return type(value) in (int, type(default)) and isinstance(value, int | float) and 0 <= value < math.inf
    return type(value) is type(default)
