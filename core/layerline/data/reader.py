"""The base class of every reader."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any


class ReaderSpec(ABC):
    """Turns one row, a mapping from column names to cells, into a dict of values.

    Raise `ValueError` or `layerline.Error` for a bad cell: a dataset adds the file, line and column. Keep only what
    can be pickled, since data-loader workers may get a copy.
    """

    def __init__(self, input_key: str | None, output_key: str | None = None) -> None:
        self.input_key = input_key
        self.output_key = output_key

    @abstractmethod
    def __call__(self, row: Mapping[str, Any]) -> Any:
        """The values of this row, usually `{output_key: value}`."""
