"""`core predict`."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

import click

import layerline
from layerline import Error
from layerline.cli.options import target_options
from layerline.files import refuse_input_as_output, writing_file
from layerline.text import counted, listed, printable

from .predicted_table import WRITERS, Predicted, PredictedTable

# A user who names one of these expects a format that is not written.
_OTHER_FORMATS = ("xlsx", "xls", "ods", "numbers", "parquet", "feather", "npy", "pkl", "xml", "html", "gz", "zip")


@click.command()
@click.argument("model")
@click.argument("inputs", nargs=-1, required=True, metavar="TABLE_OR_PICTURES...")
@click.option("--column", metavar="NAME", help="The column with the input, for a model of text or pictures.")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="The file to write: .csv, .tsv, .json or .jsonl.  [default: CSV on standard output]",
)
@click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
@click.option("--json", "as_json", is_flag=True, help="Write JSON.")
@target_options
def predict(
    model: str,
    inputs: tuple[str, ...],
    column: str | None,
    output: str | None,
    overwrite: bool,
    as_json: bool,
    **target: str,
) -> None:
    """Write a table again, with the prediction of MODEL for each row.

    The table has the columns that the model learned from, and needs no targets. A model of text also takes a file with
    one text a line, and one of pictures takes pictures and folders of them.
    """
    write = WRITERS[_format_of(output, as_json)]
    with ExitStack() as stack:
        file: TextIO = sys.stdout
        if output:
            refuse_input_as_output(output, [*map(_table_or_path, inputs), model, *Path(model).glob("*")])
            staged = stack.enter_context(writing_file(output, overwrite=overwrite))
            file = stack.enter_context(staged.open("w", encoding="utf-8", newline=""))
        predicted = list(_predictions(layerline.load(model), model, inputs, column, target))
        errors = [cells for _, cells in predicted if isinstance(cells, Error)]
        for error in errors:
            click.echo(printable(str(error)), err=True)
        write(PredictedTable.of(predicted), file)
    if errors:
        raise Error(f"{counted(len(errors), 'row')} of {len(predicted):,} could not be predicted")


def _table_or_path(name: str) -> Path:
    from ...readers import table_in

    return table_in(name, "test")


def _predictions(
    model: "layerline.Model", name: str, inputs: Sequence[str], column: str | None, target: dict[str, Any]
) -> Iterable[Predicted]:
    from ..predicting import row_predictions
    from ..tasks.published import predicting_builder
    from .published_rows import published_rows

    if rows := published_rows(model, list(map(_table_or_path, inputs)), column):
        runner = layerline.compile(model, **target, lazy=True)
        return row_predictions(model, predicting_builder(model, rows.column), rows.rows, runner)
    if column or len(inputs) > 1:
        raise click.UsageError("this model takes one table, with the columns that it learned from")
    asked = {"model": model, "name": name, "table": _table_or_path(inputs[0]), "target": target}
    answers: list[Iterable[Predicted]] = layerline.default_plugins().call("predictions", **asked)
    if not answers:
        raise Error("the model does not say how to read a table; those of core train do", place=name)
    return answers[0]


def _format_of(output: str | None, as_json: bool) -> str:
    suffix = Path(output or "").suffix.lower().removeprefix(".")
    if suffix in _OTHER_FORMATS:
        raise click.UsageError(f"a .{suffix} file cannot be written; use {listed((f'.{s}' for s in WRITERS), 'or')}")
    if as_json and suffix in ("csv", "tsv"):
        raise click.UsageError(f"--json does not go with a .{suffix} file")
    return suffix if suffix in WRITERS else "json" if as_json else "csv"
