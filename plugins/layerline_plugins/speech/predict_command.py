"""`core predict`."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

import click

import layerline
from layerline import Error, Model
from layerline.files import refuse_input_as_output, writing_file
from layerline.text import counted, json_text, printable

from .output import print_error
from .tables import csv_line

Predicted = tuple[Mapping[str, Any], Mapping[str, Any] | Error]


@click.command()
@click.argument("model")
@click.argument("table")
@click.option("-o", "--output", metavar="FILE.csv", help="The file to write.  [default: standard output]")
@click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
@click.option("--json", "as_json", is_flag=True, help="Write JSON.")
def predict(model: str, table: str, output: str | None, overwrite: bool, as_json: bool) -> None:
    """Write TABLE again as CSV, with the prediction of MODEL for each row.

    TABLE has the columns that the model learned from, and needs no targets.
    """
    with ExitStack() as stack:
        file: TextIO = sys.stdout
        if output:
            refuse_input_as_output(output, [table, model, *Path(model).glob("*")])
            staged = stack.enter_context(writing_file(output, overwrite=overwrite))
            file = stack.enter_context(staged.open("w", encoding="utf-8", newline=""))
        rows, failed = _joined(_predictions(layerline.load(model), model, table))
        if as_json:
            file.write(json_text(rows) + "\n")
        else:
            _write_csv(rows, file, "\t" if Path(output or "").suffix.lower() == ".tsv" else ",")
    if failed:
        raise Error(f"{counted(failed, 'row')} of {len(rows):,} could not be predicted")


def _predictions(model: Model, name: str, table: str) -> Iterator[Predicted]:
    from ..readers import read_rows
    from ..training import predictions
    from .assembling import open_model, pipeline_for
    from .recordings import AUDIO_COLUMNS, TEXT_COLUMNS, listed_in
    from .settings import find_speech_settings
    from .task import SpeechTaskBuilder

    if (settings := find_speech_settings(model)) is None:
        raise Error("the model does not say how to read a table; those of core train do", place=name)
    if "columns" in model.settings:
        return predictions(model, SpeechTaskBuilder.of(settings), table)
    opened = open_model(model, {})
    opened.name = name
    pipeline = pipeline_for(opened, {})
    transcripts = pipeline.transcripts(listed_in(table, pipeline.column_names))
    rows = read_rows(table, (*pipeline.column_names, *AUDIO_COLUMNS, *TEXT_COLUMNS))
    return ((row, own.error or {"prediction": own.text}) for row, own in zip(rows, transcripts, strict=True))


def _joined(predicted: Iterable[Predicted]) -> tuple[list[dict[str, Any]], int]:
    """Each row's cells and then its new ones, which never replace those; and the number of rows that failed."""
    rows, failed = [], 0
    for row, cells in predicted:
        joined = dict(row)
        if isinstance(cells, Error):
            failed += 1
            print_error(cells)
        for name, value in ({"prediction": None} if isinstance(cells, Error) else cells).items():
            while name in row:
                name = f"new_{name}"
            joined[name] = value
        rows.append(joined)
    return rows, failed


def _write_csv(rows: list[dict[str, Any]], file: TextIO, separator: str) -> None:
    names = list(dict.fromkeys(name for row in rows for name in row))
    table: list[list[Any]] = [names, *([row.get(name) for name in names] for row in rows)]
    for cells in table:
        line = csv_line(cells, separator)
        file.write(printable(line) if file.isatty() else line)
