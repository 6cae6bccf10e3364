"""The building blocks that other plugins may use.

They are listed in `blocks.pyi`. Each is imported on first use, since most need torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__package__, __file__)
