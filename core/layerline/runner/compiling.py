"""`compile`, and the runner that it returns."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from ..backend import DEFAULT_BACKEND, Backend
from ..capturing.capture import dtype_for, input_dtype
from ..contract.names import MAIN
from ..errors import DtypeError, Error, InputError
from ..model.batch import further_rows
from ..model.evaluation import Evaluation
from ..model.model import Encoded, Model
from ..model.rows import from_rows, to_rows
from .ids import check_ids
from .programs import Programs
from .target import Target, on_first_that_can, targets_of

R = TypeVar("R")
Inputs = Mapping[str, ArrayLike] | None

# Compiling takes seconds and then saves about a third, so it pays only when plain PyTorch has this much to do.
_START_UP_OPERATIONS = 2e12
_START_UP_FRAMES = 3000


def compile(
    model: Model,
    backend: str | type[Backend] = DEFAULT_BACKEND,
    precision: str = "fp32",
    *,
    device: str | torch.device | None = None,
    lazy: bool = False,
) -> "Runner":
    """A function from NumPy array to NumPy array that runs `model` in evaluation mode, for any length and batch size.

    It runs where the model is, unless `device` names another or "auto". The runner may share the model's weights, so
    compile again after changing them. If it is `lazy`, the backend "auto" compiles only when `prepare_for` says so.
    """
    if not isinstance(model, Model):
        raise Error(f"compile takes a model from layerline.build or layerline.load, not a {type(model).__name__}")
    return Runner(model, backend, device, precision, lazy)


class _Placed:
    """A model on one target."""

    def __init__(self, model: Model, target: Target) -> None:
        self.target, self.backend = target, target.kind.with_plugins(model.architecture.plugins)
        self.model = target.placed(model)
        self.evaluation = Evaluation(self.model)
        self._adopted = self.backend.adopt(self.model, target.precision)
        self._main = self._adopted or Programs(self.model, self.backend, target.precision, outputs=False)

    def main_output(self, x: torch.Tensor, further: dict[str, torch.Tensor]) -> NDArray[Any]:
        if not self._adopted:
            check_ids(self.evaluation, x, further)
        y: NDArray[Any] = self._main(*_arrays(x, further))
        return y

    def all_outputs(self, x: torch.Tensor, further: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        paths, device = [MAIN, *self.model.architecture.outputs], self.target.device
        if self.backend.runs_modules:
            with self.evaluation as model, torch.no_grad(), self.kernels:
                inputs = {name: value.to(device) for name, value in further.items()}
                return dict(model(x.to(device), inputs=inputs, taps=paths))
        if paths == [MAIN]:
            return {MAIN: torch.from_numpy(self.main_output(x, further))}
        check_ids(self.evaluation, x, further)
        return dict(zip(paths, map(torch.from_numpy, self._all(*_arrays(x, further))), strict=True))

    @cached_property
    def kernels(self) -> AbstractContextManager[object]:
        return self.backend.stream_kernels(self.model, self.target.precision)

    @cached_property
    def _all(self) -> Programs:
        return Programs(self.model, self.backend, self.target.precision, outputs=True)


class Runner:
    """A model on a backend. Call it with four dimensions, as the model itself, or give `rows` one utterance."""

    def __init__(
        self, model: Model, backend: str | type[Backend], device: str | torch.device | None, precision: str, lazy: bool
    ) -> None:
        self._model, self._request, self._lock = model, (backend, device, precision), threading.Lock()
        self._choose(is_brief=lazy)

    @property
    def backend(self) -> Backend:
        return self._placed.backend

    @property
    def device(self) -> str:
        return self._placed.target.device

    def prepare_for(self, frames: float) -> None:
        """Tell a lazy runner that so many input frames are coming."""
        report = self._model.report
        outputs = frames / (report.stride or 1) - _START_UP_FRAMES
        if self._is_brief and 2 * report.params * outputs > _START_UP_OPERATIONS:
            self._choose(is_brief=False, current=self._placed)

    def __call__(self, x: ArrayLike, inputs: Inputs = None) -> NDArray[Any]:
        given, further = self._checked(x, inputs)
        return self._with_fallback(lambda placed: placed.main_output(given, further))

    def outputs(self, x: ArrayLike, inputs: Inputs = None) -> dict[str, torch.Tensor]:
        """The main output under "" and the further ones under their paths, as tensors that stay on the device."""
        given, further = self._checked(x, inputs)
        return self._with_fallback(lambda placed: placed.all_outputs(given, further))

    def rows(self, features: ArrayLike, inputs: Inputs = None) -> NDArray[Any]:
        """One utterance, `(T, NFEAT)`, to `(T', NLABEL)`. Token ids may be `(T,)`."""
        given = _tensor(features)
        given = given[:, None] if given.dim() == 1 and not given.is_floating_point() else given
        if given.dim() != 2 or 0 in given.shape:
            raise InputError(f"rows takes an array of (time, features), and got the shape {tuple(given.shape)}")
        shapes = self._model.report.symbolic_walk.inputs
        rows = {name: _tensor(value)[None] for name, value in self._model.validator.by_name(inputs).items()}
        checked, seconds = further_rows(rows, shapes, [len(given)])
        layout = self._model.batch_layout(given.shape[1], [len(given)], given.dtype, seconds)
        further = {name: from_rows(value, shapes[name]) for name, (value, _) in checked.items()}
        y = torch.from_numpy(self(from_rows(given[None], layout.input), further))
        return to_rows(y, layout.walk.output).flatten(0, 1).numpy()

    def encode(self, features: torch.Tensor, lengths: torch.Tensor | Sequence[int]) -> Encoded:
        """`Model.encode`, whose result stays on the device. A backend that captures runs the rows one by one."""
        placed = self._placed
        if placed.backend.runs_modules:
            with placed.evaluation as model, torch.no_grad(), placed.kernels:
                return model.encode(features.to(self.device), lengths)
        rows = [torch.from_numpy(self.rows(row[:length])) for row, length in zip(features, lengths, strict=True)]
        return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True), torch.tensor(list(map(len, rows)))

    def _choose(self, *, is_brief: bool, current: _Placed | None = None) -> None:
        def place(target: Target) -> _Placed:
            return current if current and current.target == target else _Placed(self._model, target)

        self._targets, self._is_brief = targets_of(self._model, *self._request, is_brief=is_brief), is_brief
        self._placed = on_first_that_can(self._targets, place)

    def _with_fallback(self, run: Callable[[_Placed], R]) -> R:
        """A model that does not state its input is captured only at its first call, so a target may fail only then."""
        while True:
            placed = self._placed
            try:
                return run(placed)
            except InputError:
                raise
            except Error as error:
                with self._lock:
                    if placed is self._placed:
                        self._placed = on_first_that_can(self._targets, lambda t: _Placed(self._model, t), error)

    def _checked(self, x: ArrayLike, inputs: Inputs) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
        given = _tensor(x)
        if given.dim() != 4:
            raise InputError(
                f"the model takes an array of four dimensions, and got the shape {tuple(given.shape)}; "
                "for (time, features), call the runner's rows"
            )
        further = {name: _tensor(value) for name, value in self._model.validator.by_name(inputs).items()}
        self._model.validator.validate_all(given, further)
        further = {name: value.to(dtype_for(self._model.report.inputs[name])) for name, value in further.items()}
        usual = input_dtype(self._model)
        return given.to(usual) if given.is_floating_point() == usual.is_floating_point else given, further


def _arrays(x: torch.Tensor, further: Mapping[str, torch.Tensor]) -> list[NDArray[Any]]:
    return [value.contiguous().numpy(force=True) for value in (x, *further.values())]


def _tensor(x: ArrayLike) -> torch.Tensor:
    """A copy of `x` as a tensor, so that no backend changes the caller's array or returns it."""
    if isinstance(x, torch.Tensor):
        return x.detach().clone()
    try:
        array = np.asarray(x)
        return torch.from_numpy(np.array(array, array.dtype.newbyteorder("="), order="C"))
    except (TypeError, ValueError):
        raise DtypeError(f"the model takes an array of numbers, and this {type(x).__name__} is not one") from None
