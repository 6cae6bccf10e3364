"""The module of a block, and of the network itself."""

from collections.abc import Callable, Mapping

import torch

from ..contract.faults import LayerError
from ..contract.wiring import Part, Wiring
from ..diagnostics import Place
from ..errors import DtypeError, Error, InputError

Forward = Callable[..., torch.Tensor]
Call = Callable[[str, Forward, torch.Tensor], torch.Tensor]


class Graph(torch.nn.Module):
    """Runs its children as `wiring` says. `call` replaces the plain call of each, as padded batches need."""

    def __init__(self, wiring: Wiring, children: Mapping[str, torch.nn.Module], places: Mapping[str, Place]) -> None:
        super().__init__()
        self.wiring = wiring
        self._places = dict(places)
        for name, child in children.items():
            self.add_module(name, child)

    def forward(self, x: torch.Tensor, call: Call | None = None) -> torch.Tensor:
        def apply(part: Part, x: torch.Tensor) -> torch.Tensor:
            child: torch.nn.Module = getattr(self, part.name)
            try:
                y: torch.Tensor = call(part.name, child, x) if call else child(x)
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

        return self.wiring.run(x, apply, lambda _, a, b: a + b, lambda x, factor: x * factor)
