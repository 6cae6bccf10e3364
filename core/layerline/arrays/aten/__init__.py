"""ATen's operations, written once for every `ArrayBackend`."""

from . import elementwise, indexing, layers, reductions, windows
from .table import OPERATIONS

__all__ = ["OPERATIONS", "elementwise", "indexing", "layers", "reductions", "windows"]
