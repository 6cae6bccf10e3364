"""One table of names, for layers, activations, readers, backends and whatever else plugins provide."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol, TypeVar

from ..errors import PluginError, UnknownNameError
from ..text import closest, listed, shortened
from .entry import Entry

V = TypeVar("V")

DEFAULT_DIALECT = "flashlight"
DISABLE_VARIABLE = "LAYERLINE_DISABLE"


class EntrySource(Protocol):
    """What a registry needs from `Plugins`."""

    def table(self, kind: str, dialect: str) -> Mapping[str, list[Entry]]: ...

    def dialects(self) -> list[str]: ...

    def problems(self) -> tuple[str, ...]: ...

    def ask(self, hook: str, /, **arguments: object) -> list[Any]: ...


class Registry(Mapping[str, V]):
    """What the hook `layerline_<kind>` provides, by name. `plugin:NAME` picks one of several providers.

    Looking up a callable gives it back unchanged. Nothing is discovered or imported before it is asked for.
    """

    def __init__(self, kind: str, plugins: Callable[[], EntrySource], dialect: str = DEFAULT_DIALECT) -> None:
        self.kind = kind
        self._plugins = plugins
        self._dialect = dialect

    def _table(self) -> Mapping[str, list[Entry]]:
        return self._plugins().table(self.kind, self._dialect)

    def entries(self) -> list[Entry]:
        """Every entry, sorted by name. A name that two plugins claim is here twice."""
        return [entry for _, entries in sorted(self._table().items()) for entry in entries]

    def entry(self, name: str, *, any_case: bool = False, prefer: str | None = None) -> Entry:
        """The entry for `name`, without importing it. Among several providers, the plugin `prefer` wins."""
        qualifier, _, bare = name.rpartition(":")
        providers = [entry for entry in self._table().get(bare.casefold(), []) if any_case or entry.name == bare]
        chosen = [entry for entry in providers if not qualifier or entry.is_from(qualifier)]
        if prefer:
            chosen = [entry for entry in chosen if entry.is_from(prefer)] or chosen
        chosen = [entry for entry in chosen if not entry.gives_way] or chosen
        if len(chosen) > 1:
            raise self._conflict_error(chosen)
        if chosen:
            return chosen[0]
        if providers:
            others = listed(entry.plugin for entry in providers)
            message = f"no plugin called {shortened(qualifier)} has {bare}; it comes from {others}"
            raise UnknownNameError(message, notes=self._plugins().problems())
        raise self._unknown_name_error(bare)

    def __getitem__(self, name: str | V) -> V:
        if callable(name):
            return name
        value: V = self.entry(str(name)).load()
        return value

    def __contains__(self, name: Any) -> bool:
        return isinstance(name, str) and any(entry.name == name for entry in self._table().get(name.casefold(), []))

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(entry.name for entry in self.entries()))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __repr__(self) -> str:
        return f"<Registry of {self.kind}: {', '.join(self)}>"

    def _unknown_name_error(self, name: str) -> UnknownNameError:
        plugins = self._plugins()
        class_names = {entry.name: getattr(entry.target, "__name__", "") for entry in self.entries()}
        close = closest(name, class_names, class_names)
        hints = plugins.ask("install_hint", registry=self.kind, name=name)
        if self.kind == "layers":
            having = [d for d in plugins.dialects() if name.casefold() in plugins.table(self.kind, d)]
            hints += [f"the dialect {dialect} has it; pass --dialect {dialect}" for dialect in having]
        message = f"no installed plugin has {shortened(name)} among its {self.kind.replace('_', ' ')}"
        if close and not hints:
            message += f"; the closest {'is' if len(close) == 1 else 'are'} {listed(close)}"
        elif not hints and 0 < len(self) <= 8:
            message += f"; there {'is' if len(self) == 1 else 'are'} {listed(self)}"
        return UnknownNameError(message, close, (*plugins.problems(), *hints[:-1]), hints[-1] if hints else None)

    def _conflict_error(self, entries: list[Entry]) -> PluginError:
        plugins = [entry.plugin for entry in entries]
        distinct = len({plugin.name for plugin in plugins}) == len(plugins)
        names = [plugin.name if distinct else plugin.distribution or plugin.name for plugin in plugins]
        name = entries[0].name
        choices = listed((f"{own}:{name}" for own in names), "or")
        return PluginError(
            f"{name} is claimed by the plugins {listed(plugins)}; write {choices}, "
            f"or switch one off with {DISABLE_VARIABLE}={names[-1]}"
        )
