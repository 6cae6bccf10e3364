"""The wiring of every block, and the count of layers that it comes to, before anything is checked."""

from collections.abc import Collection, Iterable

from ..contract.faults import LayerError
from ..contract.grammar import held_layers
from ..contract.join import Join
from ..contract.layer import Layer, source_of, token_of
from ..contract.names import INPUT, Kept
from ..contract.wiring import Part, Wired, Wiring, too_many_layers
from ..diagnostics import Place
from ..errors import ArchitectureError, describe
from ..limits import MAX_LAYERS, MAX_NESTING


class Expansion:
    """Wires each distinct block once, and refuses a network with too many layers before it is expanded."""

    def __init__(self, layers: Iterable[Layer], file: str) -> None:
        self.wiring = Wiring.chain(layers)
        self.takes_ids = False
        self._wirings: dict[int, Wiring] = {}
        self._counts: dict[int, int] = {}
        self._included: list[Layer] = []
        self._count_all([part.layer for part in self.wiring.parts], Place.start_of(file), 0)

    def wiring_of(self, layer: Layer) -> Wiring | None:
        return self._wirings.get(id(layer))

    def include(self, layer: Layer, place: Place) -> None:
        """Wire a layer that was made after the others, as one with a `_` is."""
        if id(layer) not in self._counts:
            self._included.append(layer)
            self._count_all([layer], place, 0)

    def inputs_of_ids(self, further: Collection[str]) -> set[str]:
        """Which of the main input and the `further` ones hold token ids."""
        if not (further and self.takes_ids):
            return {INPUT} if self.takes_ids else set()
        found, kept = set[str](), Kept[frozenset[str]]()

        def apply(part: Part, inputs: list[frozenset[str]]) -> frozenset[str]:
            if wiring := self.wiring_of(part.layer):
                return wiring.run(inputs[0], apply, kept)
            found.update(inputs[0] if part.layer.takes == "ids" else ())
            return frozenset().union(*inputs) if part.layer.takes == "anything" else frozenset()

        for name in further:
            kept.put(name, frozenset([name]))
        self.wiring.run(frozenset([INPUT]), apply, kept)
        return found

    def _count_all(self, layers: list[Layer], outer: Place, depth: int) -> int:
        total = 0
        for layer in layers:
            source = source_of(layer)
            place = source.keyword if source else outer
            if id(layer) not in self._counts:
                self._counts[id(layer)] = self._count(layer, place, depth)
            total += self._counts[id(layer)]
            if total > MAX_LAYERS:
                raise ArchitectureError.single(place, too_many_layers().message)
        return total

    def _count(self, layer: Layer, place: Place, depth: int) -> int:
        if depth > 3 * MAX_NESTING:
            raise ArchitectureError.single(place, f"layers are nested deeper than the limit of {MAX_NESTING}")
        if isinstance(layer, Join):
            return 1 if source_of(layer) else 0
        self.takes_ids = self.takes_ids or layer.takes == "ids"
        if not isinstance(layer, Wired):
            return max(1, self._count_all(held_layers(layer) if source_of(layer) else [], place, depth + 1))
        try:
            wiring = self._wirings[id(layer)] = Wiring.of(layer)
        except LayerError as fault:
            raise ArchitectureError.single(place, fault.message) from None
        except Exception as error:
            raise ArchitectureError.single(
                place, f"the plugin failed to wire {token_of(layer)}: {describe(error)}"
            ) from error
        return max(1, self._count_all([part.layer for part in wiring.parts], place, depth + 1))
