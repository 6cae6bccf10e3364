"""The set of plugins in use. The error of a faulty one is recorded, and the rest keep working."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from functools import cache
from typing import Any

import attrs
import importlib_metadata
import pluggy

from ..contract.grammar import summary_of, validate_layer_class
from ..contract.layer import Layer
from ..errors import Error, PluginError, UnknownNameError, describe
from ..text import closest, listed, shortened
from .calling import answers_to
from .entry import Entry, Plugin
from .hooks import Hooks
from .registry import DEFAULT_DIALECT, DISABLE_VARIABLE, Registry

_LOCAL = "local"


class Plugins:
    """The installed plugins, found on first use. Make one afresh to keep a test's additions to itself.

    With `installed=False` it starts empty. `disable` adds to the names in the variable `LAYERLINE_DISABLE`.
    """

    def __init__(self, *, installed: bool = True, disable: Iterable[str] = ()) -> None:
        self.created = time.time()
        self._manager = pluggy.PluginManager("layerline")
        self._manager.add_hookspecs(Hooks)
        self._disable = [*disable, *os.environ.get(DISABLE_VARIABLE, "").replace(",", " ").split()]
        self._undiscovered = installed
        self._lock = threading.RLock()
        self._records: list[Plugin] = []
        self._local: dict[tuple[str, str, str | None], Entry] = {}
        self._tables: dict[tuple[str, str | None], dict[str, list[Entry]]] = {}

    def registry(self, kind: str, dialect: str = DEFAULT_DIALECT) -> Registry[Any]:
        """The registry that the hook `layerline_<kind>` fills."""
        return Registry(kind, lambda: self, dialect)

    def add(self, plugin: object, name: str) -> Plugin:
        """Add a module or object with `@hookimpl` functions, as if it were installed."""
        self._discover()
        record = Plugin(name)
        self._records.append(record)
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
        if (kind, dialect) not in self._tables:
            in_force = {
                name: [e for e in entries if _dialect_of(e) == dialect] or [e for e in entries if not _dialect_of(e)]
                for name, entries in self._entries_of_all_dialects(kind).items()
            }
            self._tables[kind, dialect] = {name: entries for name, entries in in_force.items() if entries}
        return self._tables[kind, dialect]

    def ask(self, hook: str, /, **arguments: object) -> list[Any]:
        """As `call`, for optional answers: a plugin that raises is recorded as faulty, and skipped."""
        return [answer for _, answer in self._answers(hook, arguments, _recording)]

    def call(self, hook: str, /, **arguments: object) -> list[Any]:
        """Each plugin's answer to the hook `layerline_<hook>`, leaving out None. An `Error` in one is raised."""
        return [answer for _, answer in self._answers(hook, arguments, _raising)]

    def __deepcopy__(self, memo: object) -> "Plugins":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return default_plugins, ()

    def _entries_of_all_dialects(self, kind: str) -> dict[str, list[Entry]]:
        if (kind, None) not in self._tables:
            entries = [entry for (own, _, _), entry in self._local.items() if own == kind]
            for plugin, items in self._answers(kind, {}, _recording):
                with _recording(plugin, f"layerline_{kind} must return a list"):
                    for item in items or ():
                        with _recording(plugin, f"layerline_{kind}"):
                            entries.append(_checked_entry(kind, item, plugin))
            table: dict[str, list[Entry]] = {}
            for entry in entries:
                table.setdefault(entry.name.casefold(), []).append(entry)
            self._tables[kind, None] = table
        return self._tables[kind, None]

    def _answers(
        self, hook: str, arguments: dict[str, object], guard: Callable[[Plugin, str], AbstractContextManager[None]]
    ) -> list[tuple[Plugin, Any]]:
        def plugin_of(implementation: pluggy.HookImpl) -> Plugin:
            return self._records[int(implementation.plugin_name)]

        self._discover()
        if (caller := getattr(self._manager.hook, f"layerline_{hook}", None)) is None:
            return []
        answers = answers_to(caller, arguments, lambda own: guard(plugin_of(own), f"layerline_{hook} raised"))
        return [(plugin_of(implementation), answer) for implementation, answer in answers]

    def _discover(self) -> None:
        with self._lock:
            if not self._undiscovered:
                return
            self._undiscovered = False
            found = []
            points = importlib_metadata.entry_points(group="layerline")
            for point, record in sorted(
                ((point, _plugin_of(point)) for point in points), key=lambda pair: str(pair[1])
            ):
                record.disabled = any(map(record.is_named, self._disable))
                self._records.append(record)
                if not record.disabled:
                    # Whatever a plugin prints must not end up in a command's JSON.
                    with _recording(record, "importing it raised"), redirect_stdout(sys.stderr):
                        found.append((record, point.load()))
            self._register_all(found)

    def _register_all(self, found: list[tuple[Plugin, object]]) -> None:
        # One plugin may implement a hook that another declares, so all declarations come first.
        for record, plugin in found:
            with _recording(record, "layerline_hookspecs raised"):
                for declarations in getattr(plugin, "layerline_hookspecs", list)():
                    self._manager.add_hookspecs(declarations)
        for record, plugin in found:
            key = str(self._records.index(record))
            with _recording(record, "its hooks were refused"):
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


@contextmanager
def _raising(plugin: Plugin, doing: str) -> Iterator[None]:
    """Let an `Error` through, and raise any other exception as a fault of the plugin."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        raise PluginError(f"in the plugin {plugin}, {doing} {describe(error)}") from error


@contextmanager
def _recording(plugin: Plugin, doing: str) -> Iterator[None]:
    """Keep any exception among the plugin's errors, and go on."""
    try:
        yield
    except PluginError as error:
        plugin.record(str(error))
    except (Exception, SystemExit) as error:
        plugin.record(f"{doing}: {describe(error)}")


def _plugin_of(point: importlib_metadata.EntryPoint) -> Plugin:
    metadata = point.dist.metadata if point.dist else None
    return Plugin(point.name, metadata["Name"], metadata["Version"]) if metadata else Plugin(point.name)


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
