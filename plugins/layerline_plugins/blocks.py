"""The building blocks that other plugins may use. The modules among them import torch when they are first named."""

from typing import TYPE_CHECKING

from .layers.transformer import AttentionLayer
from .lazy import lazy_names

if TYPE_CHECKING:
    from .modules.attention import LayerDrop, SelfAttention
    from .modules.normalisation import LayerNorm
    from .modules.weighted import Convolution, Linear, like

__all__ = ["AttentionLayer", "Convolution", "LayerDrop", "LayerNorm", "Linear", "SelfAttention", "like"]

_MODULES = {
    "modules.attention": "LayerDrop SelfAttention",
    "modules.normalisation": "LayerNorm",
    "modules.weighted": "Convolution Linear like",
}

__getattr__ = lazy_names(__package__, _MODULES)
