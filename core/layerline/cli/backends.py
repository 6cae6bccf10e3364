"""`core list-backends`."""

import importlib.util

import click

from ..registry.entry import Entry
from ..registry.plugins import default_plugins
from .listing import _row, _show
from .options import json_option


@click.command()
@json_option
def list_backends(as_json: bool) -> None:
    """List the backends, and whether each can run here."""
    entries = default_plugins().registry("backends").entries()
    rows = [_row(entry, entries) | _availability(entry) for entry in entries]
    _show(rows, {"name": "name", "status": "runs here", "summary": "summary", "plugin": "plugin"}, as_json)


def _availability(entry: Entry) -> dict[str, object]:
    # Asking for a submodule would import its package.
    missing = [module for module in entry.requires if importlib.util.find_spec(module.partition(".")[0]) is None]
    if not missing:
        return {"available": True, "install": None, "status": "yes"}
    distribution = entry.plugin.distribution
    wanted = f'"{distribution}[{entry.extra}]"' if distribution and entry.extra else " ".join(missing)
    return {"available": False, "install": f"pip install {wanted}", "status": f"no: pip install {wanted}"}
