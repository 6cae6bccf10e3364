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
    if model.tokens is None and (named := _setting(model, "flags", "tokens")):
        click.echo(printable(f"note: to transcribe, import it with --tokens; the run used {named}"), err=True)


def _read_tokens(path: str) -> list[str]:
    """One class a line. Tokens that share a line, and so a class, are kept with one space between them."""
    lines = [line.removeprefix("\ufeff").split() for line in read_text(path, max_bytes=MAX_TEXT_BYTES).split("\n")]
    first_seen: dict[str, int] = {}
    for number, line in enumerate(lines, 1):
        for token in line:
            if first_seen.setdefault(token, number) != number:
                message = f"the token {shortened(token)} is on line {first_seen[token]} too; is this a lexicon?"
                raise Error(f"{path}:{number}: error: {message}")
    if not first_seen:
        raise Error(f"{path}: error: there are no tokens here")
    composed = {token: unicodedata.normalize("NFC", token) for token in first_seen}
    # A model that was trained on both forms of an accent has a class for each.
    apart = len(set(composed.values())) < len(composed)
    return [" ".join(token if apart else composed[token] for token in line) for line in lines if line]


def _misfit(tokens: list[str], model: "Model") -> str | None:
    """Why these cannot be the model's tokens."""
    classes, criterion = model.report.output[0], _setting(model, "criterion", "name")
    if not isinstance(classes, int) or criterion not in ("ctc", "asg", ""):
        return None
    repeats = int(text) if (text := _setting(model, "flags", "replabel")).isdecimal() and len(text) < 4 else 0
    # A file may have been saved with the classes that training adds already at its end.
    at_end = tokens[-repeats - 1 :]
    repeats = sum(f"<{count}>" not in at_end for count in range(1, repeats + 1))
    blank = criterion == "ctc" and tokens[-1] != "#"
    needed = len(tokens) + repeats + blank
    if needed == classes or (not criterion and needed + 1 == classes):
        return None
    added = [*([counted(repeats, "replabel")] if repeats else []), *(["the blank"] if blank else [])]
    total = f", which with {' and '.join(added)} make {needed:,} classes" if added else ""
    return f"the file has {counted(len(tokens), 'token')}{total}, and the network has {counted(classes, 'output')}"


def _setting(model: "Model", group: str, name: str) -> str:
    settings = model.settings.get(group)
    return str(settings.get(name, "")) if isinstance(settings, dict) else ""
