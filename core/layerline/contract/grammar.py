"""The grammar of a line, read off a layer's attrs fields."""

import inspect
import re
import types
import typing
from collections.abc import Hashable
from functools import cache
from typing import Any, TypeVar

import attrs

from ..errors import PluginError, describe
from .arguments import Lines, Many, NameIn, Range
from .join import Join
from .layer import Layer
from .names import Reference
from .wiring import Wired

M = TypeVar("M")

_TOKEN = re.compile(r"[A-Za-z][A-Za-z0-9_.-]*")
_PLAIN_VALUES = (bool, int, float, str, tuple, list, type(None))
_RESERVED = frozenset(dir(Wired)) | {"token"}


@attrs.frozen
class Argument:
    """One field of a layer. `kind` is the type of one word: int, float, bool, str, `Layer`, `Entry` or `Reference`.

    An argument of a block that is defined as text has the kind `object`.
    """

    field: "attrs.Attribute[Any]"
    kind: type
    choices: tuple[Any, ...]
    marks: tuple[object, ...]
    many: Many | None

    def mark(self, kind: type[M]) -> M | None:
        return next((mark for mark in reversed(self.marks) if isinstance(mark, kind)), None)

    @property
    def name(self) -> str:
        """The field's name, less the underscore that a Python keyword such as `in` needs."""
        return self.field.name.strip("_")

    @property
    def required(self) -> bool:
        return self.field.default is attrs.NOTHING

    @property
    def takes_lines(self) -> bool:
        return self.mark(Lines) is not None

    @property
    def takes_rest(self) -> bool:
        return self.kind is Layer and not self.takes_lines

    @property
    def default_text(self) -> str:
        default = self.field.default
        absent = self.required or default is None or isinstance(default, attrs.Factory)  # type: ignore[arg-type]
        return "" if absent else self.spell(default)

    def spell(self, value: Any) -> str:
        """The words that parse to `value`."""
        if isinstance(value, tuple):
            commas = self.field.kw_only or (self.many is not None and self.many.commas)
            return ("," if commas else " ").join(map(self.spell, value))
        if isinstance(value, bool):
            return str(int(value))
        if isinstance(value, float):
            return repr(value).removesuffix(".0")
        return str(value.name if self.mark(NameIn) else value)

    @property
    def usage(self) -> str:
        if self.takes_rest:
            return "LINE"
        if self.many and self.many.usage:
            return self.many.usage
        sign = "@" if self.kind is Reference else ""
        if self.field.kw_only:
            text = f"{self.name}={self.default_text or f'{sign}...'}"
        else:
            text = f"{sign}{self.name}{'...' if self.many else ''} {self.default_text}".strip()
        return text if self.required else f"[{text}]"

    @property
    def accepts(self) -> str:
        """What may be written, in words."""
        if self.choices:
            return "one of " + ", ".join(map(str, self.choices))
        if self.kind is Layer:
            return "the lines that follow" if self.takes_lines else "the rest of the line"
        if self.kind is Reference:
            return "@names" if self.many else "an @name"
        if self.kind is object:
            return "a number, a word or an @name"
        if named := self.mark(NameIn):
            return f"a name from `core list-{named.registry}`"
        noun = {int: "whole number", float: "number", bool: "0 or 1", str: "word"}[self.kind]
        limits = self.mark(Range) or Range()
        if limits.wording:
            return limits.wording
        ends = [f"{word} {end:,}" for word, end in (("from", limits.least), ("up to", limits.most)) if abs(end) < 1e300]
        return " ".join([noun + ("s" if self.many and self.kind is not bool else ""), *ends])


def arguments_of(layer: type[Layer]) -> tuple[Argument, ...]:
    """The arguments of a layer class, in the order of its fields."""
    if (stated := vars(layer).get("_layerline_arguments")) is not None:
        return tuple(stated)
    return _arguments(typing.cast(Hashable, layer))


@cache
def _arguments(layer: type[Layer]) -> tuple[Argument, ...]:
    return tuple(_argument_from(layer, field) for field in attrs.fields(layer) if field.init)


def arguments_on_line(layer: type[Layer]) -> list[Argument]:
    """The arguments that stand on the layer's own line, in the order in which they are written."""
    on_line = (argument for argument in arguments_of(layer) if not argument.takes_lines)
    return sorted(on_line, key=lambda argument: (argument.takes_rest, argument.field.kw_only))


def usage_of(layer: type[Layer]) -> str:
    return " ".join([layer.token, *(argument.usage for argument in arguments_on_line(layer))])


def description_of(layer: type[Layer]) -> str:
    return inspect.cleandoc(layer.__dict__.get("__doc__") or "")


def summary_of(layer: type[Layer]) -> str:
    return description_of(layer).partition("\n")[0]


def held_layers(layer: Layer) -> list[Layer]:
    """The layers written on the rest of this layer's line, or on the lines that it takes."""
    values = [getattr(layer, argument.field.name) for argument in arguments_of(type(layer)) if argument.kind is Layer]
    return [held for value in values for held in (value if isinstance(value, tuple) else [value]) if held is not None]


def validate_layer_class(layer: object) -> None:
    """Raise `PluginError` for a class that cannot be a keyword, and for the slips that attrs lets through."""
    if not (isinstance(layer, type) and issubclass(layer, Layer)):
        raise PluginError(f"{layer!r} is not a subclass of layerline.Layer")
    name = layer.__name__
    fields = attrs.fields_dict(layer)
    if "token" in fields:
        raise PluginError(f'{name}: `token: str = ...` makes the keyword an argument; write `token = "..."`')
    if not (isinstance(getattr(layer, "token", None), str) and _TOKEN.fullmatch(layer.token)):
        raise PluginError(f'{name} needs a keyword of letters and digits, such as `token = "{name.upper()}"`')
    for base in layer.__mro__[: layer.__mro__.index(Layer)]:
        _validate_attributes(layer, base)
    if taken := _RESERVED & {field.name for field in fields.values() if field.init}:
        raise PluginError(f"{name}: the field `{min(taken)}` hides something that every layer has; rename it")
    if isinstance(layer.examples, str):
        raise PluginError(f'{name}: `examples` is a tuple of lines; write `examples = ("{layer.examples}",)`')
    needs_no_module = issubclass(layer, Wired) or (issubclass(layer, Join) and layer.combine is not Join.combine)
    if layer.build is Layer.build and not (layer.within or needs_no_module):
        raise PluginError(f"{name} has no `build` method")
    positional = [a for a in arguments_of(layer) if not a.field.kw_only and not a.takes_lines]
    if greedy := [argument.name for argument in positional[:-1] if argument.many or argument.takes_rest]:
        raise PluginError(f"{name}: `{greedy[0]}` takes the rest of the line, so it must be the last positional field")


def _validate_attributes(layer: type[Layer], base: type) -> None:
    annotated = {key for cls in layer.__mro__ for key in inspect.get_annotations(cls)}
    for key, value in vars(base).items():
        if isinstance(value, _PLAIN_VALUES) and not key.startswith("_") and key not in annotated:
            raise PluginError(
                f"{layer.__name__}: `{key}` has no annotation, so it is not an argument; "
                f"write `{key}: {type(value).__name__} = {value!r}`, or annotate it as a ClassVar"
            )
    own_fields = [key for key, hint in inspect.get_annotations(base).items() if "ClassVar" not in str(hint)]
    if own_fields and issubclass(base, Layer) and "__attrs_attrs__" not in vars(base):
        raise PluginError(f"{base.__name__} has fields but no `@attrs.frozen` above the class")


def _argument_from(layer: type[Layer], field: "attrs.Attribute[Any]") -> Argument:
    where = f"{layer.__name__}: the field `{field.name}`"
    if field.type is None:
        raise PluginError(f"{where} has no annotation; write `{field.name}: int` or the like")
    hint, marks = _unwrap(_resolve_annotation(layer, field, where))
    many = None
    if typing.get_origin(hint) is tuple:
        items = typing.get_args(hint)
        if len(set(items) - {...}) != 1:
            raise PluginError(f"{where} must be a tuple of one type, such as tuple[int, ...]")
        hint, inner = _unwrap(items[0])
        marks = inner + marks
        default = Many() if ... in items else Many(len(items), len(items))
        many = next((mark for mark in marks if isinstance(mark, Many)), default)
    choices = typing.get_args(hint) if typing.get_origin(hint) is typing.Literal else ()
    argument = Argument(field, type(choices[0]) if choices else hint, choices, marks, many)
    if argument.kind is Layer and many and not argument.takes_lines:
        raise PluginError(f'{where} must say how many lines it takes: Annotated[tuple[Layer, ...], Lines("count")]')
    if argument.kind not in (int, float, bool, str, Layer, Reference) and not argument.mark(NameIn):
        raise PluginError(
            f"{where} must be an int, float, bool, str, Literal, Layer or Reference, or a tuple of one of those"
        )
    return argument


def _resolve_annotation(layer: type[Layer], field: "attrs.Attribute[Any]", where: str) -> Any:
    if not isinstance(field.type, str):
        return field.type
    owner = next(cls for cls in layer.__mro__ if field.name in inspect.get_annotations(cls))
    holder = type("Holder", (), {"__annotations__": {"hint": field.type}, "__module__": owner.__module__})
    try:
        return typing.get_type_hints(holder, include_extras=True)["hint"]
    except Exception as error:
        raise PluginError(f"{where} has an annotation that cannot be read: {describe(error)}") from error


def _unwrap(hint: Any) -> tuple[Any, tuple[object, ...]]:
    """A hint without its `Annotated` and `| None`, and the marks that it carried."""
    members = typing.get_args(hint)
    if typing.get_origin(hint) is typing.Annotated:
        inner, marks = _unwrap(members[0])
        return inner, marks + members[1:]
    if typing.get_origin(hint) in (typing.Union, types.UnionType) and len(members) == 2 and type(None) in members:
        return _unwrap(members[members[0] is type(None)])
    return hint, ()
