"""A line with `_` among its arguments, which becomes a layer once its input is known."""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from ...contract.arguments import Range
from ...contract.faults import LayerError
from ...contract.grammar import arguments_of
from ...contract.layer import Layer, set_source, source_of
from ...contract.names import Reference, references_in
from ...contract.wiring import Wired
from ...errors import describe


@attrs.frozen
class Deferred(Layer):
    """`values` are the fields of a `kind` of layer. One is `...` where `_` stood, or a wrapped line that has a `_`."""

    _layerline_arguments = ()
    kind: type[Layer]
    values: tuple[tuple[str, Any], ...]

    @property
    def token(self) -> str:  # type: ignore[override]
        return self.kind.token

    @property
    def takes(self) -> str:  # type: ignore[override]
        return self.kind.takes

    @property
    def _layerline_references(self) -> list[Reference]:
        if issubclass(self.kind, Wired):
            return []
        values = dict(self.values)
        return [own for field in attrs.fields(self.kind) for own in references_in(values.get(field.name))]

    def holes(self) -> list[tuple["Deferred", str]]:
        """The line and the field of each `_`, in the order that `filled` takes."""
        nested = [value.holes() if isinstance(value, Deferred) else [(self, name)] for name, value in self._open()]
        return [hole for holes in nested for hole in holes]

    def numbers(self) -> list[int]:
        """The whole numbers that are given on the line."""
        nested = [value.numbers() if isinstance(value, Deferred) else [value] for _, value in self.values]
        return [number for numbers in nested for number in numbers if isinstance(number, int)]

    def filled(self, sizes: Iterator[int]) -> Layer:
        """The layer with the next of `sizes` for each `_`."""
        found = {name: own.filled(sizes) if isinstance(own, Deferred) else next(sizes) for name, own in self._open()}
        for argument in arguments_of(self.kind):
            size, limits = found.get(argument.field.name), argument.mark(Range)
            if isinstance(size, int) and limits and (complaint := limits.complaint(size)):
                raise LayerError(f"{argument.name} must be {complaint}, and is {size}", argument=argument.field.name)
        layer = construct(self.kind, dict(self.values) | found)
        if source := source_of(self):
            set_source(layer, source)
        return layer

    def _open(self) -> list[tuple[str, Any]]:
        return [(name, value) for name, value in self.values if value is ... or isinstance(value, Deferred)]


def construct(kind: type[Layer], values: Mapping[str, Any]) -> Layer:
    """A layer from the values of its fields. Whatever its class raises becomes a `LayerError`."""
    fields = attrs.fields_dict(kind)
    try:
        return kind(**{fields[name].alias or name: value for name, value in values.items()})
    except LayerError:
        raise
    except Exception as error:
        # attrs' own validators put the field's name in quotes at the start of their message.
        message = str(error.args[0]) if isinstance(error, ValueError | TypeError) and error.args else describe(error)
        raise LayerError(message, argument=next((name for name in values if f"'{name}'" in message), None)) from error
