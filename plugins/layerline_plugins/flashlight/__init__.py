"""Reads Flashlight's checkpoints. These names are what a plugin needs to add the importer of its own C++ class.

The public names are listed in `__init__.pyi`, and each is imported on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
