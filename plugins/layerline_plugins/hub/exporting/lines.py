"""A network's lines, as a family reads its settings back from them."""

from collections.abc import Mapping
from functools import cached_property
from itertools import count
from typing import Any

import torch

from layerline import Error, Layer, Model, Step
from layerline.text import listed

from ..config import ACTIVATIONS
from ..weights import SET_ASIDE, Names, original_name

_DROPOUT = "DO"
_ACTIVATION_KEYWORDS = {"R": "relu", "T": "tanh"}


class Lines:
    """`config` is the model's original `config.json`, and `files` has all its JSON files by name."""

    def __init__(self, model: Model, config: Mapping[str, Any], files: Mapping[str, Any]) -> None:
        self.model, self.config, self.files = model, config, files
        self._leaves = model.report.walk.leaves

    def __contains__(self, path: str) -> bool:
        return path in self.model

    def part(self, name: str) -> "Lines":
        if name not in self.model.parts:
            raise Error(f"{self._family} needs a {name}, and the model has none")
        return Lines(self.model.parts[name], self.config, self.files)

    def layer(self, path: str, *keywords: str) -> Any:
        """The arguments of the named line, which must have one of these keywords."""
        step = self.step(path)
        if getattr(step.layer, "token", None) not in keywords or step.wiring:
            raise self.error(step, f"needs {listed(keywords, 'or')} here")
        return spelled_out(step.layer)

    def after(self, path: str) -> Step | None:
        """The layer after the named line, other than dropout."""
        return next((step for step in self._following(path) if step.token != _DROPOUT), None)

    def count(self, pattern: str) -> int:
        """The number of lines with a path such as "block[#]", where # counts from 0."""
        return next(index for index in count() if pattern.replace("#", str(index)) not in self)

    def activation_after(self, path: str, original: object = None) -> str:
        """Transformers' name for the activation after the named line. The `original` name stays if it still holds."""
        step = self.after(path)
        name = activation_of(step) if step else None
        if name not in ACTIVATIONS.values():
            raise self.error(step or self.step(path), "needs an activation that transformers has here")
        return next(key for key in (original, *ACTIVATIONS) if isinstance(key, str) and ACTIVATIONS.get(key) == name)

    def dropout_after(self, path: str, skipped: int = 0) -> float:
        """The chance of the dropout that follows the named line after so many others, or 0 if there is none."""
        step = next(iter(self._following(path)[skipped:]), None)
        return float(spelled_out(step.layer).p) if step and step.token == _DROPOUT else 0.0

    def labels(self) -> dict[str, Any]:
        """The settings that name a classifier's classes."""
        names = self.model.tokens or [f"LABEL_{index}" for index in range(self.model.report.output.frame_size)]
        settings = {"id2label": dict(enumerate(names)), "label2id": {name: i for i, name in enumerate(names)}}
        if criterion := self.model.settings.get("criterion"):
            is_regression = isinstance(criterion, dict) and criterion.get("name") in ("mse", "l1")
            return settings | {"problem_type": "regression" if is_regression else None}
        return settings

    def weights(self, table: Names) -> dict[str, torch.Tensor]:
        """The weights under the names of transformers, with tied ones once. One that the table lacks is refused."""
        weights = {}
        for name, (step, tensor) in self.own_weights.items():
            if (original := original_name(name, tensor, table)) is None:
                raise self.error(step, "has no place for this line's weights")
            weights[original[0]] = original[1]
        return weights

    def set_aside(self, prefix: str = "") -> dict[str, torch.Tensor]:
        """The weights that `set_aside` took out on import."""
        extras = self.model.extras
        return {prefix + name.removeprefix(SET_ASIDE): extras[name] for name in extras if name.startswith(SET_ASIDE)}

    def is_tied(self, path: str) -> bool:
        return self.step(path).tie is not None

    def error(self, step: Step, reason: str) -> Error:
        return Error(f"{self._family} {reason}", place=step.place, help="undo this edit, or export the model to ONNX")

    @cached_property
    def own_weights(self) -> dict[str, tuple[Step, torch.Tensor]]:
        """Each tensor with its line, by its name in `state_dict`. A tied one stands under its first name."""
        weights, seen = {}, set[int]()
        for step in self._leaves:
            for key, tensor in self.model.layers.get_submodule(step.module).state_dict(keep_vars=True).items():
                if id(tensor) not in seen:
                    weights[f"layers.{step.module}.{key}"] = step, tensor.detach()
                seen.add(id(tensor))
        return weights

    @property
    def _family(self) -> str:
        return f"transformers' {self.config.get('model_type')}"

    def step(self, path: str) -> Step:
        if (step := self.model.report.walk.named.get(path)) is None:
            place = self.model.architecture.name
            raise Error(f"{self._family} needs the line @{path}, and the network has none", place=place)
        return step

    def _following(self, path: str) -> list[Step]:
        *_, last = self.step(path).leaves()
        return self._leaves[self._leaves.index(last) + 1 :]


def activation_of(step: Step) -> str | None:
    """The name of the activation that a line without further arguments stands for, if it does."""
    layer, keyword = spelled_out(step.layer), getattr(step.layer, "token", "")
    return str(layer.name.name) if keyword == "ACT" and not layer.arguments else _ACTIVATION_KEYWORDS.get(keyword)


def spelled_out(layer: Layer) -> Any:
    """The layer with its defaults spelled out, if it has a method `with_defaults`."""
    return getattr(layer, "with_defaults", lambda: layer)()
