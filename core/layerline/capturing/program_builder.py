"""Appends the exported graph of each layer to one program."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind

from ..errors import Error, describe
from .exporting import Example, Exporter, Wrapper
from .formulas import Formula, NoFormula, translated
from .normalising import by_schema, normalised
from .program import Node, Owner, Program, leaves, mapped, needed_for

BATCH = "batch"

_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


class Free(NamedTuple):
    """A size of an input that may have any value. Those of one name are equal."""

    name: str
    example: int


class ProgramBuilder:
    """Builds a program from its inputs on. The first that is added is its main one.

    The exporter takes every free size to be 2 or more, and that becomes a condition of the program, except for the
    batch. With `allows_one` it is a condition for no size.
    """

    def __init__(self, exporter: Exporter, *, allows_one: bool = False) -> None:
        self.inputs: dict[str, Node] = {}
        self._exporter, self._allows_one = exporter, allows_one
        self._sizes: list[int] = []
        self._free: dict[str, Formula] = {}
        self._weights: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        self._known: dict[Formula, Any] = {}
        self._nodes: list[Node] = []
        self._conditions: list[Formula] = []

    def add_input(self, name: str, sizes: Sequence[int | Formula | Free], dtype: torch.dtype) -> Node:
        shape = []
        for size in sizes:
            given = Formula("input", len(self._sizes))
            self._sizes.append(size.example if isinstance(size, Free) else self.example_of(size))
            shape.append(self._free.setdefault(size.name, given) if isinstance(size, Free) else size)
            self._conditions += [] if shape[-1] is given else [Formula("eq", given, shape[-1])]
        self.inputs[name] = Node("input", (), {}, tuple(shape), dtype, Owner(f"the input {name}".strip()))
        return self.inputs[name]

    def add_number(self, name: str, example: int) -> Formula:
        """An input that is one whole number, on which sizes may depend."""
        self.add_input(name, (), torch.int64)
        self._sizes.append(example)
        return Formula("input", len(self._sizes) - 1)

    def add(self, node: Node) -> Node:
        self._nodes.append(node)
        return node

    def example_of(self, size: int | Formula) -> int:
        return int(size.at(self._sizes, self._known)) if isinstance(size, Formula) else size

    def sizes_of(self, x: Node) -> list[int]:
        return list(map(self.example_of, x.shape))

    def finish(
        self, output: Node, further: Mapping[str, Node] | None = None, in_place: Mapping[str, str] | None = None
    ) -> Program:
        def computed(y: Node) -> Node:
            is_input = y.operation == "input"
            return self.add(Node("aten.alias.default", (y,), {}, y.shape, y.dtype, y.owner)) if is_input else y

        output, outputs = computed(output), {path: computed(y) for path, y in (further or {}).items()}
        (name, x), *inputs = self.inputs.items()
        return Program(
            x,
            needed_for([output, *outputs.values()], self._nodes),
            output,
            next((dim for dim, size in enumerate(x.shape) if size is self._free.get(BATCH)), None),
            tuple(dict.fromkeys(self._conditions)),
            inputs=dict(inputs),
            outputs=outputs,
            input_name=name or "input",
            size_names={size: name for name, size in self._free.items()},
            in_place=in_place or {},
        )

    def apply(self, module: torch.nn.Module, inputs: Sequence[Node], owner: Owner) -> Node:
        """Append the operations of `module`, and give the node of its result."""
        return self.apply_for_all(module, inputs, owner)[0]

    def apply_for_all(self, module: torch.nn.Module, inputs: Sequence[Node], owner: Owner) -> list[Node]:
        """`apply` for a module with several results."""
        wrapper, examples = Wrapper(module), [self._example(x) for x in inputs]
        try:
            results = self._append(self._exporter.export(wrapper, examples), wrapper, inputs, owner)
        except NoFormula as error:
            message = f"{owner.token} cannot be captured: a size in it does not follow from the input's shape ({error})"
            raise owner.error(message, "keep shapes independent of values, as with torch.where") from None
        except Exception as error:
            if isinstance(error, Error) and error.diagnostic.place:
                raise
            message = f"{owner.token} cannot be captured by torch.export: {describe(error)}"
            raise owner.error(message, "its forward must not branch on values, or leave PyTorch") from error
        return [
            y if isinstance(y, Node) else self.add(Node("aten.alias.default", (y,), {}, y.shape, y.dtype, owner))
            for y in results
        ]

    def _example(self, x: Node) -> Example:
        assert x.dtype is not None
        free = tuple(dim for dim, size in enumerate(x.shape) if isinstance(size, Formula))
        return Example(tuple(self.sizes_of(x)), free, x.dtype)

    def _append(self, exported: ExportedProgram, module: Wrapper, inputs: Sequence[Node], owner: Owner) -> Any:
        signature, nodes = exported.graph_signature, list(exported.graph.nodes)
        if any(spec.kind == OutputKind.BUFFER_MUTATION for spec in signature.output_specs):
            raise owner.error(f"{owner.token} cannot be captured: it changes its own state in evaluation mode")
        values: dict[torch.fx.Node, Any] = {}
        traced: list[Any] = []
        for spec, node in zip(signature.input_specs, nodes, strict=False):
            if spec.kind == InputKind.USER_INPUT:
                values[node] = inputs[len(traced)]
                traced.append(node.meta["val"])
            elif spec.kind == InputKind.CONSTANT_TENSOR:
                values[node] = torch.as_tensor(exported.constants[str(spec.target)]).detach().cpu()
            else:
                # A weight that several lines share is one tensor of the program.
                weight = operator.attrgetter(str(spec.target))(module)
                values[node] = self._weights.setdefault(id(weight), (weight, weight.detach().cpu()))[1]
        symbols = self._bind_symbols(traced, inputs)
        for node in nodes[len(values) : -1]:
            values[node] = self._translate_node(node, values, symbols, owner)
        outputs = zip(signature.output_specs, nodes[-1].args[0], strict=True)
        return [values[node] for spec, node in outputs if spec.kind == OutputKind.USER_OUTPUT]

    def _bind_symbols(self, traced: Sequence[Any], inputs: Sequence[Node]) -> dict[Any, Formula]:
        """The formula for each of the exporter's symbols. What the exporter assumed of them joins the conditions."""
        pairs = [
            (own, size)
            for tensor, x in zip(traced, inputs, strict=True)
            for own, size in zip(tensor.shape, x.shape, strict=True)
            if isinstance(size, Formula)
        ]
        # Where two inputs share a symbol, the first input's formula stands for it.
        symbols = {
            own.node.expr: size
            for own, size in reversed(pairs)
            if isinstance(own, torch.SymInt) and own.node.expr.is_Symbol
        }
        self._conditions += [
            Formula("eq", size, n) for own, size in pairs if (n := _formula_of(own, symbols)) is not size
        ]
        # Nothing but the layout in memory differs for a single row.
        exempt = set(symbols.values()) if self._allows_one else {self._free.get(BATCH)}
        self._conditions += [Formula("ge", size, 2) for size in symbols.values() if size not in exempt]
        assumed = {symbol: Formula("max", size, 2) if size in exempt else size for symbol, size in symbols.items()}
        environment = traced[0].fake_mode.shape_env
        for guard in environment.guards:
            expression = environment.replace(guard.expr)
            if expression.free_symbols <= assumed.keys() and isinstance(
                held := translated(expression, assumed), Formula
            ):
                self._conditions.append(held)
        return symbols

    def _translate_node(
        self, node: torch.fx.Node, values: dict[Any, Any], symbols: dict[Any, Formula], owner: Owner
    ) -> Any:
        target: Any = node.target
        traced = node.meta.get("val")
        if node.op != "call_function" or traced is None:
            return None
        if isinstance(traced, _SYMBOLIC) and traced.node.expr.free_symbols <= symbols.keys():
            return _formula_of(traced, symbols)
        if isinstance(traced, int | float):
            return traced
        args, kwargs = mapped(lambda x: values[x] if isinstance(x, torch.fx.Node) else x, (node.args, node.kwargs))
        is_aten = hasattr(target, "_schema")
        varies = any(isinstance(x, Node | Formula) for x in leaves([args, list(kwargs.values())]))
        if not varies and not (is_aten and torch.Tag.nondeterministic_seeded in target.tags):
            return target(*args, **{key: value for key, value in kwargs.items() if key != "device"})
        if isinstance(traced, _SYMBOLIC):
            raise NoFormula(target)
        is_tensor = isinstance(traced, torch.Tensor)
        shape = tuple(_formula_of(size, symbols) for size in traced.shape) if is_tensor else ()
        dtype = traced.dtype if is_tensor else None
        if not is_aten:
            return self.add(Node(target.__name__, args, kwargs, shape, dtype, owner))
        return normalised(Node(str(target), *by_schema(target, args, kwargs), shape, dtype, owner), target, self.add)


def _formula_of(size: Any, symbols: dict[Any, Formula]) -> Any:
    return translated(size.node.expr, symbols) if isinstance(size, _SYMBOLIC) else size
