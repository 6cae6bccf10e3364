"""Builds the modules of a checked network, with fresh weights or with given ones."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ...analysis.steps import Step
from ...analysis.walk import Walk
from ...contract.faults import LayerError
from ...contract.layer import Layer, token_of
from ...contract.wiring import Wiring
from ...errors import ArchitectureError, Error, describe
from ...text import shortened
from ..graph import Graph, module_of

PREFIX = "layers."
_RANDOM_FILLS = {"uniform_", "normal_", "kaiming_uniform_", "kaiming_normal_"}


class WeightsError(Error):
    """The weights are not those of the architecture."""


def build_module(layer: Layer) -> torch.nn.Module:
    try:
        module = module_of(layer)
    except LayerError:
        raise
    except Exception as error:
        raise LayerError(f"{token_of(layer)} could not be built: {describe(error)}") from error
    if not isinstance(module, torch.nn.Module):
        raise LayerError(f"build of {token_of(layer)} must return a torch.nn.Module, not {type(module).__name__}")
    return module


def fresh_graph(walk: Walk) -> Graph:
    graph = _build_graph(walk.wiring, walk.steps, walk.reads)
    for key, owner in tied_weights(graph, walk).items():
        holder, _, name = key.rpartition(".")
        setattr(graph.get_submodule(holder), name, graph.get_parameter(owner))
    return graph


def tied_weights(graph: torch.nn.Module, walk: Walk) -> dict[str, str]:
    """For each parameter that a line takes from another, by its name in `graph`, the name that it has there."""
    tied: dict[str, str] = {}
    for step in walk.leaves:
        if step.tie:
            every = (name for name, _ in graph.get_submodule(step.module).named_parameters(remove_duplicate=False))
            tied |= {f"{step.module}.{name}": f"{step.tie.module}.{name}" for name in step.tie.names or every}
    return tied


def unfilled_graph(walk: Walk) -> Graph:
    """A graph whose random weights are not drawn, and so take no memory."""
    with _NoInitialWeights():
        return fresh_graph(walk)


def loaded_graph(walk: Walk, weights: Mapping[str, torch.Tensor]) -> Graph:
    """A graph that takes `weights` as its own, without copying them or drawing initial ones."""
    needed, given = sum(step.params for step in walk.leaves), sum(tensor.numel() for tensor in weights.values())
    if needed > 2 * given + 2**24:
        raise WeightsError(f"the architecture has {needed:,} parameters, and the weights hold {given:,}")
    graph = unfilled_graph(walk)
    unused = dict(weights)
    tied = tied_weights(graph, walk)
    for step in walk.leaves:
        _assign_weights(graph, step, tied, unused)
    if unused:
        raise WeightsError(f"no layer of the architecture has the weight {shortened(min(unused), 80)}")
    return graph


def _build_graph(wiring: Wiring, steps: Mapping[str, Step], reads: Mapping[str, int]) -> Graph:
    children: dict[str, torch.nn.Module] = {}
    for name, step in steps.items():
        try:
            children[name] = (
                _build_graph(step.wiring, step.children, reads) if step.wiring else build_module(step.layer)
            )
        except LayerError as fault:
            raise ArchitectureError.single(step.place, fault.message) from fault
    return Graph(wiring, children, {name: step.place for name, step in steps.items()}, reads)


def _assign_weights(graph: Graph, step: Step, tied: Mapping[str, str], unused: dict[str, torch.Tensor]) -> None:
    module, line = graph.get_submodule(step.module), f"{step.token} on line {step.line}"
    state, first_names = dict[str, torch.Tensor](), dict[int, str]()
    for key, own in module.state_dict(keep_vars=True).items():
        full = f"{PREFIX}{step.module}.{key}"
        if owner := tied.get(f"{step.module}.{key}"):
            state[key] = graph.get_parameter(owner)
            if full in unused and not is_same_weight(unused.pop(full), state[key]):
                raise WeightsError(f"{line} is tied to {PREFIX}{owner}, and the weights have another {full}")
            continue
        if full not in unused:
            raise WeightsError(f"{line} needs the weight {full}, which is missing")
        given = unused.pop(full)
        if given.shape != own.shape:
            raise WeightsError(f"{line} needs {full} of shape {tuple(own.shape)}, and it is {tuple(given.shape)}")
        if given.is_floating_point() != own.is_floating_point():
            raise WeightsError(f"{line} needs {full} as {own.dtype}, and it is {given.dtype}")
        # Weights that a module ties by itself stay tied if they are assigned as one parameter.
        is_parameter = isinstance(own, torch.nn.Parameter)
        state[key] = torch.nn.Parameter(given, own.requires_grad) if is_parameter else given
        state[key] = state[first_names.setdefault(id(own), key)]
    module.load_state_dict(state, assign=True)


def is_same_weight(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.is_set_to(b) or torch.equal(a, b)


class _NoInitialWeights(torch.overrides.TorchFunctionMode):
    """Skips the calls that only fill a parameter, whose memory then stays untouched until it is replaced."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        target = kwargs.get("out")
        if getattr(func, "__name__", "") in _RANDOM_FILLS:
            target = args[0] if args else kwargs.get("tensor")
        if isinstance(target, torch.nn.Parameter):
            return target
        return func(*args, **kwargs)
