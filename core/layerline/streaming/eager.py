"""A stage on PyTorch's own modules."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

import torch

from ..contract.faults import LayerError
from ..errors import InputError
from ..model.rows import from_rows, to_rows
from .layers import Call, Layers
from .plan import Stage
from .stepper import Constants, Tensors

Kernels = Callable[[torch.nn.Module], AbstractContextManager[object]]
"""Gives the context in which to run a layer's module."""


class EagerStage:
    """It must be called inside `Layers.running`."""

    def __init__(self, stage: Stage, calls: Sequence[Call], layers: Layers, kernels: Kernels = nullcontext) -> None:
        self._stage, self._shapes = stage, layers.shapes
        last_reader = {source: call for call in calls for source in call.sources if source not in stage.outputs}
        self._layers = [
            (call, layers.stepped(call), kernels(call.module), {s for s in call.sources if last_reader.get(s) is call})
            for call in calls
        ]

    def __call__(
        self, inputs: Sequence[torch.Tensor], positions: Sequence[int], state: Tensors | None, constants: Constants
    ) -> tuple[list[torch.Tensor], Tensors]:
        stage, shapes, derived = self._stage, self._shapes, constants.derived
        given = zip(
            (*stage.inputs, *stage.constants), (*inputs, *map(constants.values.get, stage.constants)), strict=True
        )
        values = {name: from_rows(x, shapes[name]) for name, x in given if x is not None}
        position = torch.tensor(positions, device=inputs[0].device)[:, None] if stage.has_state else None
        before, end = state or {}, max(positions) + inputs[0].shape[1]
        # A layer gets only the part of a growing tensor that is in use, as a view.
        used = {name: x[..., :end, :] if name in stage.growing else x for name, x in before.items()}
        after = dict(before)
        for call, layer, kernels, freed in self._layers:
            if call.name not in derived:
                stored = {key: used[name] for key in layer.kept if (name := f"{call.name}:{key}") in used}
                shared = derived.setdefault((call.name, "shared"), {}) if layer.has_state else {}
                try:
                    with kernels:
                        sources = [values[source] for source in call.sources]
                        values[call.name], written = layer.step(sources, position, stored, shared, in_place=True)
                except LayerError as fault:
                    raise InputError(fault.message, place=call.owner.place) from None
                for key, tensor in written.items():
                    if tensor is not stored.get(key):
                        (after if key in layer.kept else values)[f"{call.name}:{key}"] = tensor
            if call.is_constant:
                values[call.name] = derived.setdefault(call.name, values.get(call.name))
            for name in freed:
                del values[name]
        return [
            to_rows(values[name], shapes[name]) if name in shapes else values[name] for name in stage.outputs
        ], after
