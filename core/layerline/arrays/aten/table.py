"""The table of ATen operations, and the helpers that its functions share."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ...capturing.normalising import aten_names
from ..primitives import ArrayPrimitives

Array = Any
Ops = ArrayPrimitives
F = TypeVar("F", bound=Callable[..., Any])

OPERATIONS: dict[str, Callable[..., Any]] = {}


def implements(names: str) -> Callable[[F], F]:
    def enter(function: F) -> F:
        OPERATIONS.update(dict.fromkeys(aten_names(names), function))
        return function

    return enter


def implement_all(functions: dict[str, Callable[..., Any]]) -> None:
    """Add functions to the table. Each key holds the names of ATen operations, with spaces between them."""
    for names, function in functions.items():
        implements(names)(function)


def as_array_like(ops: Ops, value: Any, x: Array) -> Array:
    """A number as an array of `x`'s dtype. An array stays as it is."""
    return ops.full((), value, ops.dtype_of(x)) if isinstance(value, int | float) else value


def index_on(x: Array, dim: int, index: Any) -> Array:
    """`x` indexed by a number or a slice on one dimension."""
    return x[(*[slice(None)] * (dim % len(x.shape)), index)]


def resized(shape: Sequence[int], dim: int, *sizes: int) -> tuple[int, ...]:
    """`shape` with `sizes` in place of one dimension."""
    dim %= len(shape)
    return *shape[:dim], *sizes, *shape[dim + 1 :]


def broadcastable(ops: Ops, vector: Array, dim: int, rank: int) -> Array:
    """`vector` reshaped to `rank` dimensions, all of size 1 but `dim`, so that it broadcasts."""
    return ops.xp.reshape(vector, resized((1,) * rank, dim, vector.shape[0]))


def move_dim(ops: Ops, x: Array, source: int, destination: int) -> Array:
    order = list(range(len(x.shape)))
    order.insert(destination % len(order), order.pop(source))
    return ops.xp.transpose(x, tuple(order))
