"""The network that a run starts with: new, or an earlier one that is edited or has other tokens."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch

import layerline
from layerline import Architecture, Changes, Diagnostic, Error, Model, Place
from layerline.files import read_text
from layerline.model.editing.rebuilding import carry_weights
from layerline.text import closest, counted, listed

from ..settings import SettingNames, Settings
from ..tasks.saved import SavedColumns

Sizes = Mapping[str, int]
"""NFEAT, NLABEL and, for a network that starts from ids, NTOKEN."""


def architecture_for(settings: Settings, sizes: Sizes, earlier: Model | None, gives_classes: bool) -> Architecture:
    """The architecture that the settings name, or else that of `earlier`, checked against the data."""
    network, names, before = settings.network, settings.names, earlier.architecture if earlier else None
    saved = before.variables if before else {}
    if before and network.architecture:
        saved = before.variables_for(read_text(network.architecture))
    options: dict[str, Any] = {
        "variables": {**saved, **sizes, **network.variables},
        "dialect": network.dialect or (before and before.dialect),
        "input": network.input,
    }
    source = network.architecture or before
    if source is None:
        reason = f"must name an architecture file, unless {names['earlier_model']} names a model to start from"
        raise names.error("architecture", reason)
    report = layerline.check(source, **options)
    for name in sorted({*map(str.upper, network.variables)}.intersection(report.architecture.unused_variables)):
        if close := closest(name, report.architecture.composition.defaults):
            raise names.error("variables", f"names {name}, which the network does not have; it has {listed(close)}")
    # The model's own input stays, unless the settings or an edited `.input` line give another.
    written = report.architecture.composition.input
    if before and before.given_input and not network.input and written in (None, before.composition.input):
        report = layerline.check(report.architecture, input=before.given_input)
    given = f"the data gives {listed(f'{name} {size}' for name, size in sizes.items())}"
    if report.errors:
        raise Error(*report.errors, Diagnostic("note", None, given))
    if report.inputs:
        message = f"the network has the further input {listed(report.inputs)}, and a run gives it only its main one"
        raise Error(message, place=report.architecture.name, help="train it from Python, with model.encode")
    if report.input.batch is None:
        raise names.error("input", f"must leave B free for training, and the input is {report.input}")
    if gives_classes and report.output.frame_size != sizes["NLABEL"]:
        remedy = f"; write that in a copy of the model's architecture, and pass it as {names['architecture']}"
        raise Error(
            f"the network ends with the shape {report.output}, which is {counted(report.output.frame_size, 'value')} "
            f"a frame, and {given}; its last layer must give NLABEL{'' if network.architecture else remedy}",
            place=Place(report.architecture.name, report.layers[-1].line),
        )
    return report.architecture


def copy_weights(model: Model, earlier: Model, shared: Mapping[int, int], names: SettingNames) -> None:
    """Give `model` the weights of `earlier`. `shared` maps each class that both have from its new place to its old."""
    own, classes = model.layers.state_dict(prefix="layers."), model.architecture.nlabel or 0
    with torch.device("meta"), warnings.catch_warnings(action="ignore"):
        variables = dict.fromkeys(_class_variables(model), classes + 1)
        report = layerline.check(model.architecture, variables=variables)
        larger = layerline.build(report.architecture).state_dict() if report.ok else own

    def converted(name: str, fresh: torch.Tensor, old: torch.Tensor) -> torch.Tensor | None:
        tensor = fresh.clone()
        return tensor if copy_shared(tensor, old, larger.get(name, fresh).shape, shared) else None

    model.changes = changes = carry_weights(earlier, model, converted)
    if changes.fresh and (values := _paired_in_order(model, earlier, changes, converted)):
        model.load_state_dict(values, strict=False)
        model.changes = None
    elif not changes.kept:
        raise _different_network_error(model, names, "none of its lines with weights is one of that model's")
    elif changes.fresh or changes.dropped or changes.unsure:
        warnings.warn(f"the network is not that of the model to start from:\n{changes}", stacklevel=1)


def _paired_in_order(
    model: Model, earlier: Model, changes: Changes, converted: Callable[..., torch.Tensor | None]
) -> dict[str, torch.Tensor | None] | None:
    """All the weights, if two networks without names differ only in how their lines are written, or in a stride."""
    own, given = (network.layers.state_dict(prefix="layers.") for network in (model, earlier))
    has_names = any(network.report.walk.named for network in (model, earlier))
    pairs = dict(zip(own, given, strict=False))
    if has_names or len(own) != len(given) or any(pairs[name] != old for name, old in changes.sources.items()):
        return None
    values = {name: converted(name, own[name], given[old]) for name, old in pairs.items()}
    return None if any(value is None for value in values.values()) else values


def _class_variables(model: Model) -> list[str]:
    """The variables that count the classes. A language model reads the same classes that it predicts."""
    reads_its_own_classes = model.tokens == SavedColumns.of(model).input_tokens
    return ["NLABEL", "NTOKEN"] if reads_its_own_classes else ["NLABEL"]


def copy_shared(tensor: torch.Tensor, old: torch.Tensor, larger: Sequence[int], shared: Mapping[int, int]) -> bool:
    """Copy `old` into `tensor`, class by class along the dimensions that are `larger` with one more class."""
    if old.dim() != tensor.dim():
        return False
    by_class = [size + 1 == other for size, other in zip(tensor.shape, larger, strict=True)]
    for own, size, differs in zip(tensor.shape, old.shape, by_class, strict=True):
        if max(shared.values(), default=0) >= size if differs else own != size:
            return False
    if not any(by_class):
        tensor.copy_(old)
    elif shared:

        def grid(classes: Iterable[int]) -> tuple[torch.Tensor, ...]:
            rows = torch.tensor(list(classes))
            ranges = [rows if differs else torch.arange(n) for n, differs in zip(tensor.shape, by_class, strict=True)]
            return torch.meshgrid(*ranges, indexing="ij")

        tensor[grid(shared)] = old[grid(shared.values())].to(tensor.dtype)
    return True


def _different_network_error(model: Model, names: SettingNames, reason: str) -> Error:
    option = names["architecture"]
    return Error(
        f"this is not the network of the model to start from: {reason}",
        place=model.architecture.name,
        help=f"leave {option} out, or write {option}= with no value, to use the model's own network",
    )


def auxiliary_outputs(model: Model, settings: Settings) -> dict[str, float]:
    """The weight of each auxiliary loss, by the path of an output that can have one."""
    outputs, weights = model.report.outputs, {}
    for name, weight in settings.auxiliary_losses.items():
        path = "".join(name.split()).removeprefix("@").casefold()
        if path not in outputs:
            there = f"the further outputs are {listed(outputs)}" if outputs else f"add the line .output @{path}"
            raise settings.names.error("auxiliary_losses", f"names no further output of the network; {there}")
        if outputs[path].frame_size != (classes := model.report.output.frame_size):
            reason = f"needs {classes} values a frame, as the main output has, and {path} is {outputs[path]}"
            raise settings.names.error("auxiliary_losses", reason)
        weights[path] = weight
    return weights
