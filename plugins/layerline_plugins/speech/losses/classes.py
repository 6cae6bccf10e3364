"""A part of a model, built again for other classes."""

from collections.abc import Mapping

import layerline
from layerline import Model


def for_classes(old: Model, count: int, classes: int, shared: Mapping[int, int]) -> Model:
    """A copy of a part that has `count` classes. The `shared` ones keep their weights, as do rows after them all."""
    weights = old.state_dict()
    new, larger = (layerline.build(old.architecture, variables={"NLABEL": n}) for n in (classes, classes + 1))
    for (name, tensor), other in zip(new.state_dict().items(), larger.state_dict().values(), strict=True):
        if tensor.shape == other.shape:
            tensor.copy_(weights[name])
        elif rows := {**shared, **{row: row - classes + count for row in range(classes, len(tensor))}}:
            tensor[list(rows)] = weights[name][list(rows.values())].to(tensor.dtype)
    new.settings = dict(old.settings)
    return new
