"""Gives the lines of an edited network the weights that they had."""

import copy
from collections.abc import Callable
from functools import reduce
from itertools import chain

import attrs
import torch

from ...analysis.pairing.pairs import paired
from ...analysis.steps import Step
from ...language.architecture import Architecture
from ..building.assembling import assemble
from ..building.builder import PREFIX, tied_weights
from ..model import Model, device_of
from .changes import Changes
from .comparison import refuse_changes

Convert = Callable[[str, torch.Tensor, torch.Tensor], torch.Tensor | None]


def rebuilt(model: Model, architecture: Architecture) -> Model:
    refuse_changes(model, model.report.walk, None)
    # New weights are as wide as the model computes, and those that it keeps stay as they were stored.
    floats = (x.dtype for x in chain(model.parameters(), model.buffers()) if x.is_floating_point())
    dtype = reduce(torch.promote_types, floats, torch.float32)
    new = assemble(architecture).to(device_of(model), dtype).train(model.training)
    new.changes = carry_weights(model, new)
    before, after = model.state_dict(keep_vars=True), new.state_dict(keep_vars=True)
    for name, source in new.changes.sources.items():
        after[name].data = after[name].data.to(before[source].dtype)
    new.settings, new.tokens, new.extras = copy.deepcopy((model.settings, model.tokens, model.extras))
    new.parts.update({name: rebuilt(part, part.architecture) for name, part in model.parts.items()})
    new.scaling = model.scaling.for_network(new.report) if model.scaling else None
    return new


def carry_weights(old: Model, new: Model, convert: Convert | None = None) -> Changes:
    """Copy into `new` the weights of the lines that `old` has too. A layer gets all of its weights or none.

    `convert(name, fresh, old)` gives the value for a weight, or None if the old one does not suit. By default it suits
    if it has the same shape.
    """
    pairing, convert = paired(old.report, new.report), convert or _if_same_shape
    tied = tied_weights(new.layers, new.report.walk)
    kept, fresh, sources = list[Step](), list[Step](), dict[str, str]()
    for step in new.report.walk.leaves:
        own = {key: x for key, x in _state_of(new, step).items() if f"{step.module}.{key}" not in tied}
        other = pairing.pairs.get(step)
        given = _state_of(old, other) if other else {}
        values = {key: convert(f"{PREFIX}{step.module}.{key}", own[key], given[key]) for key in own if key in given}
        if other and values.keys() == own.keys() and not any(value is None for value in values.values()):
            new.layers.get_submodule(step.module).load_state_dict(values, strict=False)
            sources |= {f"{PREFIX}{step.module}.{key}": f"{PREFIX}{other.module}.{key}" for key in own}
            kept += [step] if own else []
        elif own:
            fresh.append(step)
    dropped = _dropped(old, {name.removeprefix(PREFIX) for name in sources.values()})
    unsure = tuple(step for step in kept if step in pairing.unsure)
    parts = {step: names for step, names in dropped.items() if names}
    return Changes(tuple(kept), tuple(fresh), tuple(dropped), unsure, sources, parts)


def _dropped(old: Model, used: set[str]) -> dict[Step, tuple[str, ...]]:
    """The layers with a weight that is not `used`. One that keeps others has the names and the count of those lost."""
    tied = tied_weights(old.layers, old.report.walk)
    used = used | {tied[name] for name in used if name in tied}
    dropped: dict[Step, tuple[str, ...]] = {}
    for step in old.report.walk.leaves:
        keys = [key for key in _state_of(old, step) if f"{step.module}.{key}" not in tied]
        lost = tuple(key for key in keys if f"{step.module}.{key}" not in used)
        if 0 < len(lost) < len(keys):
            parameters = old.layers.get_submodule(step.module).named_parameters()
            dropped[attrs.evolve(step, params=sum(x.numel() for key, x in parameters if key in lost))] = lost
        elif lost:
            dropped[step] = ()
    return dropped


def _state_of(model: Model, step: Step) -> dict[str, torch.Tensor]:
    return model.layers.get_submodule(step.module).state_dict()


def _if_same_shape(name: str, fresh: torch.Tensor, old: torch.Tensor) -> torch.Tensor | None:
    return old if old.shape == fresh.shape else None
