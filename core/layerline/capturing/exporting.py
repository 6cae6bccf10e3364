"""Exports one layer's module. Layers that differ only in their weights are exported once."""

import importlib
import operator
from collections.abc import Collection, Hashable, Sequence
from typing import Any, NamedTuple

import torch
from torch.export import ExportedProgram

from ..model.evaluation import tracing
from ..model.model import device_of
from ..model.state import Slot
from .normalising import REWRITTEN
from .quiet import quiet_thread
from .recurrence import WholeRecurrence

_CONTAINERS = ("_parameters", "_buffers", "_modules")


class Example(NamedTuple):
    """One input to export with. The dimensions in `free` may have any size."""

    sizes: tuple[int, ...]
    free: tuple[int, ...]
    dtype: torch.dtype


class Wrapper(torch.nn.Module):
    """Calls a module with its recurrent layers kept whole."""

    def __init__(self, inner: torch.nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, inputs: Sequence[torch.Tensor]) -> Any:
        with WholeRecurrence():
            return self.inner(*inputs)


class Exporter:
    """Operations in `keep` stay whole. All others are lowered to core ATen.

    One layer at a time is far quicker than the whole network: each starts from plain symbols, not from the nested
    expressions that strides leave, and a stack of equal blocks costs as much as one.
    """

    def __init__(self, keep: Collection[str]) -> None:
        self._keep = keep
        self._cache: dict[Hashable, ExportedProgram] = {}

    def export(self, module: Wrapper, examples: Sequence[Example]) -> ExportedProgram:
        key = _fingerprint(module), *examples
        if key not in self._cache:
            inputs = [torch.empty(own.sizes, dtype=own.dtype, device=device_of(module)) for own in examples]
            shapes = [dict.fromkeys(own.free, torch.export.Dim.AUTO) for own in examples]
            # The exporter imports this on its first call, which takes seconds that no other thread need wait for.
            importlib.import_module("torch._dynamo")
            with tracing(), quiet_thread(), torch.no_grad():
                exported = torch.export.export(module, (inputs,), dynamic_shapes=(shapes,), strict=False)
                self._cache[key] = self._lowered(exported)
        return self._cache[key]

    def _lowered(self, exported: ExportedProgram) -> ExportedProgram:
        # What depends on weights alone is worked out by PyTorch, and so may be any operation.
        varying = {node for node in exported.graph.nodes if node.name in exported.graph_signature.user_inputs}
        for node in exported.graph.nodes:
            if node.op == "get_attr" or _mutates(node) or not varying.isdisjoint(node.all_input_nodes):
                varying.add(node)
        if all(self._needs_no_lowering(node) for node in varying if node.op == "call_function"):
            return exported
        table = torch.export.default_decompositions().materialize()
        rules = {op: rule for op, rule in table.items() if str(op) not in self._keep}
        lowered: ExportedProgram = exported.run_decompositions(rules)
        return lowered

    def _needs_no_lowering(self, node: torch.fx.Node) -> bool:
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
        (name, type(part), _hashable({key: value for key, value in vars(part).items() if key not in _CONTAINERS}))
        for name, part in module.named_modules(remove_duplicate=False)
    ]
    return _hashable([weights, parts])


def _hashable(value: object) -> Hashable:
    if isinstance(value, Slot):
        return repr(value)
    if isinstance(value, dict):
        return tuple((name, _hashable(item)) for name, item in value.items())
    if isinstance(value, list | tuple | set):
        return type(value), *map(_hashable, value)
    try:
        hash(value)
    except TypeError:
        return id(value)
    return id(value) if isinstance(value, torch.Tensor) else (type(value), value)
