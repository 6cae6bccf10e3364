"""Keeps tied weights right when an adapter, such as PEFT's LoRA, is merged into them.

An adapter belongs to one module, and merging adds it to that module's weights in place. So a module that shares its
weights gets a copy of them first, and the model is saved without the `tie=` that no longer holds.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import attrs
import torch

from ...analysis.checker import Checker
from ...analysis.steps import Step
from ...contract.grammar import held_layers
from ...contract.layer import Layer, source_of
from ...diagnostics import Edit, Place, with_edits
from ...language.architecture import Architecture
from ...language.expansion.binding import TIE
from ...language.parser import parse_text
from ..building.builder import is_same_weight, tied_weights
from ..building.probe import ModuleProbe

# Attributes of a module, so that a deep copy of the model keeps them.
_SHARED, _WAS_UNTIED = "_layerline_shared", "_layerline_was_untied"
_TIE_BEFORE_VALUE = re.compile(rf"\s*{TIE}=$", re.IGNORECASE)


def mark_shared_weights(graph: torch.nn.Module) -> None:
    """Note on each module the names of the weights that another module has too."""
    uses = Counter(id(weight) for module in graph.modules() for weight in module.parameters(recurse=False))
    for module in graph.modules():
        if names := [name for name, weight in module.named_parameters(recurse=False) if uses[id(weight)] > 1]:
            vars(module)[_SHARED] = names


def _guard_merging(parent: torch.nn.Module, name: str, adapter: Any) -> None:
    """PyTorch calls this for each module that is put into another. An adapter may wrap a part deep inside a layer."""
    wrapped = adapter._modules.get("base_layer") if isinstance(adapter, torch.nn.Module) else None
    if wrapped is not None and _SHARED in vars(wrapped) and hasattr(type(adapter), "merge"):
        vars(adapter)["merge"] = partial(_merge_into_copies, adapter)


def _merge_into_copies(adapter: Any, *arguments: Any, **options: Any) -> Any:
    module = adapter.base_layer
    for name in vars(module).pop(_SHARED, ()):
        weight = module.get_parameter(name)
        setattr(module, name, torch.nn.Parameter(weight.detach().clone(), weight.requires_grad))
        vars(module)[_WAS_UNTIED] = True
    return type(adapter).merge(adapter, *arguments, **options)


torch.nn.modules.module.register_module_module_registration_hook(_guard_merging)


def without_merged_ties(checker: Checker, graph: torch.nn.Module) -> Checker:
    """The checker of the architecture without each `tie=` that merging an adapter has ended."""
    if not any(_WAS_UNTIED in vars(module) for module in graph.modules()):
        return checker
    # A line may be tied to one that is tied itself, so removing one tie can end another.
    while True:
        architecture, weights = checker.architecture, dict(graph.named_parameters(remove_duplicate=False))
        untied = {
            key
            for key, owner in tied_weights(graph, checker.report.walk).items()
            if key in weights and owner in weights and not is_same_weight(weights[key], weights[owner])
        }
        places = set(_ties_over(checker.report.walk.steps, untied))
        text = with_edits(architecture.text, _removals(places, architecture))
        if text == architecture.text:
            return checker
        checker = Checker(_with_text(architecture, text), ModuleProbe())


def _ties_over(steps: Mapping[str, Step], weights: set[str]) -> Iterator[Place]:
    """Where the `tie=` stands that ties each of these weights, on its own line or on that of a block around it."""
    for step in steps.values():
        if any(name.startswith(f"{step.module}.") for name in weights):
            yield from list(_ties_over(step.children, weights)) or _ties_on_line(step.layer, step.line)


def _ties_on_line(layer: Layer, line: int) -> Iterator[Place]:
    if (source := source_of(layer)) and source.tie and source.arguments[TIE].line == line:
        yield source.arguments[TIE]
    for wrapped in held_layers(layer):
        yield from _ties_on_line(wrapped, line)


def _removals(places: set[Place], architecture: Architecture) -> Iterator[Edit]:
    """A tie in the text of a plugin's block cannot be removed, and saving then refuses the model."""
    file = Place(architecture.name).file
    for place in places:
        if place.file == file and (before := _TIE_BEFORE_VALUE.search(place.text[: place.column - 1])):
            yield Edit(attrs.evolve(place, column=before.start() + 1, width=len(before[0]) + place.width), "")


def _with_text(architecture: Architecture, text: str) -> Architecture:
    providers = architecture.providers.items()
    return parse_text(
        text,
        name=architecture.name,
        variables=architecture.variables,
        dialect=architecture.dialect,
        input=architecture.given_input,
        plugins=architecture.plugins,
        prefer={key: entry.plugin.distribution or entry.plugin.name for key, entry in providers},
    )
