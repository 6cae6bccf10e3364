"""`core import`."""

import shutil
from pathlib import Path

import click

from .. import api
from ..errors import Error
from ..files import refuse_input_as_output, writing_folder
from ..model.saving.sources import MODEL_FILES, TOKENS
from ..text import counted, printable
from .options import dialect_option, input_option, overwrite_option


@click.command("import")
@click.argument("checkpoint")
@click.option("-o", "--output", "folder", metavar="FOLDER", required=True, help="The model folder to write.")
@click.option("--tokens", metavar="FILE", help="The tokens file of the run. A checkpoint holds only its path.")
@dialect_option
@click.option("--language", metavar="CODE", help="The language, for a model that has several.")
@input_option
@overwrite_option
def import_checkpoint(
    checkpoint: str,
    folder: str,
    tokens: str | None,
    dialect: str | None,
    language: str | None,
    input: str | None,
    overwrite: bool,
) -> None:
    """Turn a checkpoint into a model folder.

    It may be Flashlight's, a folder of transformers, hf:OWNER/NAME[@REVISION], or whatever else a plugin reads.
    """
    for name in MODEL_FILES:
        refuse_input_as_output(Path(folder, name), [checkpoint, None if name == TOKENS else tokens])
    refuse_input_as_output(folder, [None if Path(checkpoint).is_dir() else checkpoint, tokens])
    model = api.load(checkpoint, dialect, input=input, language=language)
    answers = model.architecture.plugins.call("importing", model=model, tokens=tokens)
    if tokens and not answers:
        raise Error("no installed plugin reads a tokens file", place=tokens)
    with writing_folder(folder, overwrite=overwrite) as staging:
        model.save(staging)
        for name, source in (pair for files in answers for pair in files.items()):
            shutil.copyfile(source, staging / name)
    figures = [counted(len(model.report.layers), "layer"), counted(model.report.params, "parameter")]
    figures += [f"a {name} of {counted(part.report.params, 'parameter')}" for name, part in model.parts.items()]
    click.echo(printable(f"{folder}: {', '.join(figures)}, dialect {model.architecture.dialect}"))
