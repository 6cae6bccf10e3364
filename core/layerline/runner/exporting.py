"""Exports one layer's module. Layers that differ only in their weights are exported once."""

import contextlib
import io
import logging
import operator
import warnings
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram

from .normalising import REWRITTEN
from .recurrence import WholeRecurrence

_CONTAINERS = ("_parameters", "_buffers", "_modules")


class Wrapper(torch.nn.Module):
    def __init__(self, inner: torch.nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: torch.Tensor) -> Any:
        with WholeRecurrence():
            return self.inner(x)


class Exporter:
    """Operations in `keep` stay whole. All others are lowered to core ATen.

    One layer at a time is far quicker than the whole network: each starts from plain symbols, not from the nested
    expressions that strides leave, and a stack of equal blocks costs as much as one.
    """

    def __init__(self, keep: Collection[str]) -> None:
        self._keep = keep
        self._done: dict[Hashable, ExportedProgram] = {}

    def export(self, module: Wrapper, sizes: Sequence[int], free: Sequence[int], dtype: torch.dtype) -> ExportedProgram:
        key = _fingerprint(module), tuple(sizes), tuple(free), dtype
        if key not in self._done:
            device = next((weight.device for weight in module.parameters()), None)
            example = torch.empty(sizes, dtype=dtype, device=device)
            with _quiet(), torch.no_grad():
                shapes = (dict.fromkeys(free, torch.export.Dim.AUTO),)
                self._done[key] = self._lowered(
                    torch.export.export(module, (example,), dynamic_shapes=shapes, strict=False)
                )
        return self._done[key]

    def _lowered(self, exported: ExportedProgram) -> ExportedProgram:
        # What depends on weights alone is worked out by PyTorch, and so may be any operation.
        varying = {node for node in exported.graph.nodes if node.name in exported.graph_signature.user_inputs}
        for node in exported.graph.nodes:
            if node.op == "get_attr" or _mutates(node) or not varying.isdisjoint(node.all_input_nodes):
                varying.add(node)
        if all(self._stays(node) for node in varying if node.op == "call_function"):
            return exported
        table = torch.export.default_decompositions().materialize()
        rules = {op: rule for op, rule in table.items() if str(op) not in self._keep}
        lowered: ExportedProgram = exported.run_decompositions(rules)
        return lowered

    def _stays(self, node: torch.fx.Node) -> bool:
        if _mutates(node):
            return False
        gives_tensors = isinstance(node.meta.get("val"), torch.Tensor | list | tuple)
        name = str(node.target)
        return not gives_tensors or node.target is operator.getitem or name in self._keep or name in REWRITTEN


def _mutates(node: torch.fx.Node) -> bool:
    schema = getattr(node.target, "_schema", None)
    return bool(schema and schema.is_mutable)


def _fingerprint(module: torch.nn.Module) -> Hashable:
    """Equal for two modules only if they are the same in all but the values of their parameters and buffers."""
    weights = [(name, own.shape, own.dtype) for name, own in (*module.named_parameters(), *module.named_buffers())]
    parts = [
        (name, type(part), _key({key: value for key, value in vars(part).items() if key not in _CONTAINERS}))
        for name, part in module.named_modules(remove_duplicate=False)
    ]
    return _key([weights, parts])


def _key(value: object) -> Hashable:
    if isinstance(value, dict):
        return tuple((name, _key(item)) for name, item in value.items())
    if isinstance(value, list | tuple | set):
        return type(value), *map(_key, value)
    try:
        hash(value)
    except TypeError:
        return id(value)
    return id(value) if isinstance(value, torch.Tensor) else (type(value), value)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own internals, and prints half a graph when it fails."""
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(disabled)
