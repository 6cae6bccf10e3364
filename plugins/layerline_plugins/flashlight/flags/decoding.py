"""A flags file for Flashlight's decoder, as options of `core transcribe` and `core test`."""

import warnings
from pathlib import Path
from typing import Any

import attrs
import click

from layerline import Error
from layerline.text import listed

from ...speech import Beam
from .parsing.known_flags import KNOWN
from .parsing.reading import Flags, file_flags, skip_unknown, why_unfilled

_OLD_NAMES = {"silweight": "silscore", "unkweight": "unkscore", "beamscore": "beamthreshold"}
_TYPES: dict[object, Any] = {bool: click.BOOL, int: click.INT, float: click.FLOAT}


def decoding_options(path: str) -> dict[str, Any]:
    flags, fields = Flags(file_flags(path)), attrs.fields_dict(Beam)
    options, unused = dict[str, Any](), []
    for flag in flags.given.values():
        name = _OLD_NAMES.get(flag.name, flag.name)
        if flag.name not in KNOWN:
            skip_unknown(flag, {*fields, *_OLD_NAMES, "tokens", "tokensdir"})
        elif name in (*fields, "tokens", "tokensdir") and (reason := why_unfilled(flag)):
            options[name.removesuffix("dir")] = Error(reason, place=flag.place)
        elif name in fields and flag.value:
            try:
                options[name] = _TYPES.get(fields[name].type, click.STRING).convert(flag.value, None, None)
            except click.BadParameter as error:
                raise Error(f"--{flag.name}: {error.message}", place=flag.place) from None
        elif name not in (*fields, "tokens", "tokensdir"):
            unused.append(f"--{name}")
    if unused:
        note = f"{path}: no use is made of {listed(unused)}; the model and the data are arguments here"
        warnings.warn(note, stacklevel=2)
    tokens = options.pop("tokens", None) or Path(flags.text("tokensdir"), flags.text("tokens"))
    return options | ({"tokens": tokens} if flags.text("tokens") else {})
