"""Reads Flashlight's checkpoints. These names are what a plugin needs to add the importer of its own C++ class."""

from .archive import Archive
from .arrays import Array
from .attention import attention_weights
from .lines import Line

__all__ = ["Archive", "Array", "Line", "attention_weights"]
