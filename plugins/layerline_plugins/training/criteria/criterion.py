"""The choice of a loss."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import attrs

from layerline import Error, Registry, default_plugins

if TYPE_CHECKING:
    from layerline import Model

    from .loss import Loss

losses: "Registry[type[Loss]]" = Registry("losses", default_plugins)


@attrs.frozen
class Criterion:
    """A loss by its name in the registry, with the options that its constructor gets."""

    name: str
    options: Mapping[str, object] = attrs.field(factory=dict)

    @property
    def loss_class(self) -> "type[Loss]":
        return losses[self.name]

    def new_loss(self, classes: int, blank: int | None = None) -> "Loss":
        loss = self.loss_class(classes, self.options)
        if blank is not None:
            loss.move_blank(blank)
        return loss

    def learned_loss(self, model: "Model", classes: int, blank: int | None = None) -> "Loss":
        """The loss with the parameters that `model.extras` holds."""
        import torch

        # Shapes are compared before any memory is taken, since a wrong number of classes may be huge.
        with torch.device("meta"):
            needed = self.new_loss(classes).state_dict()
        for key, tensor in needed.items():
            if (saved := model.extras.get(key)) is None:
                raise Error(f'the model lacks the "{key}" of its criterion, {self.name}')
            if saved.shape != tensor.shape:
                shapes = f"{tuple(saved.shape)}, and {classes} classes need {tuple(tensor.shape)}"
                raise Error(f'"{key}" has the shape {shapes}')
            if not saved.isfinite().all():
                raise Error(f'the model\'s "{key}" are not all finite numbers')
        loss = self.new_loss(classes, blank)
        loss.load_state_dict({key: model.extras[key] for key in needed})
        if loss.has_decoder:
            loss.adapt_to(model)
        return loss
