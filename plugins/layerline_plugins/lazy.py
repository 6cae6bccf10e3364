"""Public names that are imported on first use, so that loading a plugin stays instant."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any


def lazy_names(package: str | None, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A module's `__getattr__`. `homes` gives, for each name, the module in `package` that defines it."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"{package} has no public name {name!r}")
        return getattr(importlib.import_module(f".{homes[name]}", package), name)

    return find
