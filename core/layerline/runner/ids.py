"""Refuses token ids that are out of range. A captured program has lost that check, and would wrap or clamp them."""

import contextlib
from collections.abc import Mapping
from functools import partial

import torch

from ..analysis.steps import Step
from ..contract.names import Kept
from ..model.evaluation import Evaluation
from ..model.graph import Forward
from ..model.model import Model, device_of


class _Passed(Exception):
    """Stops the model once its last lookup has accepted the ids."""


def check_ids(evaluation: Evaluation[Model], x: torch.Tensor, inputs: Mapping[str, torch.Tensor]) -> None:
    """Run the module as far as its last layer that takes ids, which is nearly always its first."""
    walk = evaluation.module.report.walk
    lookups = [step for step in walk.leaves if step.layer.takes == "ids"]
    if not lookups:
        return

    def call(steps: Mapping[str, Step], name: str, module: Forward, inputs: list[torch.Tensor]) -> torch.Tensor:
        step = steps[name]
        y = module(*inputs, partial(call, step.children)) if step.wiring else module(*inputs)
        if step is lookups[-1]:
            raise _Passed
        return y

    with contextlib.suppress(_Passed), evaluation as model, torch.no_grad():
        kept = Kept[torch.Tensor](walk.reads)
        for name, value in inputs.items():
            kept.put(name, value.to(device_of(model)))
        model.layers(x.to(device_of(model)), partial(call, walk.steps), kept)
