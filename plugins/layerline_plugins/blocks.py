"""The building blocks that other plugins may use. The modules among them import torch when they are first named."""

import importlib
from typing import TYPE_CHECKING, Any

from .layers.transformer import AttentionLayer

if TYPE_CHECKING:
    from .modules.attention import LayerDrop, SelfAttention
    from .modules.normalisation import LayerNorm
    from .modules.weighted import Convolution, Linear, like

__all__ = ["AttentionLayer", "Convolution", "LayerDrop", "LayerNorm", "Linear", "SelfAttention", "like"]

_HOMES = {
    "Convolution": "weighted",
    "LayerDrop": "attention",
    "LayerNorm": "normalisation",
    "Linear": "weighted",
    "SelfAttention": "attention",
    "like": "weighted",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".modules.{_HOMES[name]}", __package__), name)
