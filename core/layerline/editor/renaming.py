"""Renames a block, a variable or an `@name`."""

import re
from collections.abc import Callable
from pathlib import Path

import safetensors

from ..analysis.report import Report
from ..diagnostics import Edit, with_edits
from ..errors import Error, describe
from ..language.syntax.expressions import FUNCTIONS
from ..model.saving.sources import MANIFEST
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
    is_reserved = name.casefold() in _RESERVED.get(symbol.kind, _RESERVED_VARIABLES)
    is_reserved |= symbol.kind == "variable" and name.upper() in _FROM_OUTSIDE
    if is_reserved or _meanings(index_of(with_edits(text, edits))) != _meanings(index):
        raise Error(f"{name} already means something here; choose another name")
    return edits


def refuse_saved_name(symbol: Symbol, before: Report, after: Report, weights: Path) -> None:
    """Raise `Error` if the model folder with these `weights` would not load, or mean the same, after a rename."""
    cannot = f"{'@' * (symbol.kind == 'name')}{symbol.name} cannot be renamed inside a model folder"
    if before.architecture.unused_variables != after.architecture.unused_variables:
        raise Error(f"{cannot}: {MANIFEST} gives a value under the old name or the new one")
    if not (before.ok and after.ok):
        raise Error(f"{cannot} while the file has errors, since the saved model may depend on that name")
    if (before.inputs.keys(), before.outputs.keys()) != (after.inputs.keys(), after.outputs.keys()):
        raise Error(f"{cannot}: it names an input or an output, which those who run the model ask for")
    couples = zip(before.walk.leaves, after.walk.leaves, strict=True)
    moved = {old.module for old, new in couples if old.module != new.module}
    if moved & _modules_in(weights):
        raise Error(f"{cannot}: {weights.name} keeps weights under that name, so the model would no longer load")


def _modules_in(weights: Path) -> set[str]:
    """The path of every module that holds one of the saved weights, in the network or in its decoder."""
    try:
        with safetensors.safe_open(weights, "numpy") as file:
            paths = [name.partition("layers.")[2].split(".") for name in file.keys()]  # noqa: SIM118
    except (OSError, safetensors.SafetensorError) as error:
        raise Error(f"cannot tell which names have saved weights: {describe(error)}", place=weights) from None
    return {".".join(parts[:end]) for parts in paths for end in range(1, len(parts))}


def _meanings(index: Index) -> list[tuple[str, int | None]]:
    """Each token's kind, with the position of the first token that has the same symbol."""
    firsts: dict[Symbol, int] = {}
    return [(own.kind, firsts.setdefault(own.symbol, n) if own.symbol else None) for n, own in enumerate(index.tokens)]
