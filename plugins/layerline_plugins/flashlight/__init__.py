"""Reads Flashlight's checkpoints. These names are what a plugin needs to add the importer of its own C++ class."""

from typing import TYPE_CHECKING

from ..lazy import lazy_names

if TYPE_CHECKING:
    from .archive import Archive
    from .arrays import Array
    from .attention import attention_weights
    from .lines import Line

__all__ = ["Archive", "Array", "Line", "attention_weights"]

__getattr__ = lazy_names(
    __package__, {"archive": "Archive", "arrays": "Array", "lines": "Line", "attention": "attention_weights"}
)
