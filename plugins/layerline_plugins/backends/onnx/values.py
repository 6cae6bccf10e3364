"""Tensors whose reshapes and permutations are deferred, so that memory is copied only where a kernel needs it."""

from collections.abc import Sequence

import attrs
import torch

from .sizes import Dim, Dims, product

Order = tuple[int, ...]


@attrs.frozen(eq=False)
class Value:
    """What PyTorch sees as a tensor of `shape`.

    Its elements lie in the ONNX tensor `name`, with the dimensions nested as in `order`, outermost first. `stored` is
    that tensor's own shape, which may be any that has as many elements.
    """

    name: str
    stored: Dims
    shape: Dims
    order: Order
    dtype: torch.dtype
    zero_padding_of: "tuple[Value, Sequence[tuple[Dim, Dim]]] | None" = attrs.field(default=None, kw_only=True)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def nesting(self) -> Order:
        """`order` without the dimensions of size 1, whose place makes no difference."""
        return self.nested(self.order)

    def nested(self, order: Sequence[int]) -> Order:
        return tuple(dim for dim in order if self.shape[dim] != 1)

    def sizes(self, order: Sequence[int]) -> Dims:
        return tuple(self.shape[dim] for dim in order)

    def axis(self, dim: int) -> int:
        """The place of a dimension in `order`."""
        return self.order.index(dim % self.rank)

    def permuted(self, dims: Sequence[int]) -> "Value":
        dims = [dim % self.rank for dim in dims]
        return Value(self.name, self.stored, self.sizes(dims), tuple(map(dims.index, self.order)), self.dtype)

    def viewed(self, shape: Dims) -> "Value | None":
        """The same memory under another shape, or None if the dimensions to be merged do not lie side by side."""
        own, nesting = self.nested(range(self.rank)), self.nesting
        if own == nesting:
            return Value(self.name, self.stored, shape, tuple(range(len(shape))), self.dtype)
        others = [dim for dim, size in enumerate(shape) if size != 1]
        groups = []
        for old, new in _matching_runs(self.sizes(own), [shape[dim] for dim in others]):
            start = nesting.index(own[old][0])
            if nesting[start : start + len(own[old])] != own[old]:
                return None
            groups.append((start, others[new]))
        ones = [dim for dim in range(len(shape)) if dim not in others]
        order = (*ones, *(dim for _, dims in sorted(groups) for dim in dims))
        return Value(self.name, self.stored, shape, order, self.dtype)

    def stored_axis(self, dim: int) -> int | None:
        """The axis of the ONNX tensor that is exactly this dimension, if one is."""
        before = product(self.sizes(self.order[: self.axis(dim)]))
        axes = (axis for axis, size in enumerate(self.stored) if size == self.shape[dim])
        return next((axis for axis in axes if product(self.stored[:axis]) == before), None)

    def transposition(self, order: Sequence[int]) -> tuple[Dims, Order]:
        """The shape and permutation, with as few dimensions as can be, that bring the memory into `order`."""
        nesting = self.nesting
        runs: list[list[int]] = []
        for dim in self.nested(order):
            if runs and nesting.index(dim) == nesting.index(runs[-1][-1]) + 1:
                runs[-1].append(dim)
            else:
                runs.append([dim])
        before = sorted(runs, key=lambda run: nesting.index(run[0]))
        return tuple(product(self.sizes(run)) for run in before), tuple(map(before.index, runs))


def _matching_runs(old: Sequence[Dim], new: Sequence[Dim]) -> list[tuple[slice, slice]]:
    """Both shapes cut into the shortest runs of dimensions that hold equally many elements."""
    cuts = [(0, 0)]
    for i in range(1, len(old)):
        ends = (j for j in range(cuts[-1][1] + 1, len(new)) if product(old[:i]) == product(new[:j]))
        if j := next(ends, None):
            cuts.append((i, j))
    return [(slice(i, k), slice(j, m)) for (i, j), (k, m) in zip(cuts, [*cuts[1:], (len(old), len(new))], strict=True)]
