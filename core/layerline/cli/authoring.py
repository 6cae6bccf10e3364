"""`core new-plugin` and `core check-plugin`."""

import shlex
import sys
import textwrap
from collections import Counter
from itertools import groupby
from pathlib import Path

import attrs
import click

from ..scaffold.package import write_package
from ..text import printable
from .options import json_option
from .output import print_json


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--block", is_flag=True, help="Write the keyword as text, with no Python maths.")
@click.option("--activation", is_flag=True, help="Add an activation.")
@click.option("--reader", is_flag=True, help="Add a reader.")
@click.option("--backend", is_flag=True, help="Add a backend.")
@click.option("--stateful", is_flag=True, help="Make the layer one that keeps state from step to step.")
def new_plugin(folder: Path, block: bool, stateful: bool, **parts: bool) -> None:
    """Write a small package with a layer, its test and a README."""
    if block and stateful:
        raise click.UsageError("--stateful does not go with --block, whose lines bring their own state")
    names = write_package(
        folder, [part for part, wanted in sorted(parts.items()) if wanted], block=block, stateful=stateful
    )
    steps = [
        f"wrote the plugin {names['name']}, with the keyword {names['token']}; next:",
        f"pip install -e {shlex.quote(str(folder if folder.is_absolute() else f'./{folder}'))}",
        f"core explain {names['token']}",
        f"core check-plugin {names['name']}",
    ]
    click.echo(printable("\n    ".join(steps)))


@click.command()
@click.argument("name")
@click.option(
    "--backend", "backends", metavar="NAME", multiple=True, help="Run layers on this backend.  [default: all]"
)
@click.option("--no-backends", is_flag=True, help="Run layers on no backend, which is quicker.")
@json_option
def check_plugin(name: str, backends: tuple[str, ...], no_backends: bool, as_json: bool) -> None:
    """Find the faults in an installed plugin."""
    from .. import testing

    findings = []
    every = testing.check_plugin(name, backends=() if no_backends else backends or None)
    for subject, group in groupby(every, lambda finding: finding.subject):
        own = list(group)
        findings += own
        if as_json:
            continue
        failed = any(finding.outcome == "failed" for finding in own)
        inputs = next((f"  {f.message}" for f in own if (f.check, f.outcome) == ("line", "passed")), "")
        verdict = click.style("FAIL" if failed else "ok  ", fg="red" if failed else "green")
        click.echo(verdict + printable(f" {subject}{inputs}"))
        for finding in own:
            if finding.outcome == "failed" or (finding.outcome == "skipped" and not failed):
                text = f"{finding.check}{' skipped' if finding.outcome == 'skipped' else ''}: {finding.message}"
                click.echo(textwrap.indent(printable(text), " " * 7))
    counts = Counter(finding.outcome for finding in findings)
    if as_json:
        print_json([attrs.asdict(finding) for finding in findings])
    else:
        click.echo(f"\n{counts['passed']} checks passed, {counts['failed']} failed, {counts['skipped']} skipped")
    sys.exit(1 if counts["failed"] else 0)
