"""Renames a block, a variable or an `@name`."""

import re
from collections.abc import Callable

from ..diagnostics import LINE_END, Edit
from ..errors import Error
from ..language.expressions import FUNCTIONS
from ..text import shortened
from .index import Index
from .symbols import Symbol

_FROM_OUTSIDE = ("NFEAT", "NLABEL")
_RESERVED = {"name": ("in",), "block": ()}
_RESERVED_VARIABLES = (*FUNCTIONS, "inf", "true", "false")


def refuse_fixed_name(symbol: Symbol) -> None:
    if symbol.kind == "variable" and symbol.name.upper() in _FROM_OUTSIDE:
        raise Error(f"{symbol.name} has a meaning outside this file, so it cannot be renamed")


def renamed(text: str, index: Index, symbol: Symbol, name: str, index_of: Callable[[str], Index]) -> list[Edit]:
    """An edit for each place of the symbol. Raises `Error` if any word would then mean something else."""
    refuse_fixed_name(symbol)
    name = name.strip().removeprefix("@") if symbol.kind == "name" else name.strip()
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise Error(f"{shortened(name)!r} is not a name; use letters, digits and _, from a letter on")
    edits = [Edit(own.place, name) for own in index.tokens if own.symbol is symbol]
    lines = LINE_END.split(text)
    for place in reversed([own.place for own in edits]):
        start, line = place.column - 1 + lines[2 * place.line - 2].startswith("\ufeff"), lines[2 * place.line - 2]
        lines[2 * place.line - 2] = line[:start] + name + line[start + place.width :]
    is_reserved = name.casefold() in _RESERVED.get(symbol.kind, _RESERVED_VARIABLES)
    is_reserved |= symbol.kind == "variable" and name.upper() in _FROM_OUTSIDE
    if is_reserved or _meanings(index_of("".join(lines))) != _meanings(index):
        raise Error(f"{name} already means something here; choose another name")
    return edits


def _meanings(index: Index) -> list[tuple[str, int | None]]:
    """Each token's kind, with the position of the first token that has the same symbol."""
    firsts: dict[Symbol, int] = {}
    return [(own.kind, firsts.setdefault(own.symbol, n) if own.symbol else None) for n, own in enumerate(index.tokens)]
