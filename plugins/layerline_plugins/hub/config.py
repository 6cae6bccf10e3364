"""The settings in one of a model's JSON files, each checked as it is read."""

import json
import math
import re
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from layerline import Error
from layerline.text import listed, shortened

CONFIG = "config.json"
KNOWN_RELEASE = "5.27"
"""The release of transformers in whose source the standard families' settings were looked up."""

V = TypeVar("V")

ACTIVATIONS = {
    **{name: name for name in ("gelu", "relu", "silu", "mish", "tanh", "sigmoid", "leaky_relu")},
    **dict.fromkeys(("gelu_new", "gelu_pytorch_tanh", "gelu_fast"), "gelu_tanh"),
    "gelu_python": "gelu",
    "swish": "silu",
    "linear": "identity",
    "relu2": "relu2",
}
# What any config may hold about its origin, its labels, and how transformers returns or generates results.
_WITHOUT_EFFECT = """model_type architectures transformers_version dtype torch_dtype id2label label2id num_labels
    problem_type initializer_range gradient_checkpointing output_hidden_states output_attentions output_past return_dict
    use_cache chunk_size_feed_forward is_encoder_decoder is_decoder bos_token_id eos_token_id pad_token_id sep_token_id
    decoder_start_token_id task_specific_params finetuning_task tokenizer_class processor_class max_length min_length
    do_sample num_beams temperature top_k top_p torchscript use_bfloat16 attn_implementation"""
_MOST_ITEMS = 1000


class Config:
    """`place` and `file` say where the `values` stand. Each must be read or ignored, or `refuse_unread` refuses it."""

    def __init__(self, values: Mapping[str, Any], place: str, file: str = CONFIG) -> None:
        self._values, self._place, self._file = dict(values), place, file
        self._read = set(_WITHOUT_EFFECT.split())
        self._spellings: dict[str, str] = {}
        self._sections: list[Config] = []

    def alias(self, **keys: str) -> None:
        """Let each alias stand for its key. As in transformers, the last alias in the file overrides the key."""
        for alias in [alias for alias in self._values if alias in keys]:
            self._values[keys[alias]], self._spellings[keys[alias]] = self._values.pop(alias), alias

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

    def as_dict(self) -> dict[str, Any]:
        return dict(self._values)

    def ids(self, key: str) -> list[int]:
        """A setting that holds the id of a token, a list of them, or nothing."""
        value = self.raw(key)
        ids = [] if value is None else value if isinstance(value, list) else [value]
        if any(type(index) is not int for index in ids):
            raise self.error(key, "must be the id of a token, or a list of ids")
        return ids

    def choice(self, key: str, default: str, choices: Collection[str]) -> str:
        if (value := self.get(key, default)) not in choices:
            raise self.error(key, f"is not supported, only {listed(choices, 'or')}")
        return value

    def activation(self, key: str, default: str) -> str:
        """Layerline's name for the activation that a setting names."""
        return ACTIVATIONS[self.choice(key, default, ACTIVATIONS)]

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

    def is_class(self, *endings: str) -> bool:
        """Whether the model was saved from a class whose name has one of these endings."""
        classes = self.raw("architectures")
        return isinstance(classes, list) and any(str(name).endswith(endings) for name in classes)

    def ignore(self, keys: str) -> None:
        """Take note of settings, with spaces between them, that cannot change the model's output."""
        self._read.update(keys.split())

    def ignore_others(self, *, up_to: str) -> None:
        """State that this release of transformers, such as "5.27", has no further setting that changes the output.

        All other settings are then ignored, also in the sections, unless a later release saved the file.
        """
        if _release(str(self.raw("transformers_version"))) <= _release(up_to):
            for config in self, *self._sections:
                config._read.update(config._values)

    def refuse_unread(self) -> None:
        for key in self._values:
            if key not in self._read and not key.startswith("_"):
                advice = "if it does not, remove it from that file"
                raise self.error(key, "is unknown, and may change the model's output", help=advice)
        for section in self._sections:
            section.refuse_unread()

    def section(self, key: str) -> "Config":
        """The settings that are nested under `key`."""
        self._sections.append(Config(self.get(key, {}), self._place, self._file))
        return self._sections[-1]

    def error(self, key: str, reason: str, help: str | None = None) -> Error:
        name = shortened(self._spellings.get(key, key), 60)
        shown = shortened(json.dumps(self._values.get(key), ensure_ascii=False), 60)
        return Error(f"in {self._file}, {name}={shown} {reason}", place=self._place, help=help)


def _release(version: str) -> list[int]:
    """The major and minor number."""
    return [int(number) for number in re.findall(r"\d{1,9}", version)[:2]]


def _is_like(value: object, default: object) -> bool:
    if isinstance(default, list):
        return isinstance(value, list) and 0 < len(value) <= _MOST_ITEMS and all(_is_like(x, default[0]) for x in value)
    if type(default) in (int, float):
        return type(value) in (int, type(default)) and isinstance(value, int | float) and 0 <= value < math.inf
    return type(value) is type(default)
