"""Which reader reads which column of the data."""

from collections.abc import Mapping
from typing import Any

import attrs

import layerline

from ...readers import Row
from ...readers.tables.rows import apply_reader, cell_error


@attrs.frozen
class Column:
    """A column's name, the name of its reader, and the reader's options."""

    name: str
    reader: str
    options: Mapping[str, Any] = attrs.field(factory=dict)

    def new_reader(self, **defaults: Any) -> layerline.ReaderSpec:
        try:
            reader: layerline.ReaderSpec = layerline.readers[self.reader](
                self.name, self.name, **{**defaults, **self.options}
            )
        except (TypeError, ValueError) as error:
            raise layerline.Error(f"the reader {self.reader} cannot read the column {self.name!r}: {error}") from None
        return reader

    def read(self, reader: layerline.ReaderSpec, row: Row) -> Any:
        values = apply_reader(reader, row)
        if not isinstance(values, Mapping) or len(values) != 1:
            raise cell_error(self.name, f"the reader {self.reader} must give a dict of one value")
        return next(iter(values.values()))
