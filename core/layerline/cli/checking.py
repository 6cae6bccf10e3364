"""`core check`."""

import sys
from typing import Any

import attrs
import click

from .. import api
from ..analysis.report import Report
from ..errors import Error
from ..text import counted
from .options import architecture_options, json_option
from .output import print_json


@click.command()
@architecture_options
@click.option("--strict", is_flag=True, help="Treat warnings as errors.")
@click.option("--expand", is_flag=True, help="Show every round of a loop, and the lines inside blocks.")
@json_option
def check(arch: str, strict: bool, expand: bool, as_json: bool, **options: Any) -> None:
    """Check an architecture, and show its shapes, parameters and reach in time."""
    try:
        report = check_file(arch, options)
    except Error as error:
        if not as_json:
            raise
        print_json(api.failure_report(error, arch).as_json() | {"params": None})
        sys.exit(1)
    if strict:
        report = attrs.evolve(report, diagnostics=tuple(attrs.evolve(d, severity="error") for d in report.diagnostics))
    if as_json:
        print_json(report.as_json())
    else:
        if report.ok:
            heading, _, rest = report.table(expand=expand).partition("\n")
            click.echo(f"{click.style(heading, bold=True)}\n{rest}")
        for diagnostic in report.diagnostics:
            click.echo(str(diagnostic), err=True)
        if len(report.errors) > 1:
            click.echo(counted(len(report.errors), "error"), err=True)
    sys.exit(0 if report.ok else 1)


def check_file(arch: str, options: dict[str, Any]) -> Report:
    report = api.check(arch, **options)
    if report.ok and not report.input.known:
        raise Error("the input's shape is unknown; pass --nfeat N, or --input with all four sizes", place=arch)
    return report
