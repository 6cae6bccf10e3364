"""A captured network: a list of ATen operations, in which time and the batch are free."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import torch

from ..diagnostics import Place
from ..errors import Error
from .formulas import Formula, all_hold


class MissingOperationError(Error):
    """A backend does not have an operation that a layer needs."""


@attrs.frozen
class Owner:
    """The keyword and line that an operation belongs to. A module in front of the network has no place."""

    token: str
    place: Place | None = None

    def error(self, message: str, help: str | None = None, kind: type[Error] = Error) -> Error:
        return kind(message, place=self.place, help=help)


@attrs.define(eq=False, repr=False)
class Node:
    """One operation, such as "aten.add.Tensor", and the shape and dtype of its result.

    `args` and `kwargs` follow the operation's schema with every default filled in, less those about devices and memory.
    Each is a `Node`, a `Formula`, a weight as a `torch.Tensor`, a plain value, or a list of these. The tensors that an
    elementwise operation gets have one dtype. An operation with several results has no `dtype`, and nodes of the
    operation "getitem" pick from it.
    """

    operation: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    shape: tuple[int | Formula, ...]
    dtype: torch.dtype | None
    owner: Owner

    @property
    def token(self) -> str:
        return self.owner.token

    @property
    def line(self) -> int | None:
        return self.owner.place.line if self.owner.place else None

    def operands(self) -> Iterator[Any]:
        """Every argument, with lists opened up."""
        return leaves([self.args, list(self.kwargs.values())])

    def unsupported(self, backend: str, detail: str = "") -> Error:
        """The error for a backend that lacks this operation, or the form of it that `detail` names."""
        operation = f"{self.operation} {detail}".strip()
        return self.owner.error(
            f"{self.token} needs the operation {operation}, which the backend {backend} does not have",
            f'a plugin can add it: return Entry("{backend}/{self.operation}", function) from layerline_operations',
            MissingOperationError,
        )

    def __repr__(self) -> str:
        return f"<{self.operation} of {self.token}: {self.dtype} {self.shape}>"


@attrs.frozen(eq=False)
class Program:
    """`nodes` in the order in which they run, from `input` to `output`. What depends on weights alone is worked out.

    `batch` is the dimension of the input that holds the batch, where that is free.
    The program is right for the inputs for which all `conditions` hold. One of them is that no length is 1.
    With further `inputs`, a shape is those of all the inputs in a row. The further `outputs` go by their paths.
    An input without dimensions is a whole number, whose value takes one place in a shape.
    """

    input: Node
    nodes: tuple[Node, ...]
    output: Node
    batch: int | None = None
    conditions: tuple[Formula, ...] = attrs.field(default=(), repr=False)
    inputs: Mapping[str, Node] = attrs.field(factory=dict, kw_only=True)
    outputs: Mapping[str, Node] = attrs.field(factory=dict, kw_only=True)
    input_name: str = attrs.field(default="input", kw_only=True)
    output_name: str = attrs.field(default="output", kw_only=True)
    size_names: Mapping[Formula, str] = attrs.field(factory=dict, kw_only=True, repr=False)
    """The name of each free size of the inputs, such as "batch"."""
    in_place: Mapping[str, str] = attrs.field(factory=dict, kw_only=True)
    """The outputs that are an input with a few entries replaced, and that input. A backend may write into its array."""

    def suits(self, shape: Sequence[int]) -> bool:
        return all_hold(self.conditions, shape)


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """`value` with `function` applied to all that its lists, tuples and dicts hold."""
    if isinstance(value, list | tuple):
        items = [mapped(function, item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, Mapping):
        return {key: mapped(function, item) for key, item in value.items()}
    return function(value)


def needed_for(outputs: Sequence[Node], nodes: Sequence[Node]) -> tuple[Node, ...]:
    needed = set(outputs)
    for node in reversed(nodes):
        if node in needed:
            needed.update(operand for operand in node.operands() if isinstance(operand, Node))
    return tuple(node for node in nodes if node in needed)


def same_operations(first: Program, second: Program) -> bool:
    """Whether two programs differ in their conditions only."""
    twins = dict(zip(*((own.input, *own.inputs.values(), *own.nodes) for own in (first, second)), strict=False))

    def same(a: Any, b: Any) -> bool:
        if isinstance(a, torch.Tensor):
            return isinstance(b, torch.Tensor) and a.dtype == b.dtype and (a.is_set_to(b) or a.equal(b))
        return twins[a] is b if isinstance(a, Node) else type(a) is type(b) and a == b

    def same_node(a: Node, b: Node) -> bool:
        own, other = list(a.operands()), list(b.operands())
        heads = (a.operation, a.shape, a.dtype, len(own)) == (b.operation, b.shape, b.dtype, len(other))
        return heads and all(map(same, own, other))

    return len(first.nodes) == len(second.nodes) and all(same_node(a, b) for a, b in twins.items())
