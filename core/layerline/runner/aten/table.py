"""The table itself, and what its entries share."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from ..normalising import aten_names

if TYPE_CHECKING:
    from ..arrays import ArrayBackend

Array = Any
Ops: TypeAlias = "ArrayBackend"
F = TypeVar("F", bound=Callable[..., Any])

OPERATIONS: dict[str, Callable[..., Any]] = {}


def implements(names: str) -> Callable[[F], F]:
    def enter(function: F) -> F:
        OPERATIONS.update(dict.fromkeys(aten_names(names), function))
        return function

    return enter


def enter_all(functions: dict[str, Callable[..., Any]]) -> None:
    for names, function in functions.items():
        implements(names)(function)


def like(ops: Ops, value: Any, x: Array) -> Array:
    """A number as an array of `x`'s dtype. An array stays as it is."""
    return ops.full((), value, ops.dtype_of(x)) if isinstance(value, int | float) else value


def along(x: Array, dim: int, index: Any) -> Array:
    return x[(*[slice(None)] * (dim % len(x.shape)), index)]


def resized(shape: Sequence[int], dim: int, *sizes: int) -> tuple[int, ...]:
    """`shape` with `sizes` in place of one dimension."""
    dim %= len(shape)
    return *shape[:dim], *sizes, *shape[dim + 1 :]


def lying(ops: Ops, vector: Array, dim: int, rank: int) -> Array:
    """`vector` along one of `rank` dimensions, so that it broadcasts."""
    return ops.xp.reshape(vector, resized((1,) * rank, dim, vector.shape[0]))


def moved(ops: Ops, x: Array, source: int, destination: int) -> Array:
    order = list(range(len(x.shape)))
    order.insert(destination % len(order), order.pop(source))
    return ops.xp.transpose(x, tuple(order))
