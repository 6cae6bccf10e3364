"""The options that `core transcribe` and `core test` share."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import attrs
import click

from layerline import Error
from layerline.text import listed

from .beam_settings import Beam
from .training.flagsfile import read_flags

if TYPE_CHECKING:
    from .transcriber import Options

F = TypeVar("F", bound=Callable[..., Any])

_BEAM_FIELDS = attrs.fields_dict(Beam)
_OLD_NAMES = {"silweight": "silscore", "unkweight": "unkscore", "beamscore": "beamthreshold"}


class FlagsCommand(click.Command):
    """A command that takes Flashlight's booleans, both as `--logadd` and as `--logadd=false`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        switches = [f"--{name}" for name, field in _BEAM_FIELDS.items() if field.type is bool]
        return super().parse_args(ctx, [f"{word}=true" if word in switches else word for word in args])


def model_options(command: F) -> F:
    decorators = [
        click.option("--tokens", metavar="FILE", help="The tokens file, which a bare checkpoint needs."),
        click.option("--dialect", metavar="NAME", help="A checkpoint's dialect, such as cpc or rasr."),
        click.option("--json", "as_json", is_flag=True, help="Print JSON."),
        click.option("--backend", metavar="NAME", default="auto", show_default=True, help="See core list-backends."),
        click.option("--precision", metavar="NAME", default="fp32", show_default=True, help="fp32, bf16 or int8."),
        click.option(
            "--batchsize", type=click.IntRange(1), default=32, metavar="N", help="The most recordings a batch."
        ),
        click.option("--segment", type=float, metavar="SECONDS", help="Cut longer audio at pauses.  [default: 40]"),
        click.option("--pause", type=float, metavar="SECONDS", help="Cut all audio at every silence this long."),
        click.option("--flagsfile", metavar="FILE", help="A flags file for Flashlight's decoder."),
        *map(_beam_option, _BEAM_FIELDS.values()),
    ]
    for decorator in reversed(decorators):
        command = decorator(command)
    return command


def options_from(values: dict[str, Any]) -> "Options":
    """The options for Python. Any flag of the beam search turns it on."""
    if path := values.pop("flagsfile"):
        values |= {name: value for name, value in _file_options(path).items() if values[name] is None}
    given = {name: value for name in _BEAM_FIELDS if (value := values.pop(name)) not in (None, "")}
    try:
        values["beam"] = Beam(**given) if given else None
    except Error as error:
        raise click.UsageError(str(error)) from None
    return values  # type: ignore[return-value]


def _file_options(path: str) -> dict[str, Any]:
    flags, context = read_flags([f"--flagsfile={path}"]), click.get_current_context()
    kinds = {parameter.name: parameter.type for parameter in context.command.params}
    options, unused = {}, []
    for flag in flags.given.values():
        name = _OLD_NAMES.get(flag.name, flag.name)
        if name in _BEAM_FIELDS and flag.value:
            try:
                options[name] = kinds[name].convert(flag.value, None, context)
            except click.BadParameter as error:
                raise Error(flag.fault(f"--{flag.name}: {error.message}")) from None
        elif name not in (*_BEAM_FIELDS, "tokens", "tokensdir"):
            unused.append(f"--{name}")
    if unused:
        note = f"{path}: no use is made of {listed(unused)}; the model and the data are arguments here"
        warnings.warn(note, stacklevel=2)
    return options | ({"tokens": Path(flags.text("tokensdir"), flags.text("tokens"))} if flags.text("tokens") else {})


def _beam_option(field: "attrs.Attribute[Any]") -> Callable[[F], F]:
    kind = type(field.default) if field.default is not None else str
    metavar = "|".join(field.metadata["choices"]) or {str: "FILE", int: "N", float: "X", bool: "true|false"}[kind]
    default = "" if field.default is None else f"  [default: {str(field.default).lower()}]"
    return click.option(f"--{field.name}", type=kind, metavar=metavar, help=field.metadata["help"] + default)
