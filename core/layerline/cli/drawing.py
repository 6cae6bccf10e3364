"""`core draw`."""

from pathlib import Path
from typing import Any

import click

from ..drawing.svg import svg_of
from ..files import refuse_input_as_output, writing_file
from .checking import check_file
from .options import architecture_options, overwrite_option


def _svg_path(ctx: click.Context, parameter: click.Parameter, path: str) -> str:
    if Path(path).suffix.lower() != ".svg":
        raise click.BadParameter("the drawing is SVG, so the name must end in .svg")
    return path


@click.command()
@architecture_options
@click.option("-o", "--output", metavar="FILE.svg", required=True, callback=_svg_path, help="The file to write.")
@overwrite_option
def draw(arch: str, output: str, overwrite: bool, **options: Any) -> None:
    """Draw an architecture as SVG, with shapes, parameters and skip connections."""
    refuse_input_as_output(output, [arch])
    report = check_file(arch, options)
    report.raise_errors()
    for warning in report.diagnostics:
        click.echo(str(warning), err=True)
    with writing_file(output, overwrite=overwrite) as staging:
        staging.write_text(svg_of(report), encoding="utf-8", newline="")
