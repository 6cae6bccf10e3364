"""The command group. Each command is imported only when it is run."""

import io
import pkgutil
import re
import sys
import warnings
from typing import Any

import click

from ..cpus import limit_threads_to_quota
from ..diagnostics import Diagnostic, render
from ..errors import DiagnosticWarning, Error, PluginError
from ..registry.discovery import ignore_damaged_entry_points
from ..registry.plugins import default_plugins
from ..text import closest, printable
from .streams import output_to_stderr

_SEVERITY = re.compile(r"^(.*: )?(error|warning): ")
_COMMANDS = {
    "cache": "caching:cache",
    "check": "checking:check",
    "draw": "drawing:draw",
    "edit": "editing:edit",
    "explain": "explaining:explain",
    "fmt": "formatting:fmt",
    "import": "importing:import_checkpoint",
    "list": "listing:list_kind",
    "list-activations": "listing:list_activations",
    "list-backends": "listing:list_backends",
    "list-layers": "listing:list_layers",
    "list-plugins": "listing:list_plugins",
    "list-readers": "listing:list_readers",
    "lsp": "serving:lsp",
    "new-plugin": "authoring:new_plugin",
    "check-plugin": "authoring:check_plugin",
    "profile": "profiling:profile",
}
# These came after the first release, so a plugin may have had the name before.
_GIVING_WAY = ("cache", "edit", "fmt", "list", "lsp", "profile")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*_COMMANDS, *default_plugins().registry("commands")})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name in _COMMANDS and not (cmd_name in _GIVING_WAY and _is_claimed(cmd_name)):
            command = pkgutil.resolve_name(f"{__package__}.{_COMMANDS[cmd_name]}")
        elif cmd_name in self.list_commands(ctx):
            command = default_plugins().registry("commands")[cmd_name]
        else:
            close = "".join(f" Did you mean {name!r}?" for name in closest(cmd_name, self.list_commands(ctx))[:1])
            ctx.fail(printable("\n".join([f"No such command {cmd_name!r}.{close}", *default_plugins().problems()])))
        if not isinstance(command, click.Command):
            raise PluginError(f"the target of the command {cmd_name} is not a click command")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        entries = default_plugins().registry("commands").entries()
        summaries = {
            entry.name: printable(entry.summary) for entry in sorted(entries, key=lambda own: not own.gives_way)
        }
        summaries |= {name: self.get_command(ctx, name).get_short_help_str(100) for name in _COMMANDS}
        with formatter.section("Commands"):
            formatter.write_dl(sorted(summaries.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (Error, OSError) as error:
            for diagnostic in (error if isinstance(error, Error) else Error(str(error))).diagnostics:
                _show(diagnostic)
            sys.exit(1)


def _is_claimed(command: str) -> bool:
    """Whether a plugin has this command. What plugins print as they load stays out of an editor's stream."""
    with output_to_stderr():
        return command in default_plugins().registry("commands")


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    diagnostic = message.diagnostic if isinstance(message, DiagnosticWarning) else None
    _show(diagnostic or Diagnostic("note", None, str(message)))


def _show(diagnostic: Diagnostic) -> None:
    # A stranger's plugin may give its place and severity as part of a plain message.
    preformatted = diagnostic.place is None and _SEVERITY.search(diagnostic.message)
    click.echo(render(diagnostic, with_severity=not preformatted), err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="layerline", prog_name="Layerline")
def core() -> None:
    """Check, build and run networks that are written with one layer a line."""


def main() -> None:
    # On Windows, output that goes to a file or a pipe would otherwise be in a code page that lacks most letters.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    limit_threads_to_quota()
    ignore_damaged_entry_points()
    core(prog_name="core")
