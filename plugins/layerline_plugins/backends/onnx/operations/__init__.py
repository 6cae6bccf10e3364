"""From each ATen operation to ONNX nodes. Importing a module enters its operations into the table."""

from . import indexing, norms, pointwise, products, recurrent, reductions, resizing, shapes, windows  # noqa: F401
from .table import by_overload

OPERATIONS = by_overload()
