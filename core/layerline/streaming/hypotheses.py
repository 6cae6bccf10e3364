"""A stream of several rows in step, which a search reorders as it goes."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ..analysis.paths import known_path
from ..contract.names import MAIN, Kept
from ..errors import Error, InputError
from ..model.batch import further_rows
from ..model.evaluation import Evaluation
from ..model.model import Model, device_of
from ..model.rows import from_rows, to_rows
from .stages import Chunk, Stages
from .stream import kernels_for, require_streamable


class Hypotheses:
    """Runs a network that does not look ahead, such as a decoder, on a batch of sequences that grow together.

    `inputs` has the whole of each further input whose length is not T, as `(frames, features)`. All rows share it.
    """

    def __init__(
        self, model: Model, inputs: Mapping[str, torch.Tensor] | None = None, *, precision: str = "fp32"
    ) -> None:
        report = require_streamable(model.report)
        if report.lookahead or report.stride != 1:
            raise Error("the network must give a frame for each that it gets, at once", place=report.architecture.name)
        self._model, self._walk, self._device = model, report.symbolic_walk, device_of(model)
        self._evaluation, self._kernels = Evaluation(model.layers), kernels_for(model, precision)
        self._start(inputs)

    def restarted(self, inputs: Mapping[str, torch.Tensor] | None = None) -> "Hypotheses":
        """New hypotheses for other inputs, which share the weights that these have packed."""
        other = copy.copy(self)
        other._start(inputs)
        return other

    def push(
        self, x: torch.Tensor, inputs: Mapping[str, torch.Tensor] | None = None, taps: Sequence[str] = ()
    ) -> dict[str, torch.Tensor]:
        """The next frames `(B, t, NFEAT)`, or ids `(B, t)`, to `(B, t, features)` for "" and each path in `taps`.

        `inputs` has the same frames of each further input whose length is T.
        """
        x, walk, scaling = x.to(self._device), self._walk, self._model.scaling
        self._frames += x.shape[1]
        if (longest := self._model.report.timing.longest) and self._frames > longest:
            raise InputError(f"the network takes at most {longest:,} frames")
        keys = {path: known_path(path, walk.shapes) for path in taps}
        kept = Kept[Chunk](walk.reads, tuple(keys.values()))
        further = self._constants | self._laid_out(inputs or {}, [x.shape[1]] * len(x))
        for name, value in self._model.validator.by_name(further).items():
            kept.put(name, value)
        x = from_rows(x[:, :, None] if x.dim() == 2 else x, walk.input)
        with torch.no_grad(), self._evaluation:
            y = self._network.run(scaling.input(x) if scaling else x, False, kept)
        assert y is not None
        tapped = {
            path: to_rows(own, walk.shapes[key]) for path, key in keys.items() if (own := kept.values[key]) is not None
        }
        return {MAIN: to_rows(scaling.output(y) if scaling else y, walk.output), **tapped}

    def select(self, rows: Sequence[int]) -> None:
        """Go on with these rows, in this order. A row may be named several times, or not at all."""
        indices = torch.tensor(rows, device=self._device)
        for stage in self._stages.values():
            stage.select(indices)

    def carried(self, key: str, path: str | None = None) -> Any:
        """What the line at `path`, or else the last that has any, keeps under `key` in its `carry`, or None."""
        named = self._walk.named
        module = None if path is None else named[known_path(path, named)].module
        carries = (getattr(own, "carry", {}) for name, own in reversed(self._stages.items()) if module in (None, name))
        return next((carry[key] for carry in carries if key in carry), None)

    def _start(self, inputs: Mapping[str, torch.Tensor] | None) -> None:
        given = {name: torch.as_tensor(own, device=self._device)[None] for name, own in (inputs or {}).items()}
        self._constants, self._frames, walk = self._laid_out(given, [1]), 0, self._walk
        needed = {step.module for step in walk.leaves}
        self._network = Stages(walk.wiring, walk.steps, self._evaluation.module, self._kernels, needed, selectable=True)
        self._stages = {step.module: stage for step, stage in self._network.stages()}

    def _laid_out(self, inputs: Mapping[str, torch.Tensor], lengths: list[int]) -> dict[str, torch.Tensor]:
        shapes = self._walk.inputs
        if unknown := inputs.keys() - shapes.keys():
            raise InputError(f"the network has no further input {min(unknown)}")
        checked, _ = further_rows(inputs, shapes, lengths)
        return {name: from_rows(own.to(self._device), shapes[name]) for name, (own, _) in checked.items()}
