"""A model's captured programs on one backend: from the cache, or else captured as they are needed."""

import threading
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import torch
from numpy.typing import NDArray

from ..backend import Backend, Function
from ..caching.content import content_of
from ..caching.programs import ProgramCache
from ..capturing.capture import capture, capture_at, input_dtype, states_input
from ..capturing.formulas import Formula, all_hold
from ..capturing.program import Program, same_operations
from ..model.model import Model

_MOST_PROGRAMS = 16
# Smaller models are mostly trials, which would only fill the cache.
_FEWEST_CACHED_PARAMETERS = 10**6


@attrs.frozen
class _Prepared:
    """`program` is None if the function comes from the cache."""

    conditions: Sequence[Formula]
    dtype: torch.dtype | None
    function: Function
    program: Program | None = None


class Programs:
    """A function on NumPy arrays. One program nearly always serves; an input that it does not suit gets another."""

    def __init__(self, model: Model, backend: Backend, precision: str, *, outputs: bool) -> None:
        self._model, self._backend, self._precision, self._outputs = model, backend, precision, outputs
        self._prepared: deque[_Prepared] = deque(maxlen=_MOST_PROGRAMS)
        self._lock = threading.Lock()
        if states_input(model):
            self._prepare_usual()

    def __call__(self, *arrays: NDArray[Any]) -> Any:
        shape = tuple(size for array in arrays for size in array.shape)
        with self._lock:
            function = self._function_for(shape, torch.from_numpy(arrays[0]).dtype)
        return function(*arrays)

    def _function_for(self, shape: tuple[int, ...], dtype: torch.dtype) -> Function:
        if not self._prepared and dtype == input_dtype(self._model):
            self._prepare(self._captured(shape[:4]))
        for prepared in self._prepared:
            if prepared.dtype == dtype and all_hold(prepared.conditions, shape):
                return prepared.function
        # This is rare: a single frame, or a layer that branches on the length.
        return self._prepare(capture_at(self._model, shape, dtype, self._backend.operations, self._outputs))

    def _captured(self, shape: Sequence[int] | None = None) -> Program:
        return capture(self._model, shape, keep=self._backend.operations, outputs=self._outputs)

    def _prepare(self, program: Program) -> Function:
        twins = (other for other in self._prepared if other.program and same_operations(other.program, program))
        if twin := next(twins, None):
            self._prepared.append(attrs.evolve(twin, conditions=program.conditions))
        else:
            self._backend.refuse_missing(program)
            function = self._backend.prepare(program, self._precision)
            self._prepared.append(_Prepared(program.conditions, program.input.dtype, function, program))
        return self._prepared[-1].function

    def _prepare_usual(self) -> None:
        model, params = self._model, self._model.report.params
        is_large = params >= _FEWEST_CACHED_PARAMETERS
        cache = ProgramCache(model.architecture.plugins, type(self._backend), self._precision, is_wanted=is_large)
        content = content_of(model) if cache.is_enabled else None
        key, program = ["compile", content, self._outputs], None
        if content and not cache.find(key) and cache.has_room_for(params):
            captured = program = self._captured()

            def write(folder: Path) -> dict[str, Any]:
                return {"program": cache.write(captured, self._backend, folder / "model")}

            cache.store(key, model.architecture.name, write)
        if stored := cache.open(cache.contents.get("program")):
            self._prepared.append(_Prepared(stored.conditions, input_dtype(model), stored.function))
        else:
            self._prepare(program or self._captured())
