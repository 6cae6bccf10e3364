"""Tables and JSON on standard output."""

import sys
from collections.abc import Collection, Sequence

import click

from ..text import aligned, json_text, printable


def print_json(data: object) -> None:
    click.echo(json_text(data))


def print_columns(header: Sequence[str], rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> None:
    """One row a line, however long, so that the result suits grep. The columns in `right` hold numbers."""
    print_with_heading("\n".join(aligned([header, *rows], right)))


def print_with_heading(text: str) -> None:
    """The first line is bold on a terminal."""
    heading, *rest = text.split("\n")
    click.echo("\n".join([click.style(heading, bold=True), *rest]))


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """`print_columns`, but with its prose wrapped to fit where the output is a terminal."""
    if not sys.stdout.isatty():
        print_columns(header, rows)
        return

    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(title, overflow="fold") for title in header), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console().print(table)
