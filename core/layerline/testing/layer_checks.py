"""The checks on a layer's module. Each takes a `Trial`, and raises `Failure` or `Skipped` unless it passes."""

import copy
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch

from .. import api
from ..errors import describe
from ..model.building.probe import values_of
from ..runner.compiling import compile
from ..text import listed
from .reach import check_reach
from .step_checks import check_callers, check_reordering, check_state, check_step_on_backend, check_streaming
from .trial import Failure, Skipped, Trial, difference

_MIXED_DEVICES = re.compile(r"expected device|same device|two devices|different devices", re.IGNORECASE)


def check_shape(trial: Trial) -> None:
    for batch, length in enumerate(trial.lengths()):
        y = trial.run(trial.rows(length, 1 + batch % 3))
        given, stated = (shape.at(length, 1 + batch % 3) for shape in (trial.walk.input, trial.walk.output))
        if tuple(y.shape)[::-1] != stated:
            raise Failure(
                f"for an input of {given}, output states {stated}, and the module gives {tuple(y.shape)[::-1]}; "
                "mend output, minding that axis a is dimension 3 - a of the tensor"
            )
        if values_of(y.dtype) != trial.walk.output.values:
            raise Failure(f"output states {trial.walk.output.values}, and the module gives {y.dtype}; use x.holding")


def check_parameter_count(trial: Trial) -> None:
    sizes = {name.split(".", 2)[2]: parameter.numel() for name, parameter in trial.model.named_parameters()}
    if sum(sizes.values()) != trial.report.params:
        parts = f" ({listed(f'{name} {size:,}' for name, size in sizes.items())})" if sizes else ""
        raise Failure(
            f"parameter_count states {trial.report.params:,}, and the module has {sum(sizes.values()):,}{parts}; "
            "mend parameter_count, or register each weight as a torch.nn.Parameter"
        )


def check_gradients(trial: Trial) -> None:
    unreached = _without_gradient(trial)
    # One draw of the weights may switch off every ReLU of a small layer.
    for _ in range(3):
        if unreached:
            again = _without_gradient(Trial(trial.report))
            unreached = [name for name in unreached if name in again]
    if unreached:
        raise Failure(
            f"no gradient reaches {listed(unreached)}; use it in forward without .detach(), .data or .item(), "
            "or set requires_grad=False if it is not meant to learn"
        )


def _without_gradient(trial: Trial) -> list[str]:
    """The names of the parameters that are meant to learn and get no gradient."""
    model = trial.model
    unreached = {name.split(".", 2)[2]: own for name, own in model.named_parameters() if own.requires_grad}
    # Dropout can hide a parameter in one pass, and some parameters work only in training.
    for training in (False, True, True, True):
        y = model.layers.train(training)(trial.tensor(trial.rows(trial.length, 2)))
        model.eval()
        if not (unreached and y.requires_grad):
            continue
        gradients = torch.autograd.grad(y, list(unreached.values()), torch.randn_like(y), allow_unused=True)
        for name, gradient in zip(list(unreached), gradients, strict=True):
            if gradient is not None and not gradient.isfinite().all():
                raise Failure(f"the gradient of {name} is not finite; look for a root, log or division at zero")
            if gradient is not None and gradient.any():
                del unreached[name]
    return list(unreached)


def check_evaluation(trial: Trial) -> None:
    rows = trial.rows(trial.length, 2)
    x = trial.tensor(rows)
    with torch.no_grad():
        first = trial.model.layers(x)
    if not torch.equal(x, trial.tensor(rows)):
        raise Failure("the module changes its input, which a skip connection still needs; use no in-place operation")
    if not first.isfinite().all():
        raise Failure("the output is not finite for an ordinary input; look for a root, log or division at zero")
    for _ in range(3):
        if gap := difference(trial.run(rows), first):
            raise Failure(
                f"two runs in evaluation mode on one input are not the same: {gap}; draw random numbers and update "
                "state only if self.training, and pass training=self.training to functional dropout"
            )


def check_padded_batch(trial: Trial) -> None:
    lengths = trial.lengths()
    rows = trial.rows(lengths[0], len(lengths))
    with torch.no_grad():
        batch, new_lengths = trial.model.encode(rows, lengths)
    for row, length in enumerate(lengths):
        alone = trial.output_rows(rows[row : row + 1, :length]).flatten(0, 1)
        if gap := difference(batch[row, : new_lengths[row]], alone):
            raise Failure(
                f"{length} frames in a batch padded to {lengths[0]} do not give what they give alone: {gap}; "
                "keep the rows of a batch apart, hide the padding with frames.filled(x) if forward takes frames, "
                "and state the module's own padding in the Window (fill=None if it is not a constant)"
            )


def check_device(trial: Trial) -> None:
    """The meta device stands in for a GPU: PyTorch refuses to mix its tensors with the CPU's in the same way."""
    model, lengths = copy.deepcopy(trial.model).to("meta"), trial.lengths()
    rows = trial.rows(lengths[0], len(lengths)).to("meta")
    runs: list[Callable[[], torch.Tensor]] = [
        lambda: model.layers(trial.tensor(rows)),
        lambda: model.encode(rows, lengths)[0],
        lambda: model.layers.train()(trial.tensor(rows)),
    ]
    advice = "make tensors with device=x.device or x.new_ones(...), and keep constant ones in a register_buffer"
    for run in runs:
        try:
            with torch.no_grad():
                y = run()
        except Exception as error:
            if _MIXED_DEVICES.search(str(error)):
                raise Failure(f"it would fail on a GPU: {describe(error)}; {advice}") from None
            if run is runs[0]:
                raise Skipped(f"the module cannot run on tensors without values: {describe(error)}") from None
            continue
        if not y.is_meta:
            raise Failure(f"it would fail on a GPU: the output is on the CPU wherever the input is; {advice}")


def check_saving(trial: Trial) -> None:
    rows = trial.rows(trial.length, 2)
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        trial.model.save(Path(folder, "model"))
        loaded = api.load(Path(folder, "model"), plugins=trial.report.architecture.plugins)
        gap = difference(loaded.layers(trial.tensor(rows)), trial.run(rows))
    if gap:
        raise Failure(
            f"the saved model does not give the same output when it is loaded: {gap}; keep each tensor that is random "
            "or learned in a torch.nn.Parameter or a register_buffer, and submodules in a ModuleList"
        )


def check_on_backend(trial: Trial, backend: str) -> None:
    run = compile(trial.model, backend=backend)
    for batch, length in zip((2, 1, 3), trial.lengths(), strict=False):
        rows = trial.rows(length, batch)
        if gap := difference(torch.tensor(run(trial.tensor(rows).numpy())), trial.run(rows)):
            raise Failure(
                f"{batch} rows of {length} frames do not give what the module gives: {gap}; "
                "never branch on a length or turn one into an int, and floor-divide none that can be negative"
            )
    check_step_on_backend(trial, backend)


CHECKS: dict[str, Callable[[Trial], None]] = {
    "shape": check_shape,
    "parameter count": check_parameter_count,
    "evaluation": check_evaluation,
    "reach": check_reach,
    "gradients": check_gradients,
    "padded batch": check_padded_batch,
    "device": check_device,
    "save and load": check_saving,
    "state": check_state,
    "streaming": check_streaming,
    "many callers": check_callers,
    "reordering": check_reordering,
}
