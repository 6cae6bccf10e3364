"""`core edit`."""

import warnings
from pathlib import Path
from typing import Any

import click

from .. import api
from ..analysis.steps import Step
from ..errors import Error
from ..files import refuse_input_as_output
from ..model.editing.changes import Changes, RebuildNote
from ..model.saving.sources import NETWORK
from ..text import printable
from .options import architecture_options, json_option, overwrite_option
from .output import print_json


@click.command()
@click.argument("model")
@architecture_options
@click.option("-o", "--output", metavar="FOLDER", required=True, help="The model folder to write.")
@click.option("--decoder", "part", flag_value="decoder", help="ARCH is an edit of the model's decoder.")
@click.option("--predictor", "part", flag_value="predictor", help="ARCH is an edit of a transducer's predictor.")
@click.option("--joiner", "part", flag_value="joiner", help="ARCH is an edit of a transducer's joiner.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Draws the weights of the new lines.")
@overwrite_option
@json_option
def edit(
    model: str, arch: str, output: str, part: str | None, seed: int, overwrite: bool, as_json: bool, **options: Any
) -> None:
    """Give a model an edited architecture, keeping the weights of the lines that are still there.

    ARCH is read with the model's variables, dialect and input, unless options give others, or the edit changes a
    variable's .let or the .input line.
    """
    refuse_input_as_output(output, [model, arch])

    import torch

    whole = api.load(model, before_edits=Path(arch).resolve() == Path(model, NETWORK).resolve())
    if (earlier := whole.parts.get(part) if part else whole) is None:
        raise Error(f"the model has no {part}", place=model)
    torch.manual_seed(seed)
    with warnings.catch_warnings(action="ignore", category=RebuildNote):
        edited = api.rebuild(earlier, arch, **options)
    if part:
        whole.parts[part] = edited
    (whole if part else edited).save(output, overwrite=overwrite)
    changes = edited.changes
    assert changes is not None
    for name in sorted(edited.architecture.composition.defaults.keys() & edited.architecture.variables.keys()):
        if name not in ("NFEAT", "NLABEL", *map(str.upper, options["variables"])):
            value = edited.architecture.variables[name]
            click.echo(printable(f"{name} stays {value}, as the model was saved; change it with --set"), err=True)
    if not as_json:
        click.echo(printable(f"{changes}\nwrote {output}"))
        return
    groups = {"kept": changes.kept, "fresh": changes.fresh, "dropped": changes.dropped, "unsure": changes.unsure}
    print_json({name: [_described(step, changes) for step in steps] for name, steps in groups.items()})


def _described(step: Step, changes: Changes) -> dict[str, object]:
    parts = {"only": changes.dropped_parts[step]} if step in changes.dropped_parts else {}
    return {"line": step.line, "token": step.token, "module": step.module, "params": step.params, **parts}
