"""Looks up the keywords and other names of one text, and records which plugin provided each."""

from collections.abc import Mapping

from ...contract.faults import LayerError
from ...contract.layer import Layer
from ...diagnostics import Place
from ...errors import Error, PluginError, UnknownNameError
from ...registry.entry import Entry, Plugin
from ...registry.plugins import Plugins
from .definitions import Defined, defined_keyword
from .scope import Scope

_OWN_DISTRIBUTION = "layerline"


class Keywords:
    """`prefer` names the plugin for a `(registry, name)` that several provide."""

    def __init__(self, plugins: Plugins, dialect: str, prefer: Mapping[tuple[str, str], str]) -> None:
        self._plugins, self._dialect, self._prefer = plugins, dialect, prefer
        self._lookups: dict[tuple[str, str, Plugin | None], Entry | Error] = {}
        self.providers: dict[tuple[str, str], Entry] = {}

    def has(self, word: Place, scope: Scope) -> bool:
        """Whether the word is a keyword here, and not a variable."""
        known = word.word.rpartition(":")[2].casefold() in self._plugins.table("layers", self._dialect)
        return (known or bool(defined_keyword(word, scope))) and not scope.find(word.word, word.line)

    def layer_class(self, word: Place, scope: Scope, author: Plugin | None) -> tuple[type[Layer], Plugin | None]:
        """The class of a keyword, and the plugin in whose text its own lines are, if it is a block that has one.

        `author` is the plugin in whose text the word stands. Raises an `Error` for a word that is no keyword.
        """
        if keyword := defined_keyword(word, scope):
            if word.line < keyword._definition.statement.end:
                raise self._recursion_error(word)
            return keyword, author
        entry = self.entry("layers", word.word, author)
        return entry.target, entry.plugin if issubclass(entry.target, Defined) else None

    def entry(self, kind: str, word: str, author: Plugin | None) -> Entry:
        if (kind, word, author) not in self._lookups:
            try:
                self._lookups[kind, word, author] = self._find(kind, word, author)
            except (UnknownNameError, PluginError) as error:
                self._lookups[kind, word, author] = error
        found = self._lookups[kind, word, author]
        if isinstance(found, Error):
            raise found.with_traceback(None)
        return found

    def _find(self, kind: str, word: str, author: Plugin | None) -> Entry:
        key, prefer = word.casefold(), self._prefer.get((kind, word.casefold()))
        if author:
            # A plugin's text means the same whatever else is installed: its own names first, and then ours.
            providers = self._plugins.table(kind, self._dialect).get(key, [])
            is_own = any(entry.plugin is author for entry in providers)
            prefer = (author.distribution or author.name) if is_own else _OWN_DISTRIBUTION
        entry = self._plugins.registry(kind, self._dialect).entry(word, any_case=True, prefer=prefer)
        self.providers[kind, f"{entry.plugin.name}:{entry.name}".casefold() if author else key] = entry
        return entry

    def _recursion_error(self, word: Place) -> LayerError:
        hidden = self._plugins.table("layers", self._dialect).get(word.word.casefold())
        if hidden:
            message = f"{word.word} cannot use itself, and it hides the keyword of the plugin {hidden[0].plugin.name}"
            return LayerError(message, suggest=f"{hidden[0].plugin.name}:{word.word}")
        return LayerError(f"{word.word} cannot use itself", help="repeat lines with .for")
