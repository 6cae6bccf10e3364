"""The module of a block, and of the network itself."""

from collections.abc import Callable, Mapping

import torch

from ..contract.faults import LayerError
from ..contract.join import Join, has_module
from ..contract.layer import Layer
from ..contract.wiring import Part, Wiring
from ..diagnostics import Place
from ..errors import DtypeError, Error, InputError

Forward = Callable[..., torch.Tensor]
Call = Callable[[str, Forward, list[torch.Tensor]], torch.Tensor]


class Graph(torch.nn.Module):
    """Runs its children as `wiring` says. `call` replaces the plain call of each, as padded batches need."""

    def __init__(self, wiring: Wiring, children: Mapping[str, torch.nn.Module], places: Mapping[str, Place]) -> None:
        super().__init__()
        self.wiring = wiring
        self._places = dict(places)
        for name, child in children.items():
            self.add_module(name, child)

    def forward(self, x: torch.Tensor, call: Call | None = None) -> torch.Tensor:
        def apply(part: Part, inputs: list[torch.Tensor]) -> torch.Tensor:
            child: torch.nn.Module = getattr(self, part.name)
            try:
                y: torch.Tensor = call(part.name, child, inputs) if call else child(*inputs)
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

        return self.wiring.run(x, apply)


class JoinModule(torch.nn.Module):
    """The module of a join that has no weights."""

    def __init__(self, join: Join) -> None:
        super().__init__()
        self.join = join

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        y: torch.Tensor = self.join.combine(*inputs)
        return y

    def extra_repr(self) -> str:
        return repr(self.join)


def module_of(layer: Layer) -> torch.nn.Module:
    """A new module with fresh weights."""
    return JoinModule(layer) if isinstance(layer, Join) and not has_module(layer) else layer.build()
