"""Flags from files and the command line, each with the place where it was written."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import attrs
import click

import layerline
from layerline import Diagnostic, Error, Place
from layerline.files import StrPath, read_text
from layerline.text import closest, listed, printable, shortened

from .known_flags import IRRELEVANT, KNOWN, OLD_STYLE, PATHS, SUPPORTED, SWITCHES, UNSUPPORTED
from .unknown import flag_meant_by
from .values import FlagValues

DEFAULTS = "the defaults"
"""The source of flags that were chosen for the user."""

_MOST_BYTES = 2**20
_MOST_FAULTS = 20
# Word processors and web pages turn two hyphens into a dash.
_FLAG = re.compile(r"(?:--?|[\u2013\u2014]-?)(?P<name>[^\W\d][\w-]*+)(?:\s*+=(?P<value>.*)|\s++(?P<spaced>.+))?", re.S)
_QUOTED = re.compile(r"""(["'])(.*)\1""")
_COMMENT = re.compile(r"""(=\s*+(?:"[^"]*+"|'[^']*+'))|(?:^|\s)#.*""")
_NEXT_FLAG = re.compile(r"\s(?=--[a-z_]\w*+(?:=|\s|$))")
_PLACEHOLDER = re.compile(r"(?:^|[/,:])(\[[^\[\]/]++\])(?=/|,|$)")
_MODES = {"continue": "rundir", "fork": "init"}
_LENGTHS = ("iter", "epochs")
_EFFECTIVE = SUPPORTED | UNSUPPORTED.keys()


@attrs.frozen
class Flag:
    """`place` is a file and line, or the model that the flag comes from, or None on the command line."""

    name: str
    value: str
    place: Place | None = None


class Flags(FlagValues):
    """The flags in force. Of two with one name the later wins, and so does the later of `iter` and `epochs`."""

    def __init__(self, flags: Iterable[Flag]) -> None:
        self.given: dict[str, Flag] = {}
        for flag in flags:
            for name in _LENGTHS if flag.name in _LENGTHS and flag.value else ():
                self.given.pop(name, None)
            self.given[flag.name] = flag
        self.values: dict[str, str] = {name: flag.value for name, flag in self.given.items() if _is_supported(flag)}
        self.ignored = [name for name in self.given if name not in self.values]

    def over(self, earlier: Mapping[str, object], source: StrPath) -> "Flags":
        """These flags, with those of a saved model or run for the names that they do not set."""
        below = [Flag(name, str(value), Place(source)) for name, value in earlier.items()]
        # An empty value asks for the default, so it must not hide one.
        above = (flag for flag in self.given.values() if flag.value or source != DEFAULTS or flag.name not in earlier)
        return Flags([*below, *above])

    def with_value(self, name: str, value: str) -> "Flags":
        return Flags([*self.given.values(), attrs.evolve(self.given[name], value=value)])

    @property
    def has_flashlight_file(self) -> bool:
        """Whether some flags stand in a file that Flashlight could have run, which no file with `columns` is."""
        return bool(set(map(self._file, self.given)) - {None, self._file("columns")})

    def without(self, name: str) -> "Flags":
        return Flags(flag for flag in self.given.values() if flag.name != name)

    def in_file_of_2019(self, name: str) -> bool:
        """Whether the flag stands in a file that has `listdata`, which was gone by March 2020."""
        return self._file(name) is not None and self._file(name) == self._file("listdata")

    def in_new_file(self, name: str) -> bool:
        """Whether the flag stands in a file that is for Flashlight 0.3 or later."""
        return self._file(name) is not None and not self.in_old_file(name)

    def in_old_file(self, name: str) -> bool:
        """Whether the flag stands in a file that has flags of Flashlight before 2021."""
        file = self._file(name)
        return file is not None and any(self._file(old) == file for old in OLD_STYLE)

    def _file(self, name: str) -> str | None:
        place = self.given[name].place if name in self.given else None
        return place.file if place and place.line else None

    def error(self, name: str, reason: str) -> Error:
        error, place = super().error(name, reason), self.given[name].place if name in self.given else None
        return error.at(place) if place else error


def read_flags(arguments: Sequence[str]) -> Flags:
    """The flags of a command line and of the files that it names. Those that cannot be used are refused together."""
    own = list(_command_line(arguments))
    for name in ("set", "auxloss"):
        if values := [flag.value for flag in own if flag.name == name]:
            own.append(Flag(name, ",".join(values)))
    files = [flag.value for flag in own if flag.name in ("flagsfile", "flagfile") and flag.value]
    written = [flag for file in files for flag in file_flags(file)]
    flags = Flags([*written, *(flag for flag in own if flag.name not in ("flagsfile", "flagfile"))])
    faults, strays = [], []
    for flag in flags.given.values():
        if (
            flag.place
            and flag.name not in KNOWN
            and not (flags.boolean("strict") or flag_meant_by(flag.name, _EFFECTIVE))
        ):
            strays.append(flag)
        elif message := _why_unusable(flag):
            if flag.place is None and flag.name not in KNOWN:
                raise click.UsageError(printable(message))
            faults.append(Diagnostic("error", flag.place, message))
        if len(faults) == _MOST_FAULTS:
            break
    if faults:
        raise Error(*faults)
    for flag in strays:
        skip_unknown(flag, _EFFECTIVE)
    return Flags(flag for flag in flags.given.values() if flag.name in KNOWN)


def skip_unknown(flag: Flag, effective: Collection[str]) -> None:
    """Pass over an unknown name in a file, as Flashlight's recipes need, unless it looks like an `effective` flag."""
    if flag_meant_by(flag.name, effective):
        raise Error(_no_such_flag(flag, effective), place=flag.place)
    layerline.warn(_no_such_flag(flag, effective), place=flag.place, help="it is skipped, as in Flashlight")


def _no_such_flag(flag: Flag, effective: Collection[str]) -> str:
    meant = flag_meant_by(flag.name, effective)
    close = [f"--{name}" for name in ([meant] if meant else closest(flag.name, KNOWN))]
    return f"there is no flag --{shortened(flag.name)}" + (f"; did you mean {listed(close, 'or')}?" if close else "")


def _command_line(arguments: Sequence[str]) -> Iterator[Flag]:
    words = list(arguments)
    if words and words[0] in _MODES and words[1:]:
        words[:2] = [f"--{_MODES[words[0]]}={words[1]}", *(["--resume"] if words[0] == "continue" else [])]
    elif words[:1] == ["train"]:
        del words[0]
    while words:
        word = words.pop(0)
        if not (match := _FLAG.fullmatch(word)):
            advice = f"--flagsfile={word}" if os.path.isfile(word) else "--name=value"  # noqa: PTH113
            raise click.UsageError(printable(f"{shortened(word)!r} is not a flag; write {advice}"))
        name, value = _name(match["name"]), match["value"] if match["spaced"] is None else match["spaced"]
        takes_next = name not in SWITCHES or (words and words[0].lower() in ("true", "false"))
        if value is None and takes_next and words and not _FLAG.fullmatch(words[0]):
            value = words.pop(0)
        if value is None and name in (SUPPORTED | {"flagsfile"}) - SWITCHES:
            raise click.UsageError(f"--{name} needs a value")
        yield _flag(name, value, None)


def file_flags(path: str) -> Iterator[Flag]:
    for number, line in enumerate(read_text(path, max_bytes=_MOST_BYTES).split("\n"), 1):
        place = Place(path, number)
        text = _COMMENT.sub(lambda match: match[1] or "", line).strip().removesuffix("\\")
        for part in filter(None, map(str.strip, _NEXT_FLAG.split(text))):
            if not (match := _FLAG.fullmatch(part)):
                raise Error(f"{shortened(part)!r} is not a flag; write --name=value, or start with #", place=place)
            name, value = _name(match["name"]), match["value"] if match["spaced"] is None else match["spaced"]
            if value is None and name in SUPPORTED - SWITCHES:
                raise Error(f"--{name} needs a value", place=place)
            if value is not None and (quoted := _QUOTED.fullmatch(value.strip())):
                value = quoted[2]
            yield _flag(name, value, place)


def _name(written: str) -> str:
    return written.lower().replace("-", "_")


def _flag(name: str, value: str | None, place: Place | None) -> Flag:
    if value is None and name not in KNOWN and name.removeprefix("no") in SWITCHES:
        return Flag(name.removeprefix("no"), "false", place)
    return Flag(name, "true" if value is None else value.strip(), place)


def _is_supported(flag: Flag) -> bool:
    # Old files say --input=flac, where ours is a shape.
    return flag.name in SUPPORTED and (flag.name != "input" or "," in flag.value)


def _why_unusable(flag: Flag) -> str | None:
    shown = f"--{shortened(flag.name)}"
    if flag.name not in KNOWN:
        return _no_such_flag(flag, _EFFECTIVE)
    if flag.name in UNSUPPORTED and not _has_value(flag, UNSUPPORTED[flag.name][0]):
        advice = UNSUPPORTED[flag.name][1]
        return f"{shown}={shortened(flag.value)} would change the result, and is not supported; {advice}"
    return None if flag.name in IRRELEVANT else why_unfilled(flag)


def why_unfilled(flag: Flag) -> str | None:
    if placeholder := _placeholder_in(flag):
        return (
            f"--{flag.name} still holds {shortened(placeholder)}; fill it in, or give --{flag.name} on the command line"
        )
    return None


def _has_value(flag: Flag, neutral: str) -> bool:
    values = FlagValues({flag.name: flag.value})
    try:
        if neutral == "false":
            return not values.boolean(flag.name)
        return flag.value.lower() in ("", neutral) or float(flag.value) == float(neutral)
    except (Error, ValueError):
        return False


def _placeholder_in(flag: Flag) -> str | None:
    """The placeholder, such as [DATA_DST], that a recipe left in the value for its user to replace."""
    if "[...]" in flag.value:
        return "[...]"
    match = _PLACEHOLDER.search(flag.value) if flag.name in PATHS | {"lm", "lm_vocab"} else None
    is_real = match and os.path.exists(re.split("[,:]", flag.value[: match.end()])[-1])  # noqa: PTH110
    return match[1] if match and not is_real else None
