"""`compile`, and the runner that it returns."""

import threading
from collections import deque
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from ..capturing.capture import capture, capture_at, dtype_for, input_dtype, states_input
from ..capturing.program import Program, same_operations
from ..errors import DtypeError, Error, InputError, PluginError
from ..model.batch import further_rows
from ..model.evaluation import Evaluation
from ..model.model import Model
from ..model.rows import from_rows, to_rows
from ..registry.plugins import Plugins
from .backend import DEFAULT_BACKEND, Backend, Function
from .ids import check_ids

_MOST_PROGRAMS = 16


def compile(model: Model, backend: str | type[Backend] = DEFAULT_BACKEND, precision: str = "fp32") -> "Runner":
    """A function from NumPy array to NumPy array that runs `model` in evaluation mode, for any length and batch size.

    The runner may share the model's weights, so compile again after changing them.
    """
    if not isinstance(model, Model):
        raise Error(f"compile takes a model from layerline.build or layerline.load, not a {type(model).__name__}")
    plugins = model.architecture.plugins
    named = backend_from(plugins.registry("backends")[backend], plugins)
    named.require_precision(precision)
    return Runner(model, named, precision)


def backend_from(kind: Any, plugins: Plugins) -> Backend:
    if not (isinstance(kind, type) and issubclass(kind, Backend) and kind.name):
        raise PluginError(f"a backend must be a subclass of layerline.Backend with a name, and {kind!r} is not")
    return kind.with_plugins(plugins)


class Runner:
    """A model on a backend. Call it with four dimensions, as the model itself, or give `rows` one utterance."""

    def __init__(self, model: Model, backend: Backend, precision: str) -> None:
        self.backend = backend
        self.precision = precision
        self._model = model
        self._evaluation = Evaluation(model)
        self._adopted = backend.adopt(model, precision)
        self._prepared: deque[tuple[Program, Function]] = deque(maxlen=_MOST_PROGRAMS)
        self._lock = threading.Lock()
        if self._adopted is None and states_input(model):
            self._prepare(capture(model, keep=backend.operations))

    def __call__(self, x: ArrayLike, inputs: Mapping[str, ArrayLike] | None = None) -> NDArray[Any]:
        given = _tensor(x)
        if given.dim() != 4:
            raise InputError(
                f"the model takes an array of four dimensions, and got the shape {tuple(given.shape)}; "
                "for (time, features), call the runner's rows"
            )
        further = {name: _tensor(own) for name, own in self._model.validator.by_name(inputs).items()}
        self._model.validator.validate_all(given, further)
        further = {name: own.to(dtype_for(self._model.report.inputs[name])) for name, own in further.items()}
        usual = input_dtype(self._model)
        given = (given.to(usual) if given.is_floating_point() == usual.is_floating_point else given).contiguous()
        arrays = [own.contiguous().numpy() for own in (given, *further.values())]
        if self._adopted:
            return self._adopted(*arrays)
        check_ids(self._evaluation, given, further)
        return self._function_for(tuple(size for own in arrays for size in own.shape), given.dtype)(*arrays)

    def rows(self, features: ArrayLike, inputs: Mapping[str, ArrayLike] | None = None) -> NDArray[Any]:
        """One utterance, `(T, NFEAT)`, to `(T', NLABEL)`. Token ids may be `(T,)`."""
        given = _tensor(features)
        given = given[:, None] if given.dim() == 1 and not given.is_floating_point() else given
        if given.dim() != 2 or 0 in given.shape:
            raise InputError(f"rows takes an array of (time, features), and got the shape {tuple(given.shape)}")
        shapes = self._model.report.symbolic_walk.inputs
        rows = {name: _tensor(own)[None] for name, own in self._model.validator.by_name(inputs).items()}
        checked, seconds = further_rows(rows, shapes, [len(given)])
        layout = self._model.batch_layout(given.shape[1], [len(given)], given.dtype, seconds)
        further = {name: from_rows(own, shapes[name]) for name, (own, _) in checked.items()}
        y = torch.from_numpy(self(from_rows(given[None], layout.input), further))
        return to_rows(y, layout.walk.output).flatten(0, 1).numpy()

    def _function_for(self, shape: tuple[int, ...], dtype: torch.dtype) -> Function:
        with self._lock:
            keep = self.backend.operations
            if not self._prepared and dtype == input_dtype(self._model):
                self._prepare(capture(self._model, shape[:4], keep=keep))
            for program, function in self._prepared:
                if program.input.dtype == dtype and program.suits(shape):
                    return function
            # This is rare: a single frame, or a layer that branches on the length.
            return self._prepare(capture_at(self._model, shape, dtype, keep))

    def _prepare(self, program: Program) -> Function:
        twin = next(((own, function) for own, function in self._prepared if same_operations(own, program)), None)
        if twin:
            program, function = attrs.evolve(twin[0], conditions=program.conditions), twin[1]
        else:
            refuse_missing(program, self.backend)
            function = self.backend.prepare(program, self.precision)
        self._prepared.append((program, function))
        return function


def refuse_missing(program: Program, backend: Backend) -> None:
    for node in program.nodes:
        if node.operation != "getitem" and node.operation not in backend.operations:
            raise node.unsupported(backend.name)


def _tensor(x: ArrayLike) -> torch.Tensor:
    """A copy of `x` as a tensor, so that no backend changes the caller's array or returns it."""
    if isinstance(x, torch.Tensor):
        return x.detach().to("cpu", copy=True)
    try:
        array = np.asarray(x)
        return torch.from_numpy(np.array(array, array.dtype.newbyteorder("="), order="C"))
    except (TypeError, ValueError):
        raise DtypeError(f"the model takes an array of numbers, and this {type(x).__name__} is not one") from None
