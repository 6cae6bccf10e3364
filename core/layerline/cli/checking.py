"""`core check`."""

import sys
from pathlib import Path
from typing import Any, cast

import attrs
import click

from .. import api
from ..analysis.report import Report
from ..errors import Error
from ..text import counted, printable
from .options import json_option, reading_options
from .output import print_json, print_with_heading


@click.command()
@click.argument("arch", nargs=-1, required=True)
@reading_options
@click.option("--strict", is_flag=True, help="Treat warnings as errors.")
@click.option("--expand", is_flag=True, help="Show every round of a loop, and the lines inside blocks.")
@click.option("--fix", is_flag=True, help="First apply the fixes that are certain, in place.")
@click.option("-q", "--quiet", is_flag=True, help="Leave out the table.")
@json_option
def check(
    arch: tuple[str, ...], strict: bool, expand: bool, fix: bool, quiet: bool, as_json: bool, **options: Any
) -> None:
    """Check architectures, and show their shapes, parameters and reach in time.

    For several files, --json gives a list.
    """
    results, failed = [], False
    for path in arch:
        try:
            if fix:
                _fix(Path(path), cast(api.Options, options))
            report = check_file(path, options)
        except Error as error:
            if len(arch) == 1 and not as_json:
                raise
            results.append(api.failure_report(error, path).as_json() | {"params": None})
            if not as_json:
                click.echo(str(error.at(path)), err=True)
            failed = True
            continue
        if strict:
            errors = tuple(attrs.evolve(own, severity="error") for own in report.diagnostics)
            report = attrs.evolve(report, diagnostics=errors)
        failed |= not report.ok
        if as_json:
            results.append(report.as_json())
        else:
            if report.ok and not quiet:
                _print_table(report, expand, has_title=len(arch) > 1)
            _print_diagnostics(report)
    if as_json:
        print_json(results if len(arch) > 1 else results[0])
    sys.exit(int(failed))


def check_file(arch: str, options: dict[str, Any]) -> Report:
    report = api.check(arch, **options)
    if report.ok and not report.input.known:
        raise Error("the input's shape is unknown; pass --nfeat N, or --input with all four sizes", place=arch)
    return report


def _print_table(report: Report, expand: bool, has_title: bool) -> None:
    if has_title:
        click.echo(printable(f"\n{report.architecture.name}"))
    print_with_heading(report.table(expand=expand))


def _print_diagnostics(report: Report) -> None:
    for diagnostic in report.diagnostics:
        click.echo(str(diagnostic), err=True)
    if len(report.errors) > 1:
        click.echo(counted(len(report.errors), "error"), err=True)


def _fix(path: Path, options: api.Options) -> None:
    from ..editor.fixing import fixed
    from ..editor.rewriting import exact_text, rewrite

    result = fixed(exact_text(path), str(path), options)
    if result.mended:
        rewrite(path, result.text)
    for error in result.mended:
        click.echo(printable(f"{error.place}: fixed: {error.message}; {error.help}"), err=True)
    for error in result.doubted:
        reason = "the size here follows from --nfeat, --nlabel, --input or --set, which may be what is wrong"
        click.echo(printable(f"{error.place}: not fixed: {reason}"), err=True)
