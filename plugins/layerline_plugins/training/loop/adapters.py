"""LoRA through PEFT. Small adapters learn in the place of the linear maps, and each save has them merged in."""

import warnings
from collections import Counter
from collections.abc import Mapping
from typing import Any

import torch

import layerline
from layerline import Error, Model
from layerline.extras import import_extra

from ..settings import SettingNames

_ADAPTER, _LEARNS = "adapter/", "learns/"
_PARTS = ("lora_A", "lora_B")


class Adapters:
    """Puts adapters of this `rank` into a model. A line with fresh weights learns whole, and all else is frozen.

    `saved` is the state of a run to resume, whose model has the adapters merged in.
    """

    def __init__(
        self, model: Model, earlier: Model, rank: int, saved: Mapping[str, torch.Tensor] | None, names: SettingNames
    ) -> None:
        peft, self._model = import_extra("peft", "lora"), model
        if saved is None:
            self._whole = _learning_whole(model, earlier)
        else:
            self._whole = [name.removeprefix(_LEARNS) for name in saved if name.startswith(_LEARNS)]
        if not (targets := _adaptable(model, self._whole)):
            raise names.error("lora_rank", "finds no linear map of the model to start from that is free to learn")
        peft.inject_adapter_in_model(peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets), model)
        for name in self._whole:
            model.get_parameter(name).requires_grad_()
        self._layers: dict[str, Any] = {name: model.get_submodule(name) for name in targets}
        if saved is not None:
            self._restore(saved)

    def state(self) -> dict[str, torch.Tensor]:
        """The adapters' weights, and an empty tensor for the name of each other one that learns."""
        weights = {_ADAPTER + name: weight.detach().cpu() for name, weight in self._weights().items()}
        return weights | {_LEARNS + name: torch.empty(0) for name in self._whole}

    @torch.no_grad()
    def merged(self) -> Model:
        """A plain model that computes what the adapted one does. That one stays as it is."""
        model, adapters = self._model, self._weights()
        weights = {
            name.replace(".base_layer.", "."): x for name, x in model.state_dict().items() if name not in adapters
        }
        for name, layer in self._layers.items():
            weights[f"{name}.weight"] = layer.base_layer.weight + layer.get_delta_weight("default")
        with warnings.catch_warnings(action="ignore", category=layerline.ArchitectureWarning):
            merged = layerline.build(model.architecture, weights=weights)
        merged.settings, merged.tokens = model.settings, model.tokens
        merged.parts.update(model.parts)
        return merged

    def _weights(self) -> dict[str, torch.Tensor]:
        return {
            f"{name}.{part}.default.weight": getattr(layer, part)["default"].weight
            for name, layer in self._layers.items()
            for part in _PARTS
        }

    @torch.no_grad()
    def _restore(self, saved: Mapping[str, torch.Tensor]) -> None:
        for name, weight in self._weights().items():
            if (stored := saved.get(_ADAPTER + name)) is None or stored.shape != weight.shape:
                raise Error(f"the state of the run is damaged: it lacks the adapter {name}")
            weight.copy_(stored)
        for layer in self._layers.values():
            layer.base_layer.weight -= layer.get_delta_weight("default")


def _learning_whole(model: Model, earlier: Model) -> list[str]:
    """The weights of the new lines and, if the classes are others, of the last line that has weights."""
    steps = list(model.changes.fresh) if model.changes else []
    if model.tokens != earlier.tokens:
        steps += [step for step in model.report.walk.needed if step.params or step.tie][-1:]
    weights = {id(weight) for step in steps for weight in model.layers.get_submodule(step.module).parameters()}
    return [name for name, weight in model.named_parameters() if id(weight) in weights and weight.requires_grad]


def _adaptable(model: Model, whole: list[str]) -> list[str]:
    """The linear maps with a weight of their own that would otherwise learn. Merging would end a tie."""
    uses = Counter(id(weight) for _, weight in model.named_parameters(remove_duplicate=False))
    return [
        name
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.Linear) and isinstance(weight := module.weight, torch.nn.Parameter)
        if weight.requires_grad and uses[id(weight)] == 1 and f"{name}.weight" not in whole
    ]
