"""What programs may rely on. `python tests/test_surface.py` adds to the pinned list.

A line leaves it only together with an upgrade step in the changelog.
"""

import importlib
import inspect
import json
import pkgutil
import re
from pathlib import Path

import click
import pytest

import layerline
from layerline.cli.main import core
from layerline_plugins.flashlight.flags.parsing.known_flags import SUPPORTED
from support import ROOT, core_here

PINNED = Path(__file__).with_name("surface.txt")
MODULES = [
    "layerline",
    *(f"layerline.{name}" for name in ("checks", "testing")),
    *(f"layerline_plugins.{name}" for name in ("blocks", "flashlight", "hub", "readers", "speech", "text", "training")),
]
# Each row of the manual's page names a class, and then its public members.
PAGE = (ROOT / "docs" / "public-names.md").read_text(encoding="utf-8")
DECLARED = {
    pkgutil.resolve_name(f"{module}:{name}"): re.findall(r"`(\w+)`", row)
    for module, section in re.findall(r"^## `(.+?)`\n(.*?)(?=^## |\Z)", PAGE, re.MULTILINE | re.DOTALL)
    for name, row in re.findall(r"^\| `(\w+)` \|(.*)", section, re.MULTILINE)
}
HOOKS = [
    "layerline.registry.hooks",
    *(f"layerline_plugins.{name}.plugin" for name in ("backends", "flashlight", "hub", "speech", "training")),
]


def parameters(name, function):
    """One line for each parameter, so that adding an optional one takes no line away."""
    yield f"{name}()"
    for position, own in enumerate(p for p in inspect.signature(function).parameters.values() if p.name != "self"):
        place = position if own.kind <= own.POSITIONAL_OR_KEYWORD else own.kind.description
        plain = isinstance(own.default, bool | int | float | str | tuple | None)
        default = "" if own.default is own.empty else f"={own.default!r}" if plain else "=..."
        yield f"{name}({place}: {own.name}{default})"


def has_member(kind, member):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("layerline")]
    assigned = re.compile(rf"^\s+(self\.\w+, )*self\.{member}\b[^=\n(]*= ", re.MULTILINE)
    return hasattr(kind, member) or any(
        member in inspect.get_annotations(base) or assigned.search(inspect.getsource(base)) for base in ours
    )


def members(name, kind):
    yield f"{name} is a class"
    if "__init__" in DECLARED[kind]:
        yield from parameters(name, kind.__init__)
    yield from (f"{name} is a {base.__name__}" for base in kind.__mro__[1:] if base in DECLARED)
    for member in set(DECLARED[kind]) - {"__init__"}:
        assert has_member(kind, member), f"{name}.{member} is declared public, and does not exist"
        value = getattr(kind, member, None)
        is_method = inspect.isroutine(value) and callable(value)
        yield from parameters(f"{name}.{member}", value) if is_method else [f"{name}.{member}"]


def surface():
    for module in map(importlib.import_module, MODULES):
        for member in module.__all__:
            name, value = f"{module.__name__}.{member}", getattr(module, member)
            if inspect.isclass(value):
                yield from members(name, value)
            else:
                yield from parameters(name, value) if inspect.isfunction(value) else [name]
    for module in map(importlib.import_module, HOOKS):
        for name, hook in inspect.getmembers(module.Hooks, inspect.isfunction):
            yield from parameters(f"hook {name}", hook)
    context = click.Context(core)
    for name in core.list_commands(context):
        yield f"core {name}"
        yield from (f"core {name} {word}" for own in core.get_command(context, name).params for word in own.opts)
    yield from (f"core train --{flag}" for flag in SUPPORTED)
    for kind in ("activations", "readers", "backends", "losses", "segmenters", "front_ends", "decoders", "tasks"):
        yield from (f"{kind} {name}" for name in layerline.default_plugins().registry(kind))
    for keyword in layerline.layers:
        arguments = json.loads(core_here("explain", keyword, "--json").stdout)["arguments"]
        yield f"keyword {keyword}"
        yield from (f"keyword {keyword} {n}: {own['name']} {own['default']}" for n, own in enumerate(arguments))


def test_the_public_surface_is_as_pinned():
    pytest.importorskip("onnxruntime", reason="core export needs it")
    pinned, present = set(PINNED.read_text().splitlines()), set(surface())
    assert sorted(pinned - present) == [], "a released name is gone or has changed"
    assert sorted(present - pinned) == [], "run `python tests/test_surface.py` to promise these too"


if __name__ == "__main__":
    earlier = PINNED.read_text().splitlines() if PINNED.exists() else []
    PINNED.write_text("".join(f"{line}\n" for line in sorted({*earlier, *surface()})))
