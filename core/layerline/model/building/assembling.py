"""`Architecture` to `Model`. A faulty or oversized one is refused before torch is imported."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ...analysis.checker import Checker, too_many_parameters
from ...analysis.walk import Walk
from ...errors import ArchitectureError
from ...language.architecture import Architecture
from .probe import ModuleProbe

if TYPE_CHECKING:
    import torch

    from ..model import Model


def assemble(architecture: Architecture, weights: "Mapping[str, torch.Tensor] | None" = None) -> "Model":
    checker = Checker(architecture, ModuleProbe())
    report = checker.report
    report.raise_errors()
    walk = report.walk
    if too_large := too_many_parameters(walk):
        raise ArchitectureError([too_large])

    from ..model import Model
    from ..scaling import PREFIX, Scaling
    from .builder import fresh_graph, loaded_graph

    if weights is None:
        _refuse_more_than_memory(walk)
        return Model(checker, fresh_graph(walk))
    model = Model(checker, loaded_graph(walk, {key: x for key, x in weights.items() if not key.startswith(PREFIX)}))
    if statistics := {key.removeprefix(PREFIX): x for key, x in weights.items() if key.startswith(PREFIX)}:
        model.scaling = Scaling.from_weights(report, statistics)
    return model


def _refuse_more_than_memory(walk: Walk) -> None:
    """The system would kill the process while it draws the weights, with no word of why."""
    import torch

    if not torch.empty(0).is_cpu or not hasattr(os, "sysconf"):
        return
    needed = sum(step.params for step in walk.leaves) * torch.get_default_dtype().itemsize
    if needed > (memory := os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")):
        message = f"the network's weights need {needed / 1e9:,.1f} GB, and this machine has {memory / 1e9:,.1f} GB"
        raise ArchitectureError.single(max(walk.leaves, key=lambda step: step.params).place, message)
