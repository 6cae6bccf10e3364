"""`layerline.stream`."""

import copy
import math
from collections.abc import Mapping

import attrs
import torch

from ..analysis.inputs.layouts import report_for_frames
from ..analysis.report import Report
from ..backend import DEFAULT_BACKEND, Backend
from ..contract.names import MAIN
from ..errors import InputError, describe
from ..model.batch import further_rows
from ..model.model import Model, device_of
from ..runner.target import device_for
from .preparing import stepper_for
from .stepper import Constants, Progress, Stepper, Tensors

Inputs = Mapping[str, torch.Tensor] | None


@attrs.frozen
class Utterance:
    """One that has begun. `second` is the length of its constant inputs."""

    stepper: Stepper
    report: Report
    progress: Progress
    dtype: torch.dtype
    second: int | None

    def rows(self, outputs: Tensors) -> torch.Tensor:
        if MAIN in outputs:
            return torch.as_tensor(outputs[MAIN][0])
        return _no_frames(self.report, self.dtype, self.stepper.device)


class Stream:
    """Takes an utterance in chunks of any size, and gives what the model in evaluation mode gives for the whole."""

    def __init__(
        self,
        model: Model,
        inputs: Inputs = None,
        *,
        backend: str | type[Backend] = DEFAULT_BACKEND,
        device: str | torch.device | None = None,
        precision: str = "fp32",
    ) -> None:
        self._model, self._given, self._request = model, dict(inputs or {}), (backend, device, precision)
        self._steppers: dict[tuple[int, torch.device], Stepper] = {}
        self._shared_constants: dict[Stepper, Constants] = {}
        self._utterance: Utterance | None = None
        self._nothing = torch.empty(0, 0)
        if model.report.input.known:
            stepper = self._stepper_for(model.report)
            self._nothing = _no_frames(model.report, torch.float32, stepper.device)
        else:
            # The network is prepared at the first chunk, but a wrong backend or precision is refused now.
            device_for(model, *self._request)

    def push(self, features: torch.Tensor, inputs: Inputs = None) -> torch.Tensor:
        """The next frames `(t, NFEAT)`, or token ids `(t,)`, to the outputs `(t', NLABEL)` that are now certain.

        `inputs` has the same frames of each further input whose length is T. A push that raises leaves the stream as
        it was.
        """
        utterance, chunks = self._checked(features, inputs)
        if utterance is None:
            return self._nothing
        return self._keep(utterance, *utterance.stepper.push([utterance.progress], [chunks])[0])

    def finish(self) -> torch.Tensor:
        """The outputs that waited for the end. The stream is then ready for another utterance."""
        utterance, self._utterance = self._utterance, None
        if utterance is None:
            return self._nothing
        if frames := utterance.progress.frames:
            self._validate(utterance, frames)
        return utterance.rows(utterance.stepper.push([utterance.progress], [{}], last=True)[0][1])

    def _sibling(self) -> "Stream":
        """Another stream like this unused one, with which it shares its stepper."""
        return copy.copy(self)

    def _keep(self, utterance: Utterance, progress: Progress, outputs: Tensors) -> torch.Tensor:
        self._utterance, self._nothing = attrs.evolve(utterance, progress=progress), utterance.rows({})
        return utterance.rows(outputs)

    def _checked(self, features: torch.Tensor, inputs: Inputs) -> tuple[Utterance | None, Tensors]:
        """The utterance that the chunk belongs to, and the frames of each moving input. This changes nothing."""
        features = _as_tensor(features)
        if features.dim() == 1 and not features.is_floating_point():
            features = features[:, None]
        if features.dim() != 2 or features.shape[1] == 0:
            raise InputError(f"push takes a tensor of (frames, features), and got the shape {tuple(features.shape)}")
        report, utterance = report_for_frames(self._model.checker, features.shape[1]), self._utterance
        further, second = self._further(report, inputs, len(features)) if len(features) else ({}, None)
        shapes = report.symbolic_walk.inputs
        if utterance is None and (len(features) or not shapes):
            constants = {name: x for name, x in further.items() if not shapes[name].follows_input}
            is_shared = all(shapes[name].follows_input for name in self._named(inputs))
            utterance = self._begin(report, features.dtype, constants, second, is_shared)
        if utterance is None:
            return None, {}
        if (started := utterance.report.symbolic_walk.input.frame_size) != features.shape[1]:
            raise InputError(f"the stream began with frames of {started} features, and now gets {features.shape[1]}")
        if features.dtype != utterance.dtype:
            raise InputError(f"the stream began with {utterance.dtype}, and now gets {features.dtype}")
        if (frames := utterance.progress.frames + len(features)) > (report.timing.longest or math.inf):
            self._validate(utterance, frames)
        moving = {name: x for name, x in further.items() if shapes[name].follows_input}
        return utterance, {MAIN: features[None], **moving} if len(features) else {}

    def _named(self, inputs: Inputs) -> dict[str, torch.Tensor]:
        return self._model.validator.by_name(inputs, may_lack=True)

    def _further(self, report: Report, inputs: Inputs, frames: int) -> tuple[Tensors, int | None]:
        """The further inputs as batches of one row, and their S. The constant ones count only at the first chunk."""
        if not (inputs or report.inputs):
            return {}, None
        shapes = report.symbolic_walk.inputs
        given = self._model.validator.by_name({**self._named(self._given), **self._named(inputs)})
        rows = {n: _as_tensor(x)[None] for n, x in given.items() if self._utterance is None or shapes[n].follows_input}
        checked, seconds = further_rows(rows, shapes, [frames])
        return {name: x for name, (x, _) in checked.items()}, seconds[0] if seconds else None

    def _begin(
        self, report: Report, dtype: torch.dtype, whole: Tensors, second: int | None, is_shared: bool
    ) -> Utterance:
        stepper = self._stepper_for(report)
        constants = stepper.constants(whole)
        if is_shared:
            earlier = self._shared_constants.get(stepper, constants)
            # The caller may have filled its tensors again.
            is_same = all((x == earlier.values[name]).all() for name, x in constants.values.items())
            constants = self._shared_constants[stepper] = earlier if is_same else constants
        utterance = Utterance(stepper, report, stepper.start(constants), dtype, second)
        # Only the dtype is in question so far, so ask about a length that is sure to suit.
        timing, stride = report.timing, math.ceil(report.stride or 1)
        usual = max(timing.shortest or 1, -(-(timing.receptive_field or 1) // stride) * stride)
        self._validate(utterance, min(usual, timing.longest or usual))
        return utterance

    def _stepper_for(self, report: Report) -> Stepper:
        key = report.symbolic_walk.input.frame_size, device_of(self._model)
        if key not in self._steppers:
            self._steppers[key] = stepper_for(self._model, report, *self._request)
        return self._steppers[key]

    def _validate(self, utterance: Utterance, frames: int) -> None:
        sizes = utterance.report.symbolic_walk.input.at(frames, 1)
        self._model.validator.validate(sizes, utterance.dtype, utterance.second)


def stream(
    model: Model,
    inputs: Inputs = None,
    *,
    backend: str | type[Backend] = DEFAULT_BACKEND,
    device: str | torch.device | None = None,
    precision: str = "fp32",
) -> Stream:
    """A stream through `model`. One that cannot stream is refused, with the lines that prevent it.

    `inputs` has the whole of each further input whose length is not T, as `(frames, features)`. The stream may keep
    copies of the weights, so make a new one after changing them.
    """
    return Stream(model, inputs, backend=backend, device=device, precision=precision)


def _no_frames(report: Report, dtype: torch.dtype, device: str | None) -> torch.Tensor:
    dtype = dtype if dtype.is_floating_point and device else torch.float32
    return torch.empty(0, report.symbolic_walk.output.frame_size, dtype=dtype, device=device)


def _as_tensor(values: object) -> torch.Tensor:
    try:
        return torch.as_tensor(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"push takes tensors, and got a {type(values).__name__} ({describe(error)})") from None
