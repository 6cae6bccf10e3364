"""Finds where a model's modules have been changed in Python, so that its architecture no longer describes them."""

import inspect
from collections.abc import Iterator, Mapping

import attrs
import torch

from ...analysis.steps import Step
from ...analysis.walk import Walk
from ...diagnostics import Diagnostic, Place
from ...errors import Error, warn
from ...files import StrPath
from ...text import shortened
from ..building.builder import is_same_weight, unfilled_graph
from ..graph import Graph
from ..scaling import Scaling

_MOST_SHOWN = 10
_ADVICE = "make the change in the architecture instead, and build that with weights=model.state_dict()"


@attrs.frozen
class _Difference:
    """One that is not `certain` may be state that a module changes by itself."""

    message: str
    certain: bool = True


def refuse_changes(model: torch.nn.Module, walk: Walk, folder: StrPath | None) -> None:
    """Raise an `Error` that says what differs, unless a folder of this model would load as the same network."""
    expected = torch.nn.Module()
    with torch.random.fork_rng([]):
        expected.layers = unfilled_graph(walk)
    if isinstance(scaling := getattr(model, "scaling", None), Scaling):
        expected.scaling = scaling
    found: list[tuple[Place | None, _Difference]] = [(None, own) for own in _members(model, expected, "")]
    found += _in_block(getattr(model, "layers", None), expected.layers, walk.steps, "layers")
    found += [] if any(own.certain for _, own in found) else _untied(model.get_submodule("layers"), expected.layers)
    errors = [Diagnostic("error", place, own.message) for place, own in found if own.certain]
    if errors:
        advice = _ADVICE
        if any(hasattr(module, "base_layer") for module in model.modules()):
            advice = "merge the adapters into the weights first, as PEFT's merge_and_unload does"
        done = "written" if folder else "built"
        message = f"nothing was {done}, since the model's modules are not those of its architecture"
        raise Error(Diagnostic("error", Place(folder) if folder else None, message, help=advice), *errors[:_MOST_SHOWN])
    for place, own in found[:_MOST_SHOWN]:
        warn(f"{own.message}, which is what the saved model will have", place=place)


def _untied(graph: torch.nn.Module, expected: Graph) -> list[tuple[Place | None, _Difference]]:
    """The weights that `tie=` or a module itself shares, and that now differ. Loading would keep only the first."""
    first_names: dict[int, str] = {}
    weights = expected.named_parameters(remove_duplicate=False)
    owners = {key: first_names.setdefault(id(weight), key) for key, weight in weights}
    return [
        (None, _Difference(f"layers.{key} is no longer layers.{owner}, to which its line ties it"))
        for key, owner in owners.items()
        if not is_same_weight(graph.get_parameter(key), graph.get_parameter(owner))
    ]


def _in_block(
    graph: torch.nn.Module | None, expected: Graph, steps: Mapping[str, Step], path: str, place: Place | None = None
) -> Iterator[tuple[Place | None, _Difference]]:
    if not isinstance(graph, Graph):
        yield from ((place, own) for own in _in_module(graph, expected, path, replaced=True))
        return
    yield from ((place, own) for own in _members(graph, expected, f"{path}."))
    for name, step in steps.items():
        module, wanted = graph._modules.get(name), expected.get_submodule(name)
        if step.wiring and isinstance(wanted, Graph):
            yield from _in_block(module, wanted, step.children, f"{path}.{name}", step.place)
        else:
            differences = _in_module(module, wanted, f"{path}.{name}", replaced=name in graph.replaced)
            yield from ((step.place, own) for own in differences)


def _in_module(
    module: torch.nn.Module | None, expected: torch.nn.Module, path: str, *, replaced: bool
) -> Iterator[_Difference]:
    if module is None:
        yield _Difference(f"{path} has been removed")
        return
    if _class_name(module) != _class_name(expected) and not (
        hasattr(expected, "is_equivalent") and expected.is_equivalent(module)  # type: ignore[operator]
    ):
        yield _Difference(f"{path} is a {type(module).__name__}, and its line builds a {type(expected).__name__}")
        return
    constants = getattr(expected, "__constants__", ())
    for name in dict.fromkeys([*constants, *inspect.signature(type(expected).__init__).parameters]):
        own, wanted = vars(module).get(name), vars(expected).get(name)
        if name in vars(module) and _is_plain([own, wanted]) and repr(own) != repr(wanted) and own != wanted:
            values = f"is {shortened(repr(own), 80)}, and its line gives {shortened(repr(wanted), 80)}"
            yield _Difference(f"{path}.{name} {values}", replaced or name in constants)
    yield from _members(module, expected, f"{path}.")
    for name, wanted in expected._modules.items():
        if wanted is not None:
            yield from _in_module(module._modules.get(name), wanted, f"{path}.{name}", replaced=replaced)


def _members(module: torch.nn.Module, expected: torch.nn.Module, prefix: str) -> Iterator[_Difference]:
    """The modules that have been added to `module`, and those of its own tensors that differ."""
    for name, child in module._modules.items():
        if child is not None and expected._modules.get(name) is None:
            yield _Difference(f"{prefix}{name}, a {type(child).__name__}, has been added, and no line builds it")
    own, wanted = _saved_shapes(module), _saved_shapes(expected)
    for name in dict.fromkeys([*own, *wanted]):
        if name not in own or name not in wanted:
            yield _Difference(f"the weight {prefix}{name} has been {'added' if name in own else 'removed'}")
        elif own[name] != wanted[name]:
            yield _Difference(f"{prefix}{name} has the shape {own[name]}, and its line gives {wanted[name]}")


def _saved_shapes(module: torch.nn.Module) -> dict[str, tuple[int, ...]]:
    buffers = {name: own for name, own in module._buffers.items() if name not in module._non_persistent_buffers_set}
    return {name: tuple(own.shape) for name, own in {**module._parameters, **buffers}.items() if own is not None}


def _class_name(module: torch.nn.Module) -> tuple[str, str]:
    # A layer may define its module's class inside `build`, and then each call makes another.
    return type(module).__module__, type(module).__qualname__


def _is_plain(value: object) -> bool:
    if attrs.has(type(value)):
        return all(map(_is_plain, attrs.astuple(value, recurse=False)))  # type: ignore[arg-type]
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return isinstance(value, int | float | str | torch.dtype | None)
