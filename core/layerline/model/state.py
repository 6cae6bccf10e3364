"""What a layer keeps between the steps of a stream or a search.

A module declares each tensor that it keeps as a slot: an attribute that it sets in `__init__`. Its `forward` takes a
parameter `state`, and hands that to the slots. On a whole utterance `state` is None, and the slots then keep nothing,
so one `forward` serves both cases.
"""

from collections.abc import Callable, Collection
from typing import TypeVar

import attrs
import torch

from ..contract.faults import LayerError

V = TypeVar("V", torch.Tensor, tuple[torch.Tensor, torch.Tensor])


@attrs.define
class State:
    """One layer's state during one step. A module passes it on to the modules inside it."""

    position: torch.Tensor
    """How many frames each row has had before this step, as integers `(batch, 1)`."""
    _tensors: "dict[Slot, torch.Tensor]"
    _shared: dict[object, object]
    _constants: Collection[torch.Tensor]
    _wanted: "Collection[Slot]"
    _writes_in_place: bool

    def is_constant(self, x: torch.Tensor) -> bool:
        """Whether this input of the layer is whole and the same at every step, as an encoder's output is."""
        return any(x is constant for constant in self._constants)

    def _store(self, slot: "Slot", value: torch.Tensor) -> None:
        if value.shape[:1] != self.position.shape[:1]:
            shapes = f"its shape is {tuple(value.shape)}, and the batch has the size {self.position.shape[0]}"
            raise LayerError(f"a tensor of the state must have the batch first, but {shapes}")
        self._tensors[slot] = value


def positions_of(state: State | None, frames: int, device: torch.device) -> torch.Tensor:
    """The number of each of these frames in its utterance, as `(batch, frames)`. Without a state there is one row."""
    numbers = torch.arange(frames, device=device)[None]
    return numbers if state is None else numbers + state.position


class Slot:
    """The base of the four kinds of slot."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class Carried(Slot):
    """A tensor of one shape, with the batch first, that each step reads and then replaces."""

    def read(self, state: State | None, initial: torch.Tensor) -> torch.Tensor:
        """What the last step wrote, or `initial` at the start of an utterance."""
        if state is None or self not in state._tensors:
            return initial
        is_first = (state.position == 0)[:, 0][(slice(None), *[None] * (initial.dim() - 1))]
        return torch.where(is_first, initial, state._tensors[self])

    def write(self, state: State | None, value: torch.Tensor) -> None:
        if state is not None:
            state._store(self, value)


class Growing(Slot):
    """A tensor `(batch, ..., frames, size)` that gains an entry for each frame, as the keys of attention do.

    It is allocated ahead and written in place.
    """

    def append(self, state: State | None, new: torch.Tensor) -> torch.Tensor:
        """All frames so far, the new ones included. Unused room may follow them, so mask by `positions_of`."""
        if state is None:
            return new
        if self in state._tensors:
            places = positions_of(state, new.shape[-2], new.device)
            index = places[(slice(None), *[None] * (new.dim() - 3), slice(None), None)].expand_as(new)
            scatter = torch.Tensor.scatter_ if state._writes_in_place else torch.Tensor.scatter
            new = scatter(state._tensors[self], new.dim() - 2, index, new)
        state._store(self, new)
        return new


class Shared(Slot):
    """What follows from the layer's constant inputs alone, as the keys of an encoder's output do.

    In a step, a module with such a slot gets its constant inputs with one row, which stands for all rows.
    """

    def once(self, state: State | None, make: Callable[[], V]) -> V:
        """The result of `make`, which is called only at the first step."""
        if state is None:
            return make()
        if self not in state._shared:
            state._shared[self] = make()
        return state._shared[self]  # type: ignore[return-value]


class Observed(Slot):
    """A tensor `(batch, frames, ...)` that a search may tap, as the weights of attention. No later step reads it."""

    def is_wanted(self, state: State | None) -> bool:
        return state is not None and self in state._wanted

    def write(self, state: State | None, value: torch.Tensor) -> None:
        if state is not None and self in state._wanted:
            state._store(self, value)


def slots_of(module: torch.nn.Module) -> dict[str, Slot]:
    """The slots of a module and of those inside it, by their paths."""
    return {
        f"{path}.{name}".lstrip("."): value
        for path, part in module.named_modules()
        for name, value in vars(part).items()
        if isinstance(value, Slot)
    }
