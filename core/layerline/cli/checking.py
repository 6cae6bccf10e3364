"""`core check`."""

import sys
from collections.abc import Iterator
from typing import Any

import attrs
import click

from .. import api
from ..analysis.report import Report
from ..analysis.steps import Step
from ..analysis.timing import by_reason
from ..errors import Error
from ..text import counted, printable, shortened
from .options import architecture_options, json_option
from .output import print_columns, print_json


@click.command()
@architecture_options
@click.option("--strict", is_flag=True, help="Treat warnings as errors.")
@json_option
def check(arch: str, strict: bool, as_json: bool, **options: Any) -> None:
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
            _print_layers(report)
            click.echo(printable("\n".join(["", *_summary_lines(report)])))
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


def _print_layers(report: Report) -> None:
    rows = [("", "input", str(report.input), "")]
    rows += [
        (str(step.line), _line_text(step), str(step.shape), f"{step.params:,}" if step.params else "")
        for step in report.layers
    ]
    print_columns(("line", "layer", "output", "parameters"), rows, right=(0, 3))


def _line_text(step: Step) -> str:
    return shortened(step.place.rewritten(step.place.word), 48)


def _summary_lines(report: Report) -> Iterator[str]:
    timing = report.timing

    def frames(count: int | None) -> str:
        return "unknown" if count is None else counted(count, "frame")

    whole = (
        " (through the windowed layers)"
        if timing.receptive_field and (timing.obstacles or timing.unbounded_past)
        else ""
    )
    yield f"parameters       {report.params:,}"
    yield f"stride           {timing.stride or 'unknown'}"
    yield f"receptive field  {frames(timing.receptive_field)}{whole}"
    yield f"look-ahead       {frames(timing.lookahead)}{whole}"
    yield f"shortest input   {frames(timing.shortest)}"
    if timing.longest is not None:
        yield f"longest input    {frames(timing.longest)}"
    yield f"streamable       {'yes' if timing.streamable else 'no'}" + (
        ", with a past that has no bound" if timing.streamable and timing.unbounded_past else ""
    )
    yield from (f"  {line}" for line in by_reason(timing.unbounded_past if timing.streamable else timing.obstacles))
