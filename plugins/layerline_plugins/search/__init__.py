"""Searches over the tokens of a network that scores the next one. They know nothing of audio, text or losses.

The public names are listed in `__init__.pyi`, and each is imported on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
