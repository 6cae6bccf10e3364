"""The stretch of a recording that a row names with `offset` and `duration`."""

import math
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from .basic import ScalarReader
from .tables.rows import cell_error


@attrs.frozen
class Stretch:
    """From `offset` for `duration` seconds, or to the end."""

    offset: float = 0
    duration: float = math.inf

    @property
    def end(self) -> float:
        return self.offset + self.duration


def stretch_of(row: Mapping[str, Any]) -> Stretch | None:
    """The row's stretch, if it has an `offset`. An empty offset is 0, and an empty duration goes on to the end."""
    if "offset" not in row:
        return None
    offset, duration = (_seconds(row, name) for name in ("offset", "duration"))
    if offset is not None and offset < 0:
        raise cell_error("offset", f"it counts seconds from the start of the file, and cannot be {offset:g}")
    if duration is not None and duration <= 0:
        raise cell_error("duration", f"it counts seconds, and cannot be {duration:g}")
    return Stretch(offset or 0, duration or math.inf)


def _seconds(row: Mapping[str, Any], name: str) -> float | None:
    value = row.get(name)
    return (
        None
        if value is None or str(value).strip().lower() in ("", "nan")
        else float(ScalarReader(name, dtype=np.float64)(row)[name])
    )
