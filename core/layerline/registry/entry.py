"""The records that plugins return and that registries keep."""

import pkgutil
import re
from typing import Any

import attrs

from ..errors import PluginError, describe


@attrs.define(eq=False)
class Plugin:
    """An installed plugin. `name` is its entry point's. What went wrong with it is kept in `errors`."""

    name: str
    distribution: str | None = None
    version: str | None = None
    disabled: bool = False
    errors: list[str] = attrs.field(factory=list)
    module: str | None = attrs.field(default=None, kw_only=True)
    """The module that its entry point names, once that has been imported."""

    @property
    def error(self) -> str | None:
        return "; ".join(self.errors) or None

    def record(self, error: str) -> None:
        if error not in self.errors:
            self.errors.append(error)

    def is_named(self, name: str) -> bool:
        """Whether `name` is the plugin's or its distribution's, compared as pip compares names."""
        return normalised(name) in {normalised(own) for own in (self.name, self.distribution) if own}

    def __str__(self) -> str:
        return f"{self.name} ({self.distribution} {self.version})" if self.distribution else self.name


@attrs.frozen
class Entry:
    """Something that a plugin provides. A `target` given as "module:attribute" is imported only when it is used.

    `requires` names the modules that it cannot run without, and `extra` the extra of its distribution that installs
    them. One that `gives_way` is used only if no other plugin has its name. The registry fills in `plugin`.
    """

    name: str
    target: Any
    summary: str = ""
    requires: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    extra: str | None = attrs.field(default=None, kw_only=True)
    gives_way: bool = attrs.field(default=False, kw_only=True)
    plugin: Plugin = attrs.field(factory=lambda: Plugin("unregistered"), kw_only=True, eq=False, repr=False)

    def is_from(self, plugin: str) -> bool:
        """Whether its plugin has this name, or its target names that one in `formerly_in`, as a moved layer does."""
        return self.plugin.is_named(plugin) or normalised(plugin) in getattr(self.target, "formerly_in", ())

    def load(self) -> Any:
        if not isinstance(self.target, str):
            return self.target
        try:
            return pkgutil.resolve_name(self.target)
        except Exception as error:
            raise PluginError(f"{self.name} of the plugin {self.plugin} cannot be loaded: {describe(error)}") from error


def normalised(name: str) -> str:
    """A name as pip compares it."""
    return re.sub(r"[-_.]+", "-", name).casefold()
