"""`layerline.stream`."""

from contextlib import nullcontext

import torch

from ..analysis.layouts import report_for_frames
from ..analysis.report import Report
from ..analysis.timing import by_reason
from ..errors import Error, InputError
from ..model.evaluation import Evaluation
from ..model.graph import Graph
from ..model.model import Model, device_of
from ..model.rows import from_rows, to_rows
from ..runner.backend import DEFAULT_BACKEND, Backend
from .stages import Chunk, Kernels, Network


class Stream:
    """Takes an utterance in chunks of any size, and gives what the model in evaluation mode gives for the whole."""

    def __init__(self, model: Model) -> None:
        self._model, self._validate = model, model.validator.validate
        self._report = _require_streamable(model.report) if model.report.input.known else None
        self._network: Network | None = None
        self._evaluation: Evaluation[Graph] | None = None
        self._frames = 0
        self._dtype = torch.float32
        self._device = device_of(model)
        self._empty = torch.empty(0)
        self._kernels = _kernels_for(model)

    def push(self, features: torch.Tensor) -> torch.Tensor:
        """The next frames `(t, NFEAT)`, or token ids `(t,)`, to the outputs `(t', NLABEL)` that are now certain."""
        if self._network is None:
            self._device = device_of(self._model)
        features = torch.as_tensor(features, device=self._device)
        if features.dim() == 1 and not features.is_floating_point():
            features = features[:, None]
        if features.dim() != 2 or features.shape[1] == 0:
            raise InputError(f"push takes a tensor of (frames, features), and got the shape {tuple(features.shape)}")
        report = report_for_frames(self._model.checker, features.shape[1])
        if self._network is None:
            self._start(report, features)
        walk, timing = report.symbolic_walk, report.timing
        assert self._report is not None
        if walk.input != self._report.symbolic_walk.input:
            started = self._report.symbolic_walk.input.frame_size
            raise InputError(f"the stream began with frames of {started} features, and now gets {features.shape[1]}")
        if features.dtype != self._dtype:
            raise InputError(f"the stream began with {self._dtype}, and now gets {features.dtype}")
        if timing.longest and self._frames + len(features) > timing.longest:
            self._validate(walk.input.at(self._frames + len(features), 1), features.dtype)
        self._frames += len(features)
        # The caller may fill the same tensor again.
        return self._run(from_rows(features.clone()[None], walk.input) if len(features) else None, last=False)

    def finish(self) -> torch.Tensor:
        """The outputs that waited for the end. The stream is then ready for another utterance."""
        try:
            if self._report and self._frames:
                self._validate(self._report.symbolic_walk.input.at(self._frames, 1), self._dtype)
            return self._run(None, last=True)
        finally:
            self._network, self._frames = None, 0

    def _start(self, report: Report, features: torch.Tensor) -> None:
        walk = _require_streamable(report).symbolic_walk
        # Only the dtype is in question so far, so ask about a length that is sure to suit.
        timing, stride = report.timing, int(report.stride or 1)
        usual = max(timing.shortest or 1, -(-(timing.receptive_field or 1) // stride) * stride)
        usual = min(usual, timing.longest or usual)
        self._validate(walk.input.at(usual, 1), features.dtype)
        self._report, self._dtype = report, features.dtype
        self._empty = features.new_empty(0, dtype=features.dtype if features.is_floating_point() else torch.float32)
        self._evaluation = Evaluation(self._model.layers)
        self._network = Network(walk.wiring, walk.steps, self._evaluation.module, self._kernels)

    def _run(self, x: Chunk, *, last: bool) -> torch.Tensor:
        if self._report is None:
            return self._empty.view(0, 0)
        output = self._report.symbolic_walk.output
        with torch.no_grad(), self._evaluation or nullcontext():
            y = self._network([x], last) if self._network else None
        return self._empty.view(0, output.frame_size) if y is None else to_rows(y, output)[0]


def stream(model: Model) -> Stream:
    """A stream through `model`. One that cannot stream is refused, with the lines that prevent it."""
    return Stream(model)


def _kernels_for(model: Model) -> Kernels:
    backends = model.architecture.plugins.registry("backends")
    kind = backends.entry(DEFAULT_BACKEND, prefer="layerline").load() if DEFAULT_BACKEND in backends else Backend
    backend: Backend = kind()
    return backend.stream_kernels


def _require_streamable(report: Report) -> Report:
    if not report.streamable:
        reasons = by_reason(report.timing.obstacles) or ["its input or output has no axis of time"]
        raise Error("the model cannot stream", place=report.architecture.name, notes=reasons)
    return report
