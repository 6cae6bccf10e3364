"""The hooks that a plugin may implement."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pluggy

from ..contract.layer import Layer
from ..contract.shape import Shape
from ..errors import PluginError
from .entry import Entry

INTERFACE_VERSION = 3

hookspec = pluggy.HookspecMarker("layerline")
hookimpl = pluggy.HookimplMarker("layerline")


def require_interface(version: int) -> None:
    """State, at the top of a plugin, the interface version that it needs. Later versions keep all of earlier ones."""
    if not 1 <= version <= INTERFACE_VERSION:
        raise PluginError(
            f"it needs version {version} of the plugin interface, and this Layerline offers up to {INTERFACE_VERSION}; "
            "upgrade Layerline, or install an older release of the plugin"
        )


class Hooks:
    @hookspec
    def layerline_layers(self) -> list[type[Layer]]:
        """Return `Layer` subclasses. Each becomes a keyword."""
        raise NotImplementedError

    @hookspec
    def layerline_activations(self) -> list[Entry]:
        """Return entries whose targets make a `torch.nn.Module`."""
        raise NotImplementedError

    @hookspec
    def layerline_readers(self) -> list[Entry]:
        """Return entries whose targets are `ReaderSpec` subclasses."""
        raise NotImplementedError

    @hookspec
    def layerline_backends(self) -> list[Entry]:
        """Return entries whose targets are backend classes."""
        raise NotImplementedError

    @hookspec
    def layerline_operations(self) -> list[Entry]:
        """Return entries that add operations to backends, each named as in "numpy/aten.erfinv.default"."""
        raise NotImplementedError

    @hookspec
    def layerline_stored_programs(self) -> list[Entry]:
        """Return entries, named after backends, whose targets are `StoredProgram` subclasses."""
        raise NotImplementedError

    @hookspec
    def layerline_commands(self) -> list[Entry]:
        """Return entries whose targets are click commands. Each becomes `core NAME`."""
        raise NotImplementedError

    @hookspec
    def layerline_importers(self) -> list[Entry]:
        """Return entries whose targets are `Importer` subclasses, one for each format of checkpoint."""
        raise NotImplementedError

    @hookspec
    def layerline_importing(self, model: Any, tokens: str | None) -> dict[str, Path] | None:
        """Complete a model that `core import` is about to save, and return the files to copy into its folder, or None.

        `tokens` is the file that `--tokens` names.
        """

    @hookspec
    def layerline_conformance_checks(self, kind: str, entry: Entry) -> dict[str, Callable[[], None]] | None:
        """Return the kit's checks by name for an entry of a registry that this plugin opened, or None.

        A check fails by raising `AssertionError`, with a message that says how to mend the fault.
        """

    @hookspec
    def layerline_hookspecs(self) -> list[Any]:
        """Return classes of `@hookspec` methods, so that other plugins can extend this one."""
        raise NotImplementedError

    @hookspec
    def layerline_install_hint(self, registry: str, name: str) -> str | None:
        """Say how to get a name that no installed plugin provides, or return None."""

    @hookspec
    def layerline_reordering(self, x: Shape, order: tuple[int, ...]) -> str | None:
        """Return a line that permutes the axes of `x` into `order`, for an error to suggest, or None."""

    @hookspec
    def layerline_example_block(self, token: str) -> str | None:
        """Return the text of a `.def` called `token`, for `core new-plugin --block` to start from, or None."""
