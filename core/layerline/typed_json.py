"""JSON data to attrs records and back. A file is data, so each value must have the type that its field states."""

import typing
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import attrs
import cattrs
from cattrs import cols, gen

from .contract.arguments import Range
from .diagnostics import Place
from .errors import Error
from .files import StrPath
from .text import shortened

R = TypeVar("R")

_WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "an object",
}
_converter = cattrs.Converter()


class _WrongValue(Exception):
    """The message completes "FIELD must be ..."."""


def from_json(kind: type[R], data: object, subject: str, place: Place | StrPath | None = None) -> R:
    """The record for `data`, or an `Error` that says which field of the `subject` is damaged.

    A field may be narrowed as in `Annotated[int, Range(1, 9)]`. Keys that no field has are ignored, and a field with
    `eq=False` is neither read nor written.
    """
    try:
        return _converter.structure(data, kind)
    except (cattrs.BaseValidationError, _WrongValue) as error:
        cause, _, path = cattrs.transform_error(error, "", _described)[0].rpartition(" @ ")
        raise Error(f"{subject} is damaged: {shortened(path.lstrip('.'), 80) or 'it'} {cause}", place=place) from None


def to_json(record: object) -> Any:
    return _converter.unstructure(record)


def _described(error: BaseException, kind: object) -> str:
    return "is missing" if isinstance(error, KeyError) else f"must be {error}"


def _plain(value: object, kind: type) -> object:
    if type(value) is not kind and (type(value), kind) != (int, float):
        raise _WrongValue(f"{_WORDS[kind]}, not {shortened(repr(value))}")
    return value


def _narrowed(value: Any, kind: object) -> object:
    base, *marks = typing.get_args(kind)
    value = _converter.structure(value, base)
    if complaint := next((mark.complaint(value) for mark in marks if isinstance(mark, Range)), None):
        raise _WrongValue(f"{complaint}, not {shortened(repr(value))}")
    return value


def _only_from(json_type: type, factory: Callable[..., Any]) -> Callable[..., Any]:
    """A factory of hooks that refuse other JSON types. cattrs would take any text as a list of its letters."""

    def hook_for(kind: object) -> Callable[[object, object], object]:
        structure = factory(kind, _converter)

        def checked(value: object, _: object) -> object:
            if not isinstance(list(value) if isinstance(value, tuple) else value, json_type):
                raise _WrongValue(f"{_WORDS[json_type]}, not {shortened(repr(value))}")
            return structure(value, kind)

        return checked

    return hook_for


def _of_saved_fields(factory: Callable[..., Any], kind: Any, converter: cattrs.Converter) -> Any:
    unsaved = {field.name: gen.override(omit=True) for field in attrs.fields(kind) if not field.eq}
    return factory(kind, converter, **unsaved)


for _kind in (bool, int, float, str):
    _converter.register_structure_hook(_kind, _plain)
_converter.register_structure_hook_func(lambda kind: kind is object, lambda value, _: value)
_converter.register_structure_hook_factory(
    attrs.has, _only_from(dict, partial(_of_saved_fields, gen.make_dict_structure_fn))
)
_converter.register_unstructure_hook_factory(attrs.has, partial(_of_saved_fields, gen.make_dict_unstructure_fn))
_converter.register_structure_hook_factory(cols.is_mapping, _only_from(dict, cols.mapping_structure_factory))
_converter.register_structure_hook_factory(cols.is_sequence, _only_from(list, cols.list_structure_factory))
_converter.register_structure_hook_func(lambda kind: hasattr(kind, "__metadata__"), _narrowed)
