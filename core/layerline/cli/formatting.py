"""`core fmt`."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from ..editor.formatting import formatted
from ..editor.rewriting import exact_text, rewrite
from ..errors import Error
from ..limits import MAX_TEXT_BYTES
from ..registry.plugins import default_plugins
from ..registry.registry import DEFAULT_DIALECT
from ..text import printable
from .options import dialect_option
from .streams import output_to_stderr

_STANDARD_INPUT = "<stdin>"


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--check", is_flag=True, help="Change nothing, and exit with 1 if a file would change.")
@dialect_option
def fmt(paths: tuple[str, ...], check: bool, dialect: str | None) -> None:
    """Indent blocks and align comments, in place.

    A folder stands for the .arch files in and below it. With -, standard input goes to standard output.
    """
    plugins, failed = default_plugins(), False
    # This loads the keywords, and what a plugin prints must not become part of a formatted text.
    with output_to_stderr():
        dialect = plugins.dialect(dialect or DEFAULT_DIALECT)
    for path in _files(paths):
        try:
            before = exact_text(path) if path else _standard_input()
            after = formatted(before, str(path or _STANDARD_INPUT), plugins, dialect)
            if not (path or check):
                click.echo(after.encode(), nl=False)
            elif after != before:
                if path and not check:
                    rewrite(path, after)
                click.echo(printable(f"{'would format' if check else 'formatted'} {path or _STANDARD_INPUT}"))
                failed |= check
        except Error as error:
            click.echo(str(error), err=True)
            failed = True
    sys.exit(int(failed))


def _files(paths: Iterable[str]) -> Iterator[Path | None]:
    for name in paths:
        path = Path(name)
        if not path.is_dir():
            yield None if name == "-" else path
            continue
        for found in sorted(filter(Path.is_file, path.rglob("*.[aA][rR][cC][hH]"))):
            if not any(part.startswith(".") for part in found.relative_to(path).parts):
                yield found


def _standard_input() -> str:
    data = sys.stdin.buffer.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise Error(f"the text is larger than the limit of {MAX_TEXT_BYTES // 2**20} MiB", place=_STANDARD_INPUT)
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise Error("this is not UTF-8 text", place=_STANDARD_INPUT) from None
