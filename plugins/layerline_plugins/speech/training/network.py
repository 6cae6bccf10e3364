"""The network that a run starts with: new, or an earlier one on other tokens, with some lines frozen."""

import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch

import layerline
from layerline import Architecture, Error, Model, Report
from layerline.text import counted, listed

from .flagsfile import Flags
from .locations import file_of

Sizes = Mapping[str, int]
"""NFEAT, NLABEL and, for a network that starts from ids, NTOKEN."""


def architecture_of(flags: Flags, sizes: Sizes, earlier: Model | None) -> Architecture:
    """The file that `--arch` names or else the network of `earlier`, checked against the data."""
    path, before = file_of(flags, "arch"), earlier.architecture if earlier else None
    options: dict[str, Any] = {
        "variables": {**(before.variables if before else {}), **sizes, **_variables(flags)},
        "dialect": flags.text("dialect") or (before and before.dialect),
        "input": flags.text("input") or (before and before.input),
    }
    source = path or before
    if source is None:
        raise flags.refusal("arch", "must name an architecture file, unless --init names a model to start from")
    report = layerline.check(source, **options)
    given = f"the data gives {listed(f'{name} {size}' for name, size in sizes.items())}"
    if report.errors:
        raise Error(f"{layerline.ArchitectureError(report.errors)}\nnote: {given}")
    name = report.architecture.name
    if report.input.batch is None:
        raise flags.refusal("input", f"must leave B free for training, and the input is {report.input}")
    if output_count(report) != sizes["NLABEL"]:
        raise Error(
            f"{name}:{report.layers[-1].line}: error: the network ends with the shape {report.output}, which is "
            f"{counted(output_count(report), 'value')} a frame, and {given}; its last layer must give NLABEL"
            + ("" if path else "; write that in a copy of the model's architecture, and pass it as --arch")
        )
    return report.architecture


def _variables(flags: Flags) -> dict[str, str]:
    pairs = [item.partition("=") for item in flags.text("set").split(",") if item.strip()]
    if not all(name and value for name, _, value in pairs):
        raise flags.refusal("set", "must be NAME=VALUE, with commas between several")
    return {name.strip(): value.strip() for name, _, value in pairs}


def output_count(report: Report) -> int:
    return math.prod(size for size in report.output if isinstance(size, int))


def adopt(model: Model, earlier: Model, shared: Mapping[int, int]) -> None:
    """Give `model` the weights of `earlier`. `shared` maps each class that both have from its new place to its old."""
    own, given = model.state_dict(), earlier.state_dict()
    if len(own) != len(given):
        raise _other_network(model, f"it has {counted(len(own), 'tensor')}, and the model has {len(given)}")
    classes = model.architecture.nlabel or 0
    with torch.device("meta"), warnings.catch_warnings(action="ignore"):
        variables = dict.fromkeys(_class_variables(model), classes + 1)
        report = layerline.check(model.architecture, variables=variables)
        larger = layerline.build(report.architecture).state_dict() if report.ok else own
    # Layers without weights may differ, which shifts the names, so tensors are paired in their order.
    for (name, tensor), old in zip(own.items(), given.values(), strict=True):
        if not copy_shared(tensor, old, larger[name].shape, shared):
            raise _other_network(model, f"{name} has the shape {tuple(tensor.shape)}, and was {tuple(old.shape)}")


def _class_variables(model: Model) -> list[str]:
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


def _other_network(model: Model, reason: str) -> Error:
    return Error(
        f"{model.architecture.name}: error: this is not the network of the model to start from: {reason}\n"
        "    help: leave --arch out, or write --arch= with no value, to use the model's own network"
    )


def freeze(model: Model, flags: Flags) -> None:
    """Stop the weights on the lines of `--freeze`, such as 1-8,12, from learning."""
    steps = list(_with_modules(model.report.layers, model.layers))
    for item in filter(str.strip, flags.text("freeze").split(",")):
        if not (match := re.fullmatch(r"\s*(\d{1,9})\s*(?:[-\u2013]\s*(\d{1,9})\s*)?", item)):
            raise flags.refusal("freeze", "must be lines of the architecture, such as 1-8,12")
        chosen = [module for step, module in steps if int(match[1]) <= step.line <= int(match[2] or match[1])]
        if not chosen:
            lines = listed(dict.fromkeys(step.line for step, _ in steps)) if steps else "none"
            raise flags.refusal(
                "freeze", f"finds no weights on line {item.strip()}; the lines with weights are {lines}"
            )
        for module in chosen:
            module.requires_grad_(False)
    if not any(tensor.requires_grad for tensor in model.parameters()):
        raise flags.refusal("freeze" if steps else "arch", "leaves no weights to train")


def _with_modules(steps: Iterable[Any], parent: torch.nn.Module) -> Iterator[tuple[Any, torch.nn.Module]]:
    for step in steps:
        module = parent.get_submodule(step.name)
        if module.state_dict():
            yield step, module
            yield from _with_modules(step.children.values(), module)
