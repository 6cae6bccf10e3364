"""`core import`."""

import os
import shutil
import warnings
from pathlib import Path

import click

import layerline
from layerline import Error
from layerline.files import refuse_input_as_output, writing_folder
from layerline.text import counted, printable

from ..speech import Tokens, read_tokens, without_bare_replabels
from ..training import losses
from .flags.local_paths import local_lexicon


@click.command("import")
@click.argument("checkpoint")
@click.option("-o", "--output", "folder", metavar="FOLDER", required=True, help="The model folder to write.")
@click.option("--tokens", metavar="FILE", help="The tokens file of the run. A checkpoint holds only its path.")
@click.option("--dialect", metavar="NAME", help="The dialect, such as cpc or rasr.")
@click.option("--language", metavar="CODE", help="The language, for a model that has several.")
@click.option("--input", metavar="SIZES", help="The input's shape in axis order, such as T,80,1,B.")
@click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
def import_checkpoint(
    checkpoint: str,
    folder: str,
    tokens: str | None,
    dialect: str | None,
    language: str | None,
    input: str | None,
    overwrite: bool,
) -> None:
    """Turn a checkpoint into a model folder: Flashlight's, a folder of transformers, or hf:OWNER/NAME[@REVISION]."""
    for name in "network.arch", "decoder.arch", "weights.safetensors", "model.json", "tokens.txt":
        refuse_input_as_output(Path(folder, name), [checkpoint, None if name == "tokens.txt" else tokens])
    refuse_input_as_output(folder, [None if Path(checkpoint).is_dir() else checkpoint, tokens])
    lines = None if tokens is None else read_tokens(tokens)
    model = layerline.load(checkpoint, dialect, input=input, language=language)
    if lines is not None:
        if isinstance(classes := (model.decoder or model).report.output[0], int):
            added = (_setting(model, "criterion", "name") == "ctc") + len(_end_tokens(model))
            lines = without_bare_replabels(lines, _replabel(model), classes, added)
        if complaint := _why_not_its_tokens(lines, model):
            raise Error(complaint, place=tokens, help="give the tokens file that the model was trained with")
        model.tokens = lines
    with writing_folder(folder, overwrite=overwrite) as staging:
        model.save(staging)
        # The folder does not keep the lexicon's absolute path, so it gets the lexicon.
        if os.path.isfile(lexicon := os.path.expanduser(local_lexicon(model.settings) or "")):  # noqa: PTH111, PTH113
            shutil.copyfile(lexicon, staging / "lexicon.txt")
    report = model.report
    figures = f"{counted(len(report.layers), 'layer')}, {counted(report.params, 'parameter')}"
    figures += f", a decoder of {counted(model.decoder.report.params, 'parameter')}" if model.decoder else ""
    click.echo(printable(f"{folder}: {figures}, dialect {model.architecture.dialect}"))
    if model.tokens is None and (named := _setting(model, "flags", "tokens")):
        warnings.warn(f"to transcribe, import it with --tokens; the run used {named}", stacklevel=1)


def _why_not_its_tokens(tokens: list[str], model: "layerline.Model") -> str | None:
    """Why these cannot be the model's tokens."""
    classes, criterion = (model.decoder or model).report.output[0], _setting(model, "criterion", "name")
    if not isinstance(classes, int) or not (model.decoder or criterion in ("ctc", "asg", "")):
        return None
    blank = {"blank": criterion == "ctc", "blank_token": _setting(model, "flags", "blank")}
    all_tokens = Tokens(tokens, replabel=_replabel(model), ends=_end_tokens(model), **blank)  # type: ignore[arg-type]
    needed = len(all_tokens)
    if needed == classes or (not criterion and needed + 1 == classes):
        return None
    new = [index for index in range(len(all_tokens.lines), needed) if all_tokens.names[index] not in tokens]
    repeats = sum(index in all_tokens.repeats for index in new)
    added = [*([counted(repeats, "replabel")] if repeats else []), *(["the blank"] if all_tokens.blank in new else [])]
    added += _end_tokens(model)
    total = f", which with {' and '.join(added)} make {needed:,} classes" if added else ""
    return f"the file has {counted(len(tokens), 'token')}{total}, and the network has {counted(classes, 'output')}"


def _replabel(model: "layerline.Model") -> int:
    return int(text) if (text := _setting(model, "flags", "replabel")).isdecimal() and len(text) < 4 else 0


def _end_tokens(model: "layerline.Model") -> tuple[str, ...]:
    return losses[_setting(model, "criterion", "name")].end_tokens if model.decoder else ()


def _setting(model: "layerline.Model", group: str, name: str) -> str:
    settings = model.settings.get(group)
    return str(settings.get(name, "")) if isinstance(settings, dict) else ""
