"""`core lsp`."""

import gc

import click

from ..extras import import_extra
from .streams import taken_streams


@click.command()
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False, help="Some editors pass this.")
def lsp() -> None:
    """Serve an editor over standard input and output, with the Language Server Protocol."""
    import_extra("pygls.lsp.server", "lsp")

    from ..lsp.server import server

    # The collector would otherwise go through all of the protocol's classes between keystrokes.
    gc.freeze()
    server.start_io(*taken_streams())
