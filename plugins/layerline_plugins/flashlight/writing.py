"""Lines as architecture text, spelt by the grammar of the installed keywords."""

import typing
from collections.abc import Iterable, Iterator
from typing import Any

import attrs

from layerline import Layer, Many, Plugins, Registry, UnknownNameError

from .cursor import Refusal
from .lines import Holder, Line, Setting

_MOST_VALUES = 64


def ours(token: str, plugins: Plugins) -> str:
    """A keyword that gives way to other plugins', written so that it means the standard one."""
    return f"standard:{token}" if len(plugins.table("layers").get(token.casefold(), [])) > 1 else token


def text_of(lines: Iterable[Line], layers: Registry[type[Layer]]) -> str:
    return "".join(f"{text}\n" for line in lines for text in _text_lines(line, layers))


def _text_lines(line: Line, layers: Registry[type[Layer]]) -> Iterator[str]:
    try:
        fields = {field.name.strip("_"): field for field in attrs.fields(layers[line.token]) if field.init}
    except UnknownNameError as error:
        raise Refusal(*error.diagnostics) from None
    if lacking := [name for name in line.settings if name not in fields]:
        raise Refusal(f"the setting {lacking[0]}={line.settings[lacking[0]]} has no argument on a {line.token} line")
    if long := [
        name for name, value in line.settings.items() if isinstance(value, tuple) and len(value) > _MOST_VALUES
    ]:
        raise Refusal(f"the setting {long[0]} of a {line.token} line has more than {_MOST_VALUES} values")
    own = " ".join([line.token, *_words(line, fields)])
    held = [text for inner in line.lines for text in _text_lines(inner, layers)] if isinstance(line, Holder) else []
    if any(_is_rest_of_line(field.type) for field in fields.values()):
        yield " ".join([own, *held])
    else:
        yield from (own, *(f"  {text}" for text in held))


def _is_rest_of_line(hint: object) -> bool:
    return Layer is (typing.get_args(hint)[0] if typing.get_origin(hint) is typing.Annotated else hint)


def _words(line: Line, fields: "dict[str, attrs.Attribute[Any]]") -> Iterator[str]:
    """Arguments at the end that have their default are left out, as people write them, but not the axes of V or RO."""
    values: dict[str, Any] = {name: line.settings.get(name, field.default) for name, field in fields.items()}
    needed = [name for name in fields if name in line.settings and values[name] != fields[name].default]
    positional = [name for name, field in fields.items() if not field.kw_only]
    while positional and positional[-1] not in needed and line.token not in ("V", "RO"):
        positional.pop()
    for name in positional:
        if values[name] is attrs.NOTHING:
            raise Refusal(f"the importer gave no {name} for a {line.token} line")
        marks = typing.get_args(fields[name].type)
        yield _format_value(values[name], "," if any(isinstance(mark, Many) and mark.commas for mark in marks) else " ")
    yield from (f"{name}={_format_value(values[name], ',')}" for name in needed if fields[name].kw_only)


def _format_value(value: Setting, separator: str) -> str:
    if isinstance(value, tuple):
        return separator.join(map(str, value))
    return value if isinstance(value, str) else repr(value + 0).removesuffix(".0")
