"""The module of a block, and of the network itself."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import torch

from ..contract.faults import LayerError
from ..contract.join import Join, has_module
from ..contract.joins import Concatenate, Cropping
from ..contract.layer import Layer
from ..contract.names import Kept
from ..contract.wiring import Part, Wiring
from ..diagnostics import Place
from ..errors import DtypeError, Error, InputError, warn

Forward = Callable[..., torch.Tensor]
Call = Callable[[str, Forward, list[torch.Tensor]], torch.Tensor]


class Graph(torch.nn.Module):
    """Runs its children as `wiring` says. `call` replaces the plain call of each, as padded batches need.

    `reads` says how often the network reads each named line, so that its output is freed after the last time.
    """

    def __init__(
        self,
        wiring: Wiring,
        children: Mapping[str, torch.nn.Module],
        places: Mapping[str, Place],
        reads: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__()
        self.wiring, self.reads = wiring, reads
        self._places = dict(places)
        self.replaced: set[str] = set()
        """The children that were exchanged after the graph was built."""
        for name, child in children.items():
            super().add_module(name, child)

    def add_module(self, name: str, module: torch.nn.Module | None) -> None:
        self._note_new_child(name, module)
        super().add_module(name, module)

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, torch.nn.Module):
            self._note_new_child(name, value)
        super().__setattr__(name, value)

    def _note_new_child(self, name: str, module: torch.nn.Module | None) -> None:
        old = self._modules.get(name)
        if module is None or module is old:
            return
        if all(part.name != name for part in self.wiring.parts):
            warn(f"the module {name} will never run, since a network runs the lines of its architecture; add a line")
            return
        self.replaced.add(name)
        # Tools that wrap or convert PyTorch's modules know nothing of what our subclasses do around their maths.
        if hand_over := getattr(getattr(old, "base_layer", old), "hand_over", None):
            hand_over(module)

    def forward(
        self, x: torch.Tensor, call: Call | None = None, kept: Kept[torch.Tensor] | None = None
    ) -> torch.Tensor:
        named: Kept[torch.Tensor] = Kept(self.reads) if kept is None else kept

        def apply(part: Part, inputs: list[torch.Tensor]) -> torch.Tensor:
            child: torch.nn.Module = getattr(self, part.name)
            forward: Forward = partial(child, kept=named) if isinstance(child, Graph) else child
            try:
                y: torch.Tensor = call(part.name, forward, inputs) if call else forward(*inputs)
            except (LayerError, DtypeError) as fault:
                if part.name not in self._places or isinstance(child, Graph):
                    raise
                kind = DtypeError if isinstance(fault, DtypeError) else InputError
                raise kind(*fault.at(self._places[part.name]).diagnostics) from None
            except (RuntimeError, ValueError, TypeError, IndexError) as error:
                if (place := self._places.get(part.name)) and not (
                    isinstance(child, Graph) or isinstance(error, Error)
                ):
                    error.add_note(f"in {place.file}:{place.line}: {place.rewritten(place.word)}")
                raise
            return y

        return self.wiring.run(x, apply, named)


class JoinModule(torch.nn.Module):
    """The module of a join that has no weights."""

    def __init__(self, join: Join) -> None:
        super().__init__()
        self.join = join

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        join = self.join
        if isinstance(join, Cropping) and join.crop:
            inputs = _cropped(inputs, join.axes_to_crop([x.shape[::-1] for x in inputs]))
        y: torch.Tensor = torch.cat(inputs, 3 - join.axis) if isinstance(join, Concatenate) else join.combine(*inputs)
        return y

    def extra_repr(self) -> str:
        return repr(self.join)


def _cropped(inputs: Sequence[torch.Tensor], axes: Sequence[int | None]) -> tuple[torch.Tensor, ...]:
    pairs = list(zip(inputs, axes, strict=True))
    lengths = [x.shape[3 - axis] for x, axis in pairs if axis is not None]
    # An export needs sym_min, which torch.compile refuses in some versions for lengths that are fixed.
    shorter = min if torch.compiler.is_dynamo_compiling() else torch.sym_min
    return tuple(x if axis is None else x.narrow(3 - axis, 0, reduce(shorter, lengths)) for x, axis in pairs)


def module_of(layer: Layer) -> torch.nn.Module:
    """A new module with fresh weights."""
    return JoinModule(layer) if isinstance(layer, Join) and not has_module(layer) else layer.build()
