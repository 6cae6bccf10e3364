"""`core import`."""

import unicodedata
from typing import TYPE_CHECKING

import click

from .. import api
from ..errors import Error
from ..files import read_text
from ..limits import MAX_TEXT_BYTES
from ..text import counted, printable, shortened
from .options import dialect_option, input_option, overwrite_option

if TYPE_CHECKING:
    from ..model.model import Model


@click.command("import")
@click.argument("checkpoint")
@click.option("-o", "--output", "folder", metavar="FOLDER", required=True, help="The model folder to write.")
@click.option("--tokens", metavar="FILE", help="The tokens file of the run. A checkpoint holds only its path.")
@dialect_option
@input_option
@overwrite_option
def import_checkpoint(
    checkpoint: str, folder: str, tokens: str | None, dialect: str | None, input: str | None, overwrite: bool
) -> None:
    """Turn a checkpoint, such as Flashlight's, into a model folder."""
    lines = None if tokens is None else _read_tokens(tokens)
    model = api.load(checkpoint, dialect, input=input)
    if lines is not None:
        if complaint := _misfit(lines, model):
            raise Error(f"{tokens}: error: {complaint}\n    help: give the tokens file that the model was trained with")
        model.tokens = lines
    model.save(folder, overwrite=overwrite)
    report = model.report
    figures = f"{counted(len(report.layers), 'layer')}, {counted(report.params, 'parameter')}"
    click.echo(printable(f"{folder}: {figures}, dialect {model.architecture.dialect}"))
    if model.tokens is None and (named := _flag(model, "tokens")):
        click.echo(printable(f"note: to transcribe, import it with --tokens; the run used {named}"), err=True)


def _read_tokens(path: str) -> list[str]:
    """One class a line. Tokens that share a line, and so a class, are kept with one space between them."""
    lines, first_seen = [], dict[str, int]()
    for number, line in enumerate(read_text(path, max_bytes=MAX_TEXT_BYTES).split("\n"), 1):
        for token in line.split():
            if first_seen.setdefault(token, number) != number:
                message = f"the token {shortened(token)} is on line {first_seen[token]} too; is this a lexicon?"
                raise Error(f"{path}:{number}: error: {message}")
        if line.split():
            lines.append(unicodedata.normalize("NFC", " ".join(line.split())))
    if not lines:
        raise Error(f"{path}: error: there are no tokens here")
    return lines


def _misfit(tokens: list[str], model: "Model") -> str | None:
    """Why these cannot be the model's tokens."""
    classes, criterion = model.report.output[0], model.settings.get("criterion", {}).get("name")
    if not isinstance(classes, int) or criterion not in ("ctc", "asg", None):
        return None
    repeats = int(text) if (text := _flag(model, "replabel")).isdecimal() else 0
    blank = criterion == "ctc" and not (tokens[-1] == "#" and len(tokens) + repeats == classes)
    needed = len(tokens) + repeats + blank
    if needed == classes or (criterion is None and needed + 1 == classes):
        return None
    added = [*([counted(repeats, "replabel")] if repeats else []), *(["the blank"] if blank else [])]
    total = f", which with {' and '.join(added)} make {needed:,} classes" if added else ""
    return f"the file has {counted(len(tokens), 'token')}{total}, and the network has {counted(classes, 'output')}"


def _flag(model: "Model", name: str) -> str:
    return str(model.settings.get("flags", {}).get(name, ""))
