"""Models in the form of Hugging Face's transformers. Each name is imported on first use."""

from typing import TYPE_CHECKING

from ..lazy import lazy_names

if TYPE_CHECKING:
    from .config import Config
    from .repository import Repository
    from .template import filled
    from .weights import renamed

__all__ = ["Config", "Repository", "filled", "renamed"]

_MODULES = {
    "config": "Config",
    "repository": "Repository",
    "template": "filled",
    "weights": "renamed",
}

__getattr__ = lazy_names(__package__, _MODULES)
