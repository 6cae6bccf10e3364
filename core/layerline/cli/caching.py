"""`core cache`."""

from datetime import datetime
from typing import Any

import click

from ..caching.folder import FOLDER_VARIABLE, LIMIT_VARIABLE, CacheEntry, CacheFolder
from ..errors import Error
from ..text import counted, printable
from .options import json_option
from .output import print_columns, print_json


@click.command(epilog=f"{FOLDER_VARIABLE} names the folder, and {LIMIT_VARIABLE} its limit. A limit of 0 turns it off.")
@click.option("--clear", is_flag=True, help="Remove them all.")
@json_option
def cache(clear: bool, as_json: bool) -> None:
    """Show or clear the compiled models that are kept for the next run."""
    folder = CacheFolder.of_user()
    if clear:
        folder.clear()
    rows = [_row(entry) for entry in folder.entries()]
    if clear and rows:
        raise Error(
            f"{counted(len(rows), 'compiled model')} cannot be removed; check the permissions", place=folder.path
        )
    total = sum(row["bytes"] for row in rows)
    if as_json:
        print_json({"folder": str(folder.path), "limit": folder.limit, "bytes": total, "entries": rows})
        return
    if rows:
        cells = [
            [
                row["model"] or "(damaged)",
                row["backend"] or "",
                row["precision"] or "",
                f"{row['bytes'] / 1e6:,.1f}",
                row["used"],
            ]
            for row in rows
        ]
        print_columns(["model", "backend", "precision", "MB", "last used"], cells, right=[3])
    limit = f"of at most {folder.limit / 1e9:g} GB" if folder.limit else "and the cache is off"
    click.echo(printable(f"{folder.path}: {counted(len(rows), 'compiled model')}, {total / 1e9:.2f} GB {limit}"))


def _row(entry: CacheEntry) -> dict[str, Any]:
    contents, used = entry.contents() or {}, datetime.fromtimestamp(entry.last_used()).isoformat(" ", "minutes")
    return {key: contents.get(key) for key in ("model", "backend", "precision")} | {"bytes": entry.size(), "used": used}
