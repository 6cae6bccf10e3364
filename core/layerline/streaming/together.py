"""Runs the networks of several streams a layer at a time, so that each layer's weights are read once for all."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import torch

from ..analysis.steps import Step
from ..contract.names import Kept
from ..contract.shape import Shape
from ..contract.wiring import Part
from .stages import Aligned, Chunk, Sliding, Stage, Stages, time_dim


class Chunks:
    """A chunk for each stream. Between layers that work frame by frame, they stay joined along time."""

    def __init__(self, parts: Sequence[Chunk]) -> None:
        self.parts = parts

    def counts(self, shape: Shape) -> list[int]:
        return [0 if own is None else own.shape[time_dim(shape)] for own in self.parts]

    def joined(self, shape: Shape) -> torch.Tensor:
        return torch.cat([own for own in self.parts if own is not None], time_dim(shape))


class _Joined(Chunks):
    def __init__(self, whole: torch.Tensor, counts: list[int], shape: Shape) -> None:
        self._whole, self._counts, self._dim = whole, counts, time_dim(shape)

    @cached_property
    def parts(self) -> Sequence[Chunk]:  # type: ignore[override]
        pairs = zip(self._whole.split(self._counts, self._dim), self._counts, strict=True)
        return [own if count else None for own, count in pairs]

    def counts(self, shape: Shape) -> list[int]:
        return self._counts

    def joined(self, shape: Shape) -> torch.Tensor:
        return self._whole


def run_together(networks: Sequence[Stages], chunks: Chunks, kept: Kept[Chunks]) -> Chunks:
    first = networks[0]

    def apply(part: Part, inputs: list[Chunks]) -> Chunks:
        if part.name in first.blocks:
            return run_together([own.blocks[part.name] for own in networks], inputs[0], kept)
        if part.name not in first.leaves:
            return Chunks([None] * len(networks))
        with first.running(part.name):
            return _run_layer([own.leaves[part.name] for own in networks], first.steps[part.name], inputs)

    return first.wiring.run(chunks, apply, kept)


def _run_layer(stages: list[Stage], step: Step, inputs: list[Chunks]) -> Chunks:
    lead = stages[0]
    if type(lead) is Aligned:
        return _frame_by_frame(stages, step, inputs)  # type: ignore[arg-type]
    rows = zip(stages, zip(*(own.parts for own in inputs), strict=True), strict=True)
    if type(lead) is Sliding and all(shape.separable for shape in (*step.inputs, step.shape)):
        return _in_batches(lead, step, [stage.plan(own, False) for stage, own in rows])  # type: ignore[attr-defined]
    return Chunks([stage(own, False) for stage, own in rows])


def _frame_by_frame(stages: list[Aligned], step: Step, inputs: list[Chunks]) -> Chunks:
    counts = [own.counts(shape) for own, shape in zip(inputs, step.inputs, strict=True)]
    if len(inputs) > 1 and (any(own != counts[0] for own in counts) or any(own.holds_frames for own in stages)):
        rows = zip(stages, zip(*(own.parts for own in inputs), strict=True), strict=True)
        ready: list[Sequence[Chunk]] = [stage.ready(own) or (None,) * len(inputs) for stage, own in rows]
        inputs = [Chunks(own) for own in zip(*ready, strict=True)]
        counts = [inputs[0].counts(step.inputs[0])]
    if not any(counts[0]):
        return Chunks([None] * len(stages))
    y = stages[0].module(*(own.joined(shape) for own, shape in zip(inputs, step.inputs, strict=True)))
    return _Joined(y, [count * step.reach.repeats for count in counts[0]], step.shape)


def _in_batches(lead: Sliding, step: Step, plans: list[tuple[list[torch.Tensor], int, int] | None]) -> Chunks:
    """Stretches of equal length make a batch."""
    groups = defaultdict[torch.Size, list[tuple[int, list[torch.Tensor], int, int]]](list)
    for index, plan in enumerate(plans):
        if plan:
            groups[plan[0][0].shape].append((index, *plan))
    outputs: list[Chunk] = [None] * len(plans)
    for group in groups.values():
        columns = zip(zip(*(own[1] for own in group), strict=True), step.inputs, strict=True)
        y = lead.module(*(torch.cat(own, 3 - (shape.batch or 0)) for own, shape in columns))
        for (index, _, first, count), row in zip(group, y.split(1, 3 - (step.shape.batch or 0)), strict=True):
            outputs[index] = row.narrow(time_dim(step.shape), first, count)
    return Chunks(outputs)
