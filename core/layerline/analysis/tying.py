"""Which weights a line with `tie=` takes from another."""

import math
from collections.abc import Hashable, Mapping

import attrs

from ..contract.faults import LayerError
from ..contract.grammar import arguments_of
from ..contract.layer import Layer
from ..contract.names import Reference
from ..language.expansion.binding import TIE
from .steps import Step, Tie


def tied(step: Step, owner: Step | None, name: Reference) -> Step:
    """`step` as it is when it uses the weights of `owner`. Raises `LayerError` if they do not suit it."""
    if owner is None or not _weighted(owner):
        raise LayerError(f"{name} has no weights to use", argument=TIE)
    own, others = _weighted(step), _weighted(owner)
    if not own:
        raise LayerError(f"{step.token} has no weights, so it cannot be tied", argument=TIE)
    if len(own) != len(others):
        counts = f"has {len(own)} layers with weights, and {name} has {len(others)}"
        raise LayerError(f"{step.token} cannot use the weights of {name}: it {counts}", argument=TIE)
    return _with_leaves(step, {a.module: _tied_leaf(a, b, name) for a, b in zip(own, others, strict=True)})


def _weighted(step: Step) -> list[Step]:
    return [leaf for leaf in step.leaves() if leaf.params or leaf.tie]


def _with_leaves(step: Step, leaves: Mapping[str, Step]) -> Step:
    if step.wiring is None:
        return leaves.get(step.module, step)
    children = {name: _with_leaves(child, leaves) for name, child in step.children.items()}
    return attrs.evolve(step, children=children, params=sum(child.params for child in children.values()))


def _tied_leaf(step: Step, owner: Step, name: Reference) -> Step:
    own, others = _weight_shapes(step.layer), _weight_shapes(owner.layer)
    cannot = f"{step.token} cannot use the weights of {name}"
    if own is None or others is None:
        if structure_of(step.layer) != structure_of(owner.layer):
            message = f"{cannot}: the {owner.token} on line {owner.line} is another layer, or has other sizes"
            raise LayerError(message, argument=TIE)
        return attrs.evolve(step, params=0, tie=Tie(owner.module))
    shared = tuple(weight for weight in own if weight in others)
    for weight in shared or own:
        if own[weight] != others.get(weight):
            there = f"that of the {owner.token} on line {owner.line} is {others.get(weight, 'missing')}"
            raise LayerError(f"{cannot}: its {weight} is {own[weight]}, and {there}", argument=TIE)
    left = sum(math.prod(shape) for weight, shape in own.items() if weight not in shared)
    return attrs.evolve(step, params=left, tie=Tie(owner.module, shared))


def _weight_shapes(layer: Layer) -> Mapping[str, tuple[int, ...]] | None:
    # It is no method of `Layer`, where its name might be that of a field in someone's subclass.
    stated = getattr(layer, "weight_shapes", None)
    shapes: Mapping[str, tuple[int, ...]] | None = stated() if callable(stated) else None
    return shapes


def structure_of(value: object) -> Hashable:
    """A layer's class and arguments, less those that cannot change its weights: fractions and other lines' names."""
    if isinstance(value, Layer):
        arguments = [own for own in arguments_of(type(value)) if own.kind not in (float, Reference)]
        return type(value), *(structure_of(getattr(value, own.field.name)) for own in arguments)
    return tuple(map(structure_of, value)) if isinstance(value, tuple) else value
