"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
dialect_option = click.option("--dialect", metavar="NAME", help="The dialect in which to read the keywords.")
input_option = click.option(
    "--input", metavar="SIZES", help="The input's shape in axis order; T and B are free.  [default: T,NFEAT,1,B]"
)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")


device_option = click.option(
    "--device",
    metavar="NAME",
    default="auto",
    show_default=True,
    help="cpu, cuda or cuda:N. auto is a GPU if there is one.",
)


def target_options(command: F) -> F:
    """`--backend`, `--device` and `--precision`, for a command that runs a model."""
    for decorator in (
        click.option("--precision", metavar="NAME", default="fp32", show_default=True, help="fp32, bf16 or int8."),
        device_option,
        click.option("--backend", metavar="NAME", default="auto", show_default=True, help="See core list-backends."),
    ):
        command = decorator(command)
    return command


def architecture_options(command: F) -> F:
    """The argument ARCH, and the options that `layerline.check` takes."""
    return click.argument("arch")(reading_options(command))


def reading_options(command: F) -> F:
    for decorator in (
        click.option(
            "--set", "variables", metavar="NAME=V", multiple=True, callback=_parse_variables, help="Define a variable."
        ),
        input_option,
        dialect_option,
        click.option("--nlabel", type=click.IntRange(1), metavar="N", help="The number of output classes, NLABEL."),
        click.option("--nfeat", type=click.IntRange(1), metavar="N", help="The number of input features, NFEAT."),
    ):
        command = decorator(command)
    return command


def _parse_variables(ctx: click.Context, parameter: click.Parameter, settings: tuple[str, ...]) -> dict[str, str]:
    pairs = [setting.partition("=") for setting in settings]
    if not all(name and value for name, _, value in pairs):
        raise click.BadParameter("write NAME=VALUE")
    return {name.strip(): value for name, _, value in pairs}
