"""The set of plugins in use. The error of a faulty one is recorded, and the rest keep working."""

import os
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from typing import Any

import attrs
import pluggy

from ..contract.grammar import summary_of, validate_layer_class
from ..contract.layer import Layer
from ..errors import PluginError, UnknownNameError
from ..text import closest, listed, shortened
from .calling import answers_to
from .discovery import Discovery
from .entry import Entry, Plugin
from .guards import raising, recording
from .hooks import Hooks
from .registry import DEFAULT_DIALECT, DISABLE_VARIABLE, Registry

_LOCAL = "local"
_Table = dict[str, list[Entry]]


class Plugins:
    """The installed plugins, found on first use. Make one afresh to keep a test's additions to itself.

    With `installed=False` it starts empty. `disable` adds to the names in the variable `LAYERLINE_DISABLE`.
    """

    def __init__(self, *, installed: bool = True, disable: Iterable[str] = ()) -> None:
        self.created = time.time()
        self._manager = _new_manager()
        self._disable = [*disable, *os.environ.get(DISABLE_VARIABLE, "").replace(",", " ").split()]
        self._uses_installed = installed
        self._discovery: Discovery | None = None
        self._added: list[tuple[Plugin, object]] = []
        self._answering: list[tuple[str, Plugin]] = []
        self._lock = threading.RLock()
        self._records: list[Plugin] = []
        self._local: dict[tuple[str, str, str | None], Entry] = {}
        self._tables: dict[tuple[str, str | None], _Table] = {}

    def registry(self, kind: str, dialect: str = DEFAULT_DIALECT) -> Registry[Any]:
        """The registry that the hook `layerline_<kind>` fills."""
        return Registry(kind, lambda: self, dialect)

    def add(self, plugin: object, name: str) -> Plugin:
        """Add a module or object with `@hookimpl` functions, as if it were installed."""
        self._discover()
        record = Plugin(name)
        self._records.append(record)
        self._added.append((record, plugin))
        self._register_all([(record, plugin)])
        return record

    def register(self, item: type[Layer] | Entry, kind: str = "layers") -> None:
        """Add one layer class, or one entry of `kind`, with no packaging. Doing so again replaces it."""
        self._discover()
        if not self._local:
            self._records.append(Plugin(_LOCAL))
        entry = _checked_entry(kind, item, next(record for record in self._records if record.name == _LOCAL))
        self._local[kind, entry.name.casefold(), _dialect_of(entry)] = entry
        self._tables.clear()

    def records(self) -> list[Plugin]:
        """Every plugin, with whatever went wrong when it was imported or its hooks were called."""
        for kind in self.kinds():
            self.table(kind)
        return list(self._records)

    def kinds(self) -> list[str]:
        """The names of all registries. Each is filled by a hook that takes no arguments."""
        self._discover()
        hooks = (name for name, hook in vars(self._manager.hook).items() if hook.spec and not hook.spec.argnames)
        return [name.removeprefix("layerline_") for name in hooks if name != "layerline_hookspecs"]

    def problems(self) -> tuple[str, ...]:
        """A note on each plugin that might have provided a missing name."""
        return tuple(
            f"the plugin {plugin} "
            + (f"is switched off by {DISABLE_VARIABLE}" if plugin.disabled else f"failed: {plugin.error}")
            for plugin in self._records
            if plugin.disabled or plugin.error
        )

    def dialects(self) -> list[str]:
        named = {
            _dialect_of(entry) for entries in self._entries_of_all_dialects("layers").values() for entry in entries
        }
        return sorted({dialect or DEFAULT_DIALECT for dialect in named} | {DEFAULT_DIALECT})

    def dialect(self, name: str) -> str:
        """`name` as the plugins spell it, or an error if none has such a dialect."""
        if name.casefold() in self.dialects():
            return name.casefold()
        hint = next(iter(self.ask("install_hint", registry="dialects", name=name)), None)
        message = f"no installed plugin has the dialect {shortened(name)}; there are {listed(self.dialects())}"
        raise UnknownNameError(message, closest(name, self.dialects()), self.problems(), hint)

    def table(self, kind: str, dialect: str = DEFAULT_DIALECT) -> dict[str, list[Entry]]:
        """The providers of each name, in lower case, that are in force in `dialect`."""

        def in_force() -> _Table:
            table = {
                name: [e for e in entries if _dialect_of(e) == dialect] or [e for e in entries if not _dialect_of(e)]
                for name, entries in self._entries_of_all_dialects(kind).items()
            }
            return {name: entries for name, entries in table.items() if entries}

        return self._cached((kind, dialect), in_force)

    def ask(self, hook: str, /, **arguments: object) -> list[Any]:
        """As `call`, for optional answers: a plugin that raises is recorded as faulty, and skipped."""
        return [answer for _, answer in self._answers(hook, arguments, recording)]

    def call(self, hook: str, /, **arguments: object) -> list[Any]:
        """Each plugin's answer to the hook `layerline_<hook>`, leaving out None. An `Error` in one is raised."""
        return [answer for _, answer in self._answers(hook, arguments, raising)]

    def __deepcopy__(self, memo: object) -> "Plugins":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return default_plugins, ()

    def _cached(self, key: tuple[str, str | None], make: Callable[[], _Table]) -> _Table:
        with self._lock:
            self._discover()
            if key in self._tables:
                return self._tables[key]
            table = make()
            # A hook that looks up a name gets a table without its own entries, which must not be kept.
            if not self._answering:
                self._tables[key] = table
            return table

    def _entries_of_all_dialects(self, kind: str) -> _Table:
        return self._cached((kind, None), partial(self._collect, kind))

    def _collect(self, kind: str) -> _Table:
        @contextmanager
        def answering(plugin: Plugin, doing: str) -> Iterator[None]:
            self._answering.append((kind, plugin))
            try:
                with recording(plugin, doing):
                    yield
            finally:
                self._answering.pop()

        entries = [entry for (entry_kind, _, _), entry in self._local.items() if entry_kind == kind]
        waiting = [plugin for asked, plugin in self._answering if asked == kind]
        for plugin, items in self._answers(kind, {}, answering, without=waiting):
            with answering(plugin, f"layerline_{kind} must return a list"):
                for item in items or ():
                    with recording(plugin, f"layerline_{kind}"):
                        entries.append(_checked_entry(kind, item, plugin))
        table: _Table = {}
        for entry in entries:
            table.setdefault(entry.name.casefold(), []).append(entry)
        return table

    def _answers(
        self,
        hook: str,
        arguments: dict[str, object],
        guard: Callable[[Plugin, str], AbstractContextManager[None]],
        without: Collection[Plugin] = (),
    ) -> list[tuple[Plugin, Any]]:
        def plugin_of(implementation: pluggy.HookImpl) -> Plugin:
            return self._records[int(implementation.plugin_name)]

        self._discover()
        if (caller := getattr(self._manager.hook, f"layerline_{hook}", None)) is None:
            return []
        asked = [
            implementation for implementation in caller.get_hookimpls() if plugin_of(implementation) not in without
        ]
        answers = answers_to(
            caller.name, asked, arguments, lambda each: guard(plugin_of(each), f"{caller.name} raised")
        )
        return [(plugin_of(implementation), answer) for implementation, answer in answers]

    def _discover(self) -> None:
        with self._lock:
            if not self._uses_installed:
                return
            if self._discovery is None:
                self._discovery = Discovery(self._disable)
                self._records += self._discovery.records
            if self._discovery.is_due:
                loaded = [*self._discovery.load(), *self._added]
                self._manager = _new_manager()
                for record, _ in loaded:
                    record.errors.clear()
                self._register_all(loaded)

    def _register_all(self, loaded: list[tuple[Plugin, object]]) -> None:
        # One plugin may implement a hook that another declares, so all declarations come first.
        for record, plugin in loaded:
            with recording(record, "layerline_hookspecs raised"):
                for declarations in getattr(plugin, "layerline_hookspecs", list)():
                    self._manager.add_hookspecs(declarations)
        for record, plugin in loaded:
            key = str(self._records.index(record))
            with recording(record, "its hooks were refused"):
                try:
                    self._manager.register(plugin, key)
                    self._manager.check_pending()
                except Exception:
                    self._manager.unregister(name=key)
                    raise
                if not self._manager.get_hookcallers(plugin):
                    record.record("it implements no hook; mark its functions with @layerline.hookimpl")
        self._tables.clear()


@cache
def default_plugins() -> Plugins:
    """The plugins that are used wherever no others are given."""
    return Plugins()


def _new_manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("layerline")
    manager.add_hookspecs(Hooks)
    return manager


def _checked_entry(kind: str, item: Any, plugin: Plugin) -> Entry:
    if kind == "layers":
        validate_layer_class(item)
        gives_way = vars(item).get("gives_way") is True
        return Entry(item.token, item, summary_of(item), gives_way=gives_way, plugin=plugin)
    if not (isinstance(item, Entry) and isinstance(item.name, str) and isinstance(item.summary, str)):
        raise PluginError(f"layerline_{kind} must return Entry(name, target, summary), not {shortened(repr(item))}")
    return attrs.evolve(item, plugin=plugin)


def _dialect_of(entry: Entry) -> str | None:
    target = entry.target
    return (
        target.dialect.casefold() if isinstance(target, type) and issubclass(target, Layer) and target.dialect else None
    )
