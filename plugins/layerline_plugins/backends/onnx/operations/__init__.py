"""From each ATen operation to ONNX nodes."""

from . import indexing, norms, pointwise, products, recurrent, reductions, shapes, windows
from .table import by_overload

OPERATIONS = by_overload()

__all__ = ["OPERATIONS", "indexing", "norms", "pointwise", "products", "recurrent", "reductions", "shapes", "windows"]
