"""Makes a stepper for a model on a backend and a device."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import attrs
import torch
from numpy.typing import NDArray

from ..analysis.report import Report
from ..backend import Backend, Function
from ..capturing.program import Program
from ..errors import Error
from ..model.model import Model, device_of
from ..model.widening import widened
from ..runner.target import Target, on_first_that_can, targets_of
from .captured import StageCapture
from .compiled import CompiledStage, Variant
from .eager import EagerStage
from .layers import Layers, cut_into_stages, needed_for
from .stepper import Constants, StageFunction, Stepper, Tensors


def stepper_for(
    model: Model,
    report: Report,
    backend: str | type[Backend],
    device: str | torch.device | None,
    precision: str,
    taps: Sequence[str] = (),
) -> Stepper:
    plugins = model.architecture.plugins

    def on(target: Target) -> Stepper:
        chosen = target.kind.with_plugins(plugins)
        if chosen.runs_modules:
            layers = cut_into_stages(target.placed(model), report, taps)
            kernels = partial(chosen.stream_kernels, precision=precision)
            stages = zip(layers.plan.stages, layers.calls, strict=True)
            return Stepper(
                layers.plan, [EagerStage(*pair, layers, kernels) for pair in stages], target.device, layers.running
            )
        if type(chosen).prepare is Backend.prepare:
            raise Error(f"the backend {chosen.name} cannot run steps, since it has neither prepare nor stream_kernels")
        layers = cut_into_stages(widened(model), report, taps)
        make = partial(_variant_of, StageCapture(layers, chosen.operations), chosen, precision)
        functions = [
            _checking_ids(CompiledStage(stage, make(index), partial(make, index)), layers, index)
            for index, stage in enumerate(layers.plan.stages)
        ]
        return Stepper(layers.plan, functions, None)

    return on_first_that_can(targets_of(model, backend, device, precision), on)


def variants_of(model: Model, taps: Sequence[str], target: Target) -> Callable[..., Variant]:
    """A function from the number of a stage, and what `CompiledStage` gives `another`, to a variant that suits that."""
    backend = target.kind.with_plugins(model.architecture.plugins)
    capture = StageCapture(cut_into_stages(widened(model), model.report, taps), backend.operations)
    for index in range(len(capture.layers.plan.stages) - 1):
        capture.programs(index)
    return partial(_variant_of, capture, backend, target.precision)


def _variant_of(capture: StageCapture, backend: Backend, precision: str, index: int, *sizes: Any) -> Variant:
    def prepared(program: Program) -> Function:
        backend.refuse_missing(program)
        return backend.prepare(program, precision)

    programs = capture.programs(index, *sizes)
    start = prepared(programs.start) if programs.start else None
    return Variant(programs.step.conditions, programs.state, prepared(programs.step), start)


def _checking_ids(function: StageFunction, layers: Layers, index: int) -> StageFunction:
    """A captured lookup has lost its check of the ids, and would wrap or clamp them, so the module looks first."""
    calls = layers.calls[index]
    if not (lookups := [call.name for call in calls if call.takes_ids]):
        return function
    checked = EagerStage(attrs.evolve(layers.plan.stages[index], outputs=()), needed_for(lookups, calls), layers)
    device = device_of(layers.evaluation.module)

    def tensors(arrays: Sequence[NDArray[Any]]) -> list[torch.Tensor]:
        return [torch.as_tensor(array, device=device) for array in arrays]

    def run(
        inputs: Sequence[NDArray[Any]], positions: Sequence[int], state: Tensors | None, constants: Constants
    ) -> Any:
        whole = dict(zip(constants.values, tensors(list(constants.values.values())), strict=True))
        with layers.running():
            checked(tensors(inputs), [0] * len(positions), None, Constants(whole))
        return function(inputs, positions, state, constants)

    return run
