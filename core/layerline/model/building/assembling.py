"""`Architecture` to `Model`. A faulty or oversized one is refused before torch is imported."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ...analysis.checker import Checker, too_many_parameters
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
        return Model(checker, fresh_graph(walk))
    model = Model(checker, loaded_graph(walk, {key: x for key, x in weights.items() if not key.startswith(PREFIX)}))
    if statistics := {key.removeprefix(PREFIX): x for key, x in weights.items() if key.startswith(PREFIX)}:
        model.scaling = Scaling.from_weights(report, statistics)
    return model
