"""The registries that the core itself declares, over the installed plugins."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .contract.layer import Layer
from .registry.plugins import default_plugins
from .registry.registry import Registry

if TYPE_CHECKING:
    import torch

layers: Registry[type[Layer]] = Registry("layers", default_plugins)
activations: "Registry[Callable[..., torch.nn.Module]]" = Registry("activations", default_plugins)
readers: Registry[Any] = Registry("readers", default_plugins)
backends: Registry[Any] = Registry("backends", default_plugins)
