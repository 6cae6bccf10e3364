"""The `list-*` commands."""

from typing import Any

import click

from ..contract.grammar import usage_of
from ..diagnostics import Diagnostic
from ..extras import install_command, missing_among
from ..registry.entry import Entry
from ..registry.plugins import default_plugins
from ..registry.registry import DEFAULT_DIALECT, DISABLE_VARIABLE
from ..text import listed, printable, shortened
from .options import dialect_option, json_option
from .output import print_json, print_table


@click.command()
@dialect_option
@json_option
def list_layers(dialect: str | None, as_json: bool) -> None:
    """List the keywords, with the plugin that provides each."""
    plugins = default_plugins()
    entries = plugins.registry("layers", plugins.dialect(dialect or DEFAULT_DIALECT)).entries()
    rows = [_row(entry, entries) | {"usage": usage_of(entry.target)} for entry in entries]
    _show(rows, {"name": "keyword", "usage": "usage", "summary": "summary", "plugin": "plugin"}, as_json)


@click.command()
@json_option
def list_activations(as_json: bool) -> None:
    """List the activations that a line can name."""
    _list("activations", as_json)


@click.command()
@json_option
def list_readers(as_json: bool) -> None:
    """List the readers of data columns."""
    _list("readers", as_json)


@click.command()
@json_option
def list_backends(as_json: bool) -> None:
    """List the backends, and whether each can run here."""
    entries = default_plugins().registry("backends").entries()
    rows = [_row(entry, entries) | _availability(entry) for entry in entries]
    _show(rows, {"name": "name", "status": "runs here", "summary": "summary", "plugin": "plugin"}, as_json)


@click.command()
@json_option
def list_plugins(as_json: bool) -> None:
    """List the plugins, with the cause where one does not work."""
    plugins = default_plugins().records()
    if as_json:
        fields = ("name", "distribution", "version", "disabled", "error")
        print_json([{field: getattr(plugin, field) for field in fields} for plugin in plugins])
        return
    off = f"switched off by {DISABLE_VARIABLE}"
    rows = [(p.name, p.distribution or "", p.version or "", off if p.disabled else p.error or "ok") for p in plugins]
    print_table(("plugin", "distribution", "version", "status"), rows)


@click.command()
@click.argument("kind")
@json_option
def list_kind(kind: str, as_json: bool) -> None:
    """List a registry, such as families, segmenters, decoders, front-ends or losses."""
    kinds, name = default_plugins().kinds(), kind.lower().replace("-", "_")
    name = next((other for other in kinds if other.endswith(f"_{name}")), name) if name not in kinds else name
    if name not in kinds:
        known = listed(sorted(other.replace("_", "-") for other in kinds))
        raise click.UsageError(printable(f"there is no registry {shortened(kind)!r}; there are {known}"))
    _list(name, as_json)


def _list(kind: str, as_json: bool) -> None:
    entries = default_plugins().registry(kind).entries()
    rows = [_row(entry, entries) for entry in entries]
    _show(rows, {"name": "name", "summary": "summary", "plugin": "plugin"}, as_json)


def _row(entry: Entry, entries: list[Entry]) -> dict[str, Any]:
    plugin = entry.plugin
    rivals = [
        other.plugin.name for other in entries if other is not entry and other.name.casefold() == entry.name.casefold()
    ]
    return {
        "name": entry.name,
        "summary": entry.summary,
        "plugin": plugin.name,
        "distribution": plugin.distribution,
        "version": plugin.version,
        "conflicts": rivals,
    }


def _availability(entry: Entry) -> dict[str, object]:
    missing = missing_among(entry.requires)
    command = install_command(entry.plugin.distribution, entry.extra, missing) if missing else None
    return {"available": not missing, "install": command, "status": f"no: {command}" if missing else "yes"}


def _show(rows: list[dict[str, Any]], columns: dict[str, str], as_json: bool) -> None:
    if as_json:
        print_json(rows)
    else:
        print_table(list(columns.values()), [[row[key] for key in columns] for row in rows])
    contested = dict.fromkeys(row["name"] for row in rows if row["conflicts"])
    conflicts = [f"several plugins claim {name}; pick one by writing PLUGIN:{name}" for name in contested]
    for note in (*conflicts, *default_plugins().problems()):
        click.echo(str(Diagnostic("note", None, note)), err=True)
