"""What a run shows while it works: a bar on a terminal, and a line for each report."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from layerline.text import printable

from ..tasks.numbers import ERRORS
from .run_folder import Record

_FORMATS = {"loss": "{:.4f}", "perplexity": "{:.2f}"} | dict.fromkeys(ERRORS, "{:.4g}")


class Advance(Protocol):
    def __call__(self, remark: str = "") -> None: ...


class Display:
    def __init__(self, *, silent: bool) -> None:
        self._silent = silent

    def say(self, line: str) -> None:
        if not self._silent:
            # While the bar is shown, rich stands in for sys.stderr to keep lines above it. click would write past it.
            sys.stderr.write(f"{printable(line)}\n")
            sys.stderr.flush()

    @contextmanager
    def bar(self, title: str, total: int | None, done: int = 0) -> Iterator[Advance]:
        console = Console(stderr=True)
        if self._silent or not console.is_terminal:
            yield lambda remark="": None
            return
        columns = TextColumn(title), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
        remarks = TextColumn("{task.description}", markup=False)
        with Progress(*columns, remarks, console=console, transient=True, refresh_per_second=2) as progress:
            task = progress.add_task("", total=total, completed=done)
            yield lambda remark="": progress.update(task, advance=1, description=remark)


def report_line(record: Record) -> str:
    parts = [f"epoch {record['epoch']}", f"update {record['update']}", f"lr {record['lr']:.3g}"]
    parts.append(_format_figures({"loss": record["loss"]}))
    parts += [f"{name}: {_format_figures(figures)}" for name, figures in record["valid"].items()]
    if record["skipped"]:
        parts.append(f"{record['skipped']} skipped")
    return " | ".join([*parts, f"{record['seconds']:.0f} s"])


def _format_figures(figures: Record) -> str:
    return " ".join(
        f"{name} " + ("-" if value is None else _FORMATS.get(name, "{:.2f}%").format(value))
        for name, value in figures.items()
    )
