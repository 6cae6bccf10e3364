"""`core train`."""

import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import attrs
import click

from layerline import Error, default_plugins
from layerline.text import printable

from ..settings import SettingNames

if TYPE_CHECKING:
    from ..preparation import Job


@attrs.frozen
class Run:
    """What a plugin makes of the command's arguments: those of `training.train`."""

    folder: Path
    make_job: "Callable[[Path | None], Job]"
    resume: bool
    device: str
    names: SettingNames


class _Command(click.Command):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.epilog = "\n\n".join(default_plugins().call("command_help", command="train"))
        super().format_epilog(ctx, formatter)


@click.command(
    cls=_Command, context_settings={"ignore_unknown_options": True}, no_args_is_help=True, options_metavar=""
)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[--flag=value ...]")
def train(arguments: tuple[str, ...]) -> None:
    """Train or fine-tune a model, and write the model folders RUNDIR/last and RUNDIR/best."""
    plugins = default_plugins()
    if not (readers := plugins.call("training_run", arguments=arguments)):
        raise Error("no installed plugin reads the arguments of core train", notes=plugins.problems())
    run: Run = readers[0]()

    from .. import running

    with warnings.catch_warnings():
        if os.environ.get("RANK", "0") != "0":
            warnings.simplefilter("ignore")
        outcome = running.train(run.folder, run.make_job, resume=run.resume, device=run.device, names=run.names)
    if outcome.stop_signal:
        sys.exit(128 + outcome.stop_signal)
    for path, report in outcome.reports.items():
        click.echo(printable(f"{path}\t{report}".rstrip()))
