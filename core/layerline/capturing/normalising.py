"""Rewrites each operation into one standard form, so that no backend needs PyTorch's synonyms or type promotion."""

import functools
from collections.abc import Callable
from typing import Any

import attrs
import torch

from .program import Node, Owner, mapped

CAST = "aten._to_copy.default"
VIEW = "aten.view.default"
PERMUTE = "aten.permute.default"

Add = Callable[[Node], Node]


def aten_names(text: str) -> frozenset[str]:
    return frozenset(f"aten.{name}" if "." in name else f"aten.{name}.default" for name in text.split())


_COPIES = aten_names("alias clone contiguous detach lift_fresh_copy")
_DROPOUTS = aten_names("dropout feature_dropout alpha_dropout feature_alpha_dropout")
_CASTS = aten_names("_to_copy to.dtype to.device to.dtype_layout to.other type_as")
_VIEWS = aten_names(
    "view reshape _unsafe_view view_as reshape_as flatten.using_ints unflatten.int unsqueeze "
    "squeeze squeeze.dim squeeze.dims"
)
_PERMUTES = aten_names("permute transpose.int t swapaxes swapdims movedim.int movedim.intlist numpy_T mT")
REWRITTEN = _COPIES | _DROPOUTS | _CASTS | _VIEWS | _PERMUTES

_PLACEMENT = ("device", "layout", "pin_memory", "memory_format", "non_blocking")
_JOINS = aten_names("cat stack")
_ELEMENTWISE = aten_names("where.self where.ScalarSelf where.ScalarOther floor_divide rsub.Tensor prelu")
_BETWEEN_REAL_AND_COMPLEX = aten_names("abs angle polar complex")
_MASKS = ("condition", "mask")


def by_schema(target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Every argument in its place, with defaults filled in."""
    positional, named = list(args), {}
    for argument in target._schema.arguments[len(args) :]:
        value = kwargs.get(argument.name, argument.default_value)
        if not argument.kwarg_only:
            positional.append(value)
        elif argument.name not in _PLACEMENT:
            named[argument.name] = value
    return tuple(positional), named


def normalised(node: Node, target: Any, add: Add) -> Any:
    """The node or tensor that replaces `node`, whose ATen operation is `target`. New nodes go through `add`."""
    name, x = node.operation, node.args[0] if node.args else None
    if name in _COPIES or (name in _DROPOUTS and not (node.args[1] and node.args[2])):
        return x
    if name in _CASTS:
        return cast(x, node.dtype, node.owner, add)
    if name in _VIEWS and isinstance(x, Node):
        return x if x.shape == node.shape else add(_replaced_by(node, VIEW, x, list(node.shape)))
    if name in _PERMUTES and isinstance(x, Node):
        marked = torch.empty(tuple(range(2, 2 + len(x.shape))), device="meta")
        order = [size - 2 for size in target(marked, *node.args[1:]).shape]
        return x if order == sorted(order) else add(_replaced_by(node, PERMUTE, x, order))
    if node.dtype and (torch.Tag.pointwise in target.tags or name in _JOINS | _ELEMENTWISE):
        node.args = _promoted_arguments(node, [argument.name for argument in target._schema.arguments], add)
    return add(node)


def _replaced_by(node: Node, operation: str, *args: Any) -> Node:
    return attrs.evolve(node, operation=operation, args=args, kwargs={})


def cast(x: Any, dtype: torch.dtype | None, owner: Owner, add: Add) -> Any:
    if not isinstance(x, Node | torch.Tensor) or x.dtype == dtype:
        return x
    if isinstance(x, torch.Tensor):
        return x.to(dtype)
    return add(Node(CAST, (x,), {"dtype": dtype}, x.shape, dtype, owner))


def _promoted_arguments(node: Node, names: list[str], add: Add) -> tuple[Any, ...]:
    dtype = node.dtype
    if node.operation in _BETWEEN_REAL_AND_COMPLEX:
        return node.args
    if dtype == torch.bool and node.operation not in _JOINS:
        compared = [x for name, x in zip(names, node.args, strict=False) if name not in _MASKS]
        dtype = torch.bool if "logical" in node.operation else _common_dtype(compared)
    promote = functools.partial(cast, dtype=dtype, owner=node.owner, add=add)
    return tuple(x if name in _MASKS else mapped(promote, x) for name, x in zip(names, node.args, strict=False))


def _common_dtype(operands: list[Any]) -> torch.dtype:
    def like(x: Any) -> Any:
        if isinstance(x, Node | torch.Tensor):
            return torch.empty((1,) * len(x.shape), dtype=x.dtype, device="meta")
        return x if isinstance(x, int | float) else 0

    return torch.result_type(like(operands[0]), like(operands[:2][-1]))
