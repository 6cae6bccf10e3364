"""Stops some lines of a network from learning."""

import re
from collections.abc import Iterable, Iterator

import torch

from layerline import Error, Model, Step
from layerline.text import listed

from ..settings import SettingNames

_INDEX = re.compile(r"\[(\d{1,9})(?:-(\d{1,9}))?\]")
_PATH_PART = re.compile(rf"\w+({_INDEX.pattern})*")


def freeze(model: Model, line_ranges: Iterable[range], paths: Iterable[str], names: SettingNames) -> None:
    """Stop the weights on these lines, and those of the lines with these paths, from learning."""
    for path in paths:
        modules = [model[own] for own in _paths_meant(model, path, names)]
        if not any(module.state_dict() for module in modules):
            raise names.error("frozen_lines", f"finds no weights at {path}")
        for module in modules:
            module.requires_grad_(False)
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


def _paths_meant(model: Model, path: str, names: SettingNames) -> list[str]:
    """A name without an index means every round, and `block[0-3]` means those four."""

    def index_pattern(found: re.Match[str]) -> str:
        first, last = int(found[1]), int(found[2] or found[1])
        return f"\\[({'|'.join(map(str, range(first, min(last, len(known)) + 1))) or '-'})\\]"

    known, parts = list(model.report.walk.named), "".join(path.split()).removeprefix("@").casefold().split(".")
    pattern = r"\.".join(_INDEX.sub(index_pattern, part) + r"(\[\d+\])*" for part in parts)
    if meant := [own for own in known if all(map(_PATH_PART.fullmatch, parts)) and re.fullmatch(pattern, own)]:
        return meant
    try:
        model[path]
    except Error as error:
        raise names.error("frozen_lines", f"names no line, such as 1-8 or block[3].att: {error}") from None
    return [path]


def _steps_with_weights(steps: Iterable[Step], parent: torch.nn.Module) -> Iterator[tuple[Step, torch.nn.Module]]:
    for step in steps:
        module = parent.get_submodule(step.name)
        if module.state_dict():
            yield step, module
            yield from _steps_with_weights(step.children.values(), module)
