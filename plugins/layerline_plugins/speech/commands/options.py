"""The options that `core transcribe`, `core test` and `core align` share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import attrs
import click

import layerline
from layerline import Error
from layerline.cli.options import target_options
from layerline.files import StrPath

from ..decoding.beam_settings import Beam

if TYPE_CHECKING:
    from ..assembling import Options

F = TypeVar("F", bound=Callable[..., Any])

_BEAM_FIELDS = attrs.fields_dict(Beam)


class FlagsCommand(click.Command):
    """A command that takes Flashlight's booleans, both as `--logadd` and as `--logadd=false`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        switches = [f"--{name}" for name, field in _BEAM_FIELDS.items() if field.type is bool]
        return super().parse_args(ctx, [f"{word}=true" if word in switches else word for word in args])


def network_options(command: F) -> F:
    """The options that decide how audio becomes emissions."""
    decorators = [
        click.option("--tokens", metavar="FILE", help="The tokens file, which a bare checkpoint needs."),
        click.option("--dialect", metavar="NAME", help="A checkpoint's dialect, such as cpc or rasr."),
        click.option("--language", metavar="CODE", help="The language, for a model that has several, such as Whisper."),
        click.option("--json", "as_json", is_flag=True, help="Print JSON."),
        target_options,
        click.option(
            "--batchsize", type=click.IntRange(1), default=32, metavar="N", help="The most recordings a batch."
        ),
        click.option(
            "--segmenter", metavar="NAME", help="voice, pauses, none or a plugin's.  [default: the model's own]"
        ),
        click.option("--segment", type=float, metavar="SECONDS", help="The longest piece that audio is cut into."),
        click.option("--pause", type=float, metavar="SECONDS", help="Cut all audio at every silence this long."),
        click.option("--channel", type=click.IntRange(0), metavar="N", help="Use one channel, counting from 0."),
    ]
    return _decorated(command, decorators)


def model_options(command: F) -> F:
    """Those, and the options of decoding."""
    decorators = [
        click.option("--decoder", metavar="NAME", help="greedy, beam or a plugin's.  [default: the model's own]"),
        click.option("--greedy", is_flag=True, help="Decode greedily, whatever options of the beam search there are."),
        click.option(
            "--task", type=click.Choice(["transcribe", "translate"]), help="For Whisper: into English or not."
        ),
        click.option("--flagsfile", metavar="FILE", help="A flags file for Flashlight's decoder."),
        *map(_beam_option, _BEAM_FIELDS.values()),
    ]
    return network_options(_decorated(command, decorators))


def _decorated(command: F, decorators: list[Any]) -> F:
    for decorator in reversed(decorators):
        command = decorator(command)
    return command


def files_read(model: str, options: "Options", *others: str | None) -> list[StrPath | None]:
    """The files that a command reads, beside its recordings."""
    beam = options.get("beam")
    return [model, *Path(model).glob("*"), options.get("tokens"), *([beam.lexicon, beam.lm] if beam else []), *others]


def options_from(values: dict[str, Any]) -> "Options":
    """The options for Python. Any flag of the beam search turns it on."""
    if path := values.pop("flagsfile"):
        answers = layerline.default_plugins().call("decoding_options", path=path)
        if not answers:
            raise Error("no installed plugin reads such a file of options", place=path)
        values |= {name: value for name, value in answers[0].items() if values[name] is None}
        if faults := [fault for value in values.values() if isinstance(value, Error) for fault in value.diagnostics]:
            raise Error(*faults)
    if values.pop("greedy"):
        if values["decoder"] not in (None, "greedy"):
            raise click.UsageError(f"--greedy does not go with --decoder {values['decoder']}")
        values["decoder"] = "greedy"
    given = {name: value for name in _BEAM_FIELDS if (value := values.pop(name)) not in (None, "")}
    try:
        values["beam"] = Beam(**given) if given else None
    except Error as error:
        raise click.UsageError(str(error)) from None
    return values  # type: ignore[return-value]


def _beam_option(field: "attrs.Attribute[Any]") -> Callable[[F], F]:
    kind = field.type if field.type in (int, float, bool) else str
    metavar = "|".join(field.metadata["choices"]) or {str: "FILE", int: "N", float: "X", bool: "true|false"}[kind]
    default = "" if not isinstance(field.default, kind) else f"  [default: {str(field.default).lower()}]"
    return click.option(f"--{field.name}", type=kind, metavar=metavar, help=field.metadata["help"] + default)
