"""Public names that are imported on first use, so that loading a plugin stays instant."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any


def lazy_names(package: str | None, modules: Mapping[str, str]) -> Callable[[str], Any]:
    """A module's `__getattr__`. `modules` maps each module of `package` to its names, with spaces between them."""
    module_of = {name: module for module, names in modules.items() for name in names.split()}

    def find(name: str) -> Any:
        if name not in module_of:
            raise AttributeError(f"{package} has no public name {name!r}")
        return getattr(importlib.import_module(f".{module_of[name]}", package), name)

    return find
