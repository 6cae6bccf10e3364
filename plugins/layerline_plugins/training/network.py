"""The network that a run starts with: new, or an earlier one on other tokens, with some lines frozen."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch

import layerline
from layerline import Architecture, Diagnostic, Error, Model, Place, Step
from layerline.text import counted, listed

from .settings import SettingNames, Settings

Sizes = Mapping[str, int]
"""NFEAT, NLABEL and, for a network that starts from ids, NTOKEN."""


def architecture_for(settings: Settings, sizes: Sizes, earlier: Model | None) -> Architecture:
    """The architecture that the settings name, or else that of `earlier`, checked against the data."""
    network, names, before = settings.network, settings.names, earlier.architecture if earlier else None
    options: dict[str, Any] = {
        "variables": {**(before.variables if before else {}), **sizes, **network.variables},
        "dialect": network.dialect or (before and before.dialect),
        "input": network.input or (before and before.input),
    }
    source = network.architecture or before
    if source is None:
        reason = f"must name an architecture file, unless {names['earlier_model']} names a model to start from"
        raise names.error("architecture", reason)
    report = layerline.check(source, **options)
    given = f"the data gives {listed(f'{name} {size}' for name, size in sizes.items())}"
    if report.errors:
        raise Error(*report.errors, Diagnostic("note", None, given))
    if report.input.batch is None:
        raise names.error("input", f"must leave B free for training, and the input is {report.input}")
    if report.output.frame_size != sizes["NLABEL"]:
        remedy = f"; write that in a copy of the model's architecture, and pass it as {names['architecture']}"
        raise Error(
            f"the network ends with the shape {report.output}, which is {counted(report.output.frame_size, 'value')} "
            f"a frame, and {given}; its last layer must give NLABEL{'' if network.architecture else remedy}",
            place=Place(report.architecture.name, report.layers[-1].line),
        )
    return report.architecture


def copy_weights(model: Model, earlier: Model, shared: Mapping[int, int], names: SettingNames) -> None:
    """Give `model` the weights of `earlier`. `shared` maps each class that both have from its new place to its old."""
    own, given = model.state_dict(), earlier.state_dict()
    if len(own) != len(given):
        raise _different_network_error(
            model, names, f"it has {counted(len(own), 'tensor')}, and the model has {len(given)}"
        )
    classes = model.architecture.nlabel or 0
    with torch.device("meta"), warnings.catch_warnings(action="ignore"):
        variables = dict.fromkeys(_class_variables(model), classes + 1)
        report = layerline.check(model.architecture, variables=variables)
        larger = layerline.build(report.architecture).state_dict() if report.ok else own
    # Layers without weights may differ, which shifts the names, so tensors are paired in their order.
    for (name, tensor), old in zip(own.items(), given.values(), strict=True):
        if not copy_shared(tensor, old, larger[name].shape, shared):
            raise _different_network_error(
                model, names, f"{name} has the shape {tuple(tensor.shape)}, and was {tuple(old.shape)}"
            )


def _class_variables(model: Model) -> list[str]:
    """The variables that count the classes. A language model reads the same classes that it predicts."""
    reads_its_own_classes = model.tokens == (model.settings.get("columns") or {}).get("input_tokens")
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


def freeze(model: Model, line_ranges: Iterable[range], names: SettingNames) -> None:
    """Stop the weights on these lines from learning."""
    steps = list(_steps_with_weights(model.report.layers, model.layers))
    for lines in line_ranges:
        chosen = [module for step, module in steps if step.line in lines]
        if not chosen:
            asked = lines.start if len(lines) == 1 else f"{lines.start}-{lines.stop - 1}"
            having = listed(dict.fromkeys(step.line for step, _ in steps)) if steps else "none"
            raise names.error("frozen_lines", f"finds no weights on line {asked}; the lines with weights are {having}")
        for module in chosen:
            module.requires_grad_(False)
    if not any(tensor.requires_grad for tensor in model.parameters()):
        raise names.error("frozen_lines" if steps else "architecture", "leaves no weights to train")


def _steps_with_weights(steps: Iterable[Step], parent: torch.nn.Module) -> Iterator[tuple[Step, torch.nn.Module]]:
    for step in steps:
        module = parent.get_submodule(step.name)
        if module.state_dict():
            yield step, module
            yield from _steps_with_weights(step.children.values(), module)
