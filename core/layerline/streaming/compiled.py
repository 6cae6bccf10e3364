"""A stage as compiled programs, from a backend or from the cache. This imports no torch."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ..backend import Function
from ..capturing.formulas import Formula, all_hold
from ..errors import PluginError
from .plan import Stage
from .stepper import Constants, Tensors

Shapes = tuple[tuple[int, ...], ...]
"""Those of a stage's constants and inputs."""


@attrs.frozen
class StateSpec:
    """One row of a tensor of the state. For a growing one, `sizes` leaves out the frames, which are next to last."""

    sizes: Sequence[int]
    dtype: str


@attrs.frozen(eq=False)
class Variant:
    """The programs of a stage, for the sizes at which the `conditions` hold.

    `start` takes the constants to what follows from them alone. `step` takes the constants, the inputs, the positions,
    the state and those results, to the outputs and the new state.
    """

    conditions: Sequence[Formula]
    state: Mapping[str, StateSpec]
    step: Function
    start: Function | None


class CompiledStage:
    """One variant nearly always serves. A layer that loops over its frames needs `another` for each length of chunk."""

    def __init__(self, stage: Stage, usual: Variant, another: Callable[[Shapes, int], Variant]) -> None:
        self._stage, self._variants, self._another, self._lock = stage, [usual], another, threading.Lock()
        self.variant_for = lru_cache(maxsize=256)(self._variant_for)

    def __call__(
        self, inputs: Sequence[NDArray[Any]], positions: Sequence[int], state: Tensors | None, constants: Constants
    ) -> tuple[list[NDArray[Any]], Tensors]:
        stage, (rows, frames, _) = self._stage, inputs[0].shape
        whole = [constants.values[name] for name in stage.constants]
        room = next((x.shape[-2] for name, x in (state or {}).items() if name in stage.growing), frames)
        variant = self.variant_for(tuple(x.shape for x in (*whole, *inputs)), room)
        if state is None:
            shapes = self._state_shapes(variant, rows, room)
            state = {name: np.zeros(shape, variant.state[name].dtype) for name, shape in shapes.items()}
        if variant not in constants.derived:
            constants.derived[variant] = _listed(variant.start(*whole)) if variant.start else []
        position = [np.array(positions, np.int64)[:, None]] if stage.has_state else []
        arrays = *whole, *map(np.ascontiguousarray, inputs), *position, *state.values(), *constants.derived[variant]
        results = _listed(variant.step(*arrays))
        if len(results) != len(stage.outputs) + len(state):
            raise PluginError("the backend gives only the main output of a program, and a step needs all of them")
        return results[: len(stage.outputs)], dict(zip(state, results[len(stage.outputs) :], strict=True))

    def _variant_for(self, shapes: Shapes, room: int) -> Variant:
        rows = shapes[-1][0]
        with self._lock:
            for variant in self._variants:
                position = [(rows, 1)] if self._stage.has_state else []
                given = *shapes, *position, *self._state_shapes(variant, rows, room).values()
                if all_hold(variant.conditions, [size for shape in given for size in shape]):
                    return variant
            self._variants.append(self._another(shapes, room))
            return self._variants[-1]

    def _state_shapes(self, variant: Variant, rows: int, room: int) -> dict[str, tuple[int, ...]]:
        return {
            name: (rows, *spec.sizes[:-1], room, spec.sizes[-1]) if name in self._stage.growing else (rows, *spec.sizes)
            for name, spec in variant.state.items()
        }


def _listed(results: Any) -> list[NDArray[Any]]:
    return results if isinstance(results, list) else [results]
