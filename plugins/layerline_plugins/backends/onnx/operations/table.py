"""The table of operations. An entry takes the builder, then the ATen arguments in any of their overloads."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

Entry = Callable[..., Any]
E = TypeVar("E", bound=Entry)

OPERATIONS: dict[str, Entry] = {}


def operation(*names: str) -> Callable[[E], E]:
    def enter(entry: E) -> E:
        OPERATIONS.update(dict.fromkeys(names, entry))
        return entry

    return enter


def by_overload() -> dict[str, Entry]:
    """The table under full names. A bare name stands for its overloads in core ATen, or else for its default one."""
    table = {}
    for name, entry in OPERATIONS.items():
        if "." in name:
            table[name if name.count(".") == 2 else f"aten.{name}"] = entry
        elif packet := getattr(torch.ops.aten, name, None):
            core = [own for own in packet.overloads() if torch.Tag.core in getattr(packet, own).tags]
            table |= {f"aten.{name}.{overload}": entry for overload in core or ["default"]}
    return table
