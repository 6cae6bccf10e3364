"""`core predict`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

import click

import layerline
from layerline import Error
from layerline.cli.options import target_options
from layerline.files import refuse_input_as_output, writing_file
from layerline.text import counted, listed, printable

from .predicted_table import WRITERS, PredictedTable

# A user who names one of these expects a format that is not written.
_OTHER_FORMATS = ("xlsx", "xls", "ods", "numbers", "parquet", "feather", "npy", "pkl", "xml", "html", "gz", "zip")


@click.command()
@click.argument("model")
@click.argument("table")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="The file to write: .csv, .tsv, .json or .jsonl.  [default: CSV on standard output]",
)
@click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
@click.option("--json", "as_json", is_flag=True, help="Write JSON.")
@target_options
def predict(model: str, table: str, output: str | None, overwrite: bool, as_json: bool, **target: str) -> None:
    """Write TABLE again, with the prediction of MODEL for each row.

    TABLE has the columns that the model learned from, and needs no targets.
    """
    from ...readers import table_in

    write, path = WRITERS[_format_of(output, as_json)], table_in(table, "test")
    with ExitStack() as stack:
        file: TextIO = sys.stdout
        if output:
            refuse_input_as_output(output, [path, model, *Path(model).glob("*")])
            staged = stack.enter_context(writing_file(output, overwrite=overwrite))
            file = stack.enter_context(staged.open("w", encoding="utf-8", newline=""))
        asked = {"model": layerline.load(model), "name": model, "table": path, "target": target}
        if not (answers := layerline.default_plugins().call("predictions", **asked)):
            raise Error("the model does not say how to read a table; those of core train do", place=model)
        predicted = list(answers[0])
        errors = [cells for _, cells in predicted if isinstance(cells, Error)]
        for error in errors:
            click.echo(printable(str(error)), err=True)
        write(PredictedTable.of(predicted), file)
    if errors:
        raise Error(f"{counted(len(errors), 'row')} of {len(predicted):,} could not be predicted")


def _format_of(output: str | None, as_json: bool) -> str:
    suffix = Path(output or "").suffix.lower().removeprefix(".")
    if suffix in _OTHER_FORMATS:
        raise click.UsageError(f"a .{suffix} file cannot be written; use {listed((f'.{s}' for s in WRITERS), 'or')}")
    if as_json and suffix in ("csv", "tsv"):
        raise click.UsageError(f"--json does not go with a .{suffix} file")
    return suffix if suffix in WRITERS else "json" if as_json else "csv"
