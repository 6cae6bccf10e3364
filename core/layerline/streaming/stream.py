"""`layerline.stream`."""

import copy
import math
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial

import torch

from ..analysis.inputs.layouts import report_for_frames
from ..analysis.report import Report
from ..analysis.timing import by_reason
from ..contract.names import Kept
from ..errors import Error, InputError, describe
from ..model.batch import further_rows
from ..model.evaluation import Evaluation
from ..model.graph import Graph
from ..model.model import Model, device_of
from ..model.rows import from_rows, to_rows
from ..runner.backend import DEFAULT_BACKEND, Backend
from .stages import Chunk, Kernels, Stages, time_dim


class Stream:
    """Takes an utterance in chunks of any size, and gives what the model in evaluation mode gives for the whole."""

    def __init__(
        self, model: Model, inputs: Mapping[str, torch.Tensor] | None = None, *, precision: str = "fp32"
    ) -> None:
        self._model, self._given = model, dict(inputs or {})
        self._constants: dict[str, torch.Tensor] = {}
        self._second: int | None = None
        self._report = require_streamable(model.report) if model.report.input.known else None
        self._stages: Stages | None = None
        self._evaluation: Evaluation[Graph] | None = None
        self._frames = 0
        self._dtype = torch.float32
        self._device = device_of(model)
        self._empty = torch.empty(0)
        self._kernels = kernels_for(model, precision)
        # Packed weights belong to the modules of one twin, so that is kept from one utterance to the next.
        self._lasting = None if precision == "fp32" else Evaluation(model.layers)

    def push(self, features: torch.Tensor, inputs: Mapping[str, torch.Tensor] | None = None) -> torch.Tensor:
        """The next frames `(t, NFEAT)`, or token ids `(t,)`, to the outputs `(t', NLABEL)` that are now certain.

        `inputs` has the same frames of each further input whose length is T. A push that raises leaves the stream as
        it was.
        """
        restore = self._snapshot()
        try:
            return self._run(*self._checked(features, inputs), last=False)
        except BaseException:
            restore()
            raise

    def finish(self) -> torch.Tensor:
        """The outputs that waited for the end. The stream is then ready for another utterance."""
        try:
            if self._report and self._frames:
                self._validate(self._report.symbolic_walk.input.at(self._frames, 1), self._dtype)
            return self._run(None, {}, last=True)
        finally:
            self._stages, self._frames = None, 0

    def _sibling(self) -> "Stream":
        """Another stream like this unused one, with which it shares its packed weights."""
        return copy.copy(self)

    def _snapshot(self) -> Callable[[], None]:
        """A function that puts the stream back into the state that it has now."""
        fields = dict(vars(self))
        states = [(stage, stage.state()) for stage in self._stages.stateful] if self._stages else []

        def restore() -> None:
            vars(self).update(fields)
            for stage, state in states:
                stage.restore(state)

        return restore

    def _kind(self, further: Mapping[str, torch.Tensor]) -> object:
        """Equal for the streams whose chunks can be joined."""
        dtypes = tuple(x.dtype for _, x in sorted({**self._constants, **further}.items()))
        return self._dtype, dtypes, self._report and self._report.symbolic_walk.input.frame_size

    def _as_tensor(self, values: object) -> torch.Tensor:
        try:
            return torch.as_tensor(values, device=self._device)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"push takes tensors, and got a {type(values).__name__} ({describe(error)})") from None

    def _checked(
        self, features: torch.Tensor, inputs: Mapping[str, torch.Tensor] | None
    ) -> tuple[Chunk, dict[str, torch.Tensor]]:
        """The chunk and the further inputs, laid out for the network."""
        if self._stages is None:
            self._device = device_of(self._model)
        features = self._as_tensor(features)
        if features.dim() == 1 and not features.is_floating_point():
            features = features[:, None]
        if features.dim() != 2 or features.shape[1] == 0:
            raise InputError(f"push takes a tensor of (frames, features), and got the shape {tuple(features.shape)}")
        report = report_for_frames(self._model.checker, features.shape[1])
        further = self._further(inputs, len(features)) if len(features) and (inputs or report.inputs) else {}
        if self._stages is None and (len(features) or not report.inputs):
            self._start(report, features)
        walk, timing = report.symbolic_walk, report.timing
        assert self._report is not None
        if walk.input != self._report.symbolic_walk.input:
            started = self._report.symbolic_walk.input.frame_size
            raise InputError(f"the stream began with frames of {started} features, and now gets {features.shape[1]}")
        if self._stages and features.dtype != self._dtype:
            raise InputError(f"the stream began with {self._dtype}, and now gets {features.dtype}")
        if timing.longest and self._frames + len(features) > timing.longest:
            self._validate(walk.input.at(self._frames + len(features), 1), features.dtype)
        # The caller may fill the same tensor again.
        return from_rows(features.clone()[None], walk.input) if len(features) else None, further

    def _further(self, inputs: Mapping[str, torch.Tensor] | None, frames: int) -> dict[str, torch.Tensor]:
        """The chunks of the further inputs that move. The constant ones are laid out once for an utterance."""
        shapes = self._model.report.symbolic_walk.inputs
        given = self._model.validator.by_name({**self._given, **(inputs or {})})
        wanted = [name for name in given if self._stages is None or shapes[name].follows_input]
        rows = {name: self._as_tensor(given[name]).clone()[None] for name in wanted}
        checked, seconds = further_rows(rows, shapes, [frames])
        laid_out = {name: from_rows(own, shapes[name]) for name, (own, _) in checked.items()}
        if self._stages is None:
            self._constants = {name: own for name, own in laid_out.items() if not shapes[name].follows_input}
            self._second = seconds[0] if seconds else None
        return laid_out

    def _validate(self, sizes: tuple[int, ...], dtype: torch.dtype) -> None:
        self._model.validator.validate(sizes, dtype, self._second)

    def _start(self, report: Report, features: torch.Tensor) -> None:
        walk = require_streamable(report).symbolic_walk
        # Only the dtype is in question so far, so ask about a length that is sure to suit.
        timing, stride = report.timing, math.ceil(report.stride or 1)
        usual = max(timing.shortest or 1, -(-(timing.receptive_field or 1) // stride) * stride)
        usual = min(usual, timing.longest or usual)
        self._validate(walk.input.at(usual, 1), features.dtype)
        self._report, self._dtype = report, features.dtype
        self._empty = features.new_empty(0, dtype=features.dtype if features.is_floating_point() else torch.float32)
        self._evaluation = self._lasting or Evaluation(self._model.layers)
        needed = {step.module for step in walk.needed}
        self._stages = Stages(walk.wiring, walk.steps, self._evaluation.module, self._kernels, needed)

    def _run(self, x: Chunk, further: Mapping[str, torch.Tensor], *, last: bool) -> torch.Tensor:
        if self._report is None:
            return self._empty.view(0, 0)
        walk = self._report.symbolic_walk
        kept = Kept[Chunk](walk.reads)
        for name in walk.inputs:
            kept.put(name, self._constants.get(name, further.get(name)))
        with torch.no_grad(), self._evaluation or nullcontext():
            return self._as_rows(self._stages.run(self._taken(x), last, kept) if self._stages else None)

    def _taken(self, x: Chunk) -> Chunk:
        """The chunk as the first layer gets it. Its frames now count."""
        if x is None or self._report is None:
            return None
        self._frames += x.shape[time_dim(self._report.symbolic_walk.input)]
        return x if self._model.scaling is None else self._model.scaling.input(x)

    def _as_rows(self, y: Chunk) -> torch.Tensor:
        output = self._report.symbolic_walk.output if self._report else None
        if y is None or output is None:
            return self._empty.view(0, 0 if output is None else output.frame_size)
        return to_rows(y if self._model.scaling is None else self._model.scaling.output(y), output)[0]


def stream(model: Model, inputs: Mapping[str, torch.Tensor] | None = None, *, precision: str = "fp32") -> Stream:
    """A stream through `model`. One that cannot stream is refused, with the lines that prevent it.

    `inputs` has the whole of each further input whose length is not T, as `(frames, features)`. At a lower
    `precision` the stream keeps copies of the weights, so make a new one after changing them.
    """
    return Stream(model, inputs, precision=precision)


def kernels_for(model: Model, precision: str) -> Kernels:
    backends = model.architecture.plugins.registry("backends")
    kind = backends.entry(DEFAULT_BACKEND, prefer="layerline").load() if DEFAULT_BACKEND in backends else Backend
    backend: Backend = kind()
    backend.require_precision(precision)
    return partial(backend.stream_kernels, precision=precision)


def require_streamable(report: Report) -> Report:
    if not report.streamable:
        reasons = by_reason(report.timing.obstacles) or ["its input or output has no axis of time"]
        raise Error("the model cannot stream", place=report.architecture.name, notes=reasons)
    return report
