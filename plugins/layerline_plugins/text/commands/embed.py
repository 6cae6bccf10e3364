"""`core embed`."""

from pathlib import Path

import click

import layerline
from layerline.cli.options import overwrite_option, target_options
from layerline.files import refuse_input_as_output, writing_file
from layerline.text import counted, printable


@click.command()
@click.argument("model")
@click.argument("texts")
@click.option("-o", "--output", metavar="FILE.npy", required=True, help="The array to write, with a row for each text.")
@click.option("--column", metavar="NAME", help="A table's column of texts.  [default: the one with a usual name]")
@overwrite_option
@target_options
def embed(model: str, texts: str, output: str, column: str | None, overwrite: bool, **target: str) -> None:
    """Write a vector for each text of TEXTS, which has one text a line or is a table."""
    if Path(output).suffix.lower() != ".npy":
        raise click.UsageError("the output is an array of NumPy, so its name must end in .npy")
    refuse_input_as_output(output, [texts, model])

    import numpy as np

    from ...training.commands.published_rows import text_or_table_rows
    from ..embedding import embed_rows, refuse_other_models

    with writing_file(output, overwrite=overwrite) as staged, staged.open("wb") as file:
        refuse_other_models(loaded := layerline.load(model))
        rows, column = text_or_table_rows(loaded, Path(texts), column)
        np.save(file, vectors := embed_rows(loaded, rows, column, **target))
    click.echo(printable(f"{output}: {counted(len(vectors), 'vector')} of {vectors.shape[1]} numbers"))
    if rows[0].header.names == ("text",) and (empty := rows[-1].line - len(rows)) and rows[0].header.separator is None:
        click.echo(f"{counted(empty, 'empty line')} got no vector", err=True)
