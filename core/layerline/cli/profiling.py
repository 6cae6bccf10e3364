"""`core profile`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .. import api
from ..errors import Error
from ..files import is_model_name
from ..model.saving.sources import head_of, importers
from ..registry.plugins import default_plugins
from ..runner.target import choose_device
from .checking import check_file
from .options import device_option, json_option, reading_options
from .output import print_json, print_with_heading

if TYPE_CHECKING:
    from ..model.model import Model


@click.command()
@click.argument("source", metavar="ARCH_OR_MODEL")
@reading_options
@click.option("--frames", type=click.IntRange(1), metavar="N", help="T.  [default: 1000, or what suits the model]")
@click.option("--batch", type=click.IntRange(1), default=1, metavar="N", help="B.  [default: 1]")
@click.option("--runs", type=click.IntRange(1), default=5, metavar="N", help="The median counts.  [default: 5]")
@click.option("--expand", is_flag=True, help="Show every round of a loop, and the lines inside blocks.")
@device_option
@json_option
def profile(
    source: str, frames: int | None, batch: int, runs: int, expand: bool, device: str, as_json: bool, **options: Any
) -> None:
    """Show each line's time, operations and memory on PyTorch, beside the table of core check."""
    model = _model(source, options).to(choose_device(device))

    from ..model import profiling

    result = profiling.profile(model, frames, batch, runs=runs)
    if as_json:
        print_json(result.as_json())
    else:
        print_with_heading(result.table(expand=expand))


def _model(source: str, options: dict[str, Any]) -> "Model":
    path = Path(source)
    head = head_of(path) if path.is_file() else None
    is_checkpoint = head is not None and any(own.recognises(head) for own in importers(default_plugins()))
    if not (is_checkpoint or path.is_dir() or is_model_name(path)):
        report = check_file(source, options)
        report.raise_errors()
        return api.build(report.architecture)
    if options["nlabel"] or options["variables"]:
        raise Error("a saved model has its own sizes; leave out --nlabel and --set", place=source)
    input = options["input"] or (options["nfeat"] and ("T", options["nfeat"], 1, "B"))
    return api.load(source, options["dialect"], input=input)
