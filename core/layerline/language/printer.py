"""Layers and syntax trees back to text."""

from collections.abc import Iterable, Iterator

from ..contract.grammar import arguments_of
from ..contract.layer import Layer, source_of, token_of
from .expansion.scope import Variables
from .syntax.tree import Body, Def, For, If, Input, Let, Line, Output, Statement
from .syntax.words import Word


def lines_of(layer: Layer) -> list[str]:
    """The layer's own line, then the lines that it takes. Arguments left to their defaults stay out."""
    source = source_of(layer)
    qualifier, colon, _ = source.keyword.word.rpartition(":") if source else ("", "", "")
    positional, named, rest, following = [qualifier + colon + token_of(layer)], [], [], []
    in_order = True
    for argument in arguments_of(type(layer)):
        value = getattr(layer, argument.field.name)
        written = source.arguments.get(argument.field.name) if source else None
        if argument.takes_lines:
            following += [f"  {line}" for held in value for line in lines_of(held)]
        elif argument.takes_rest:
            rest = lines_of(value) if value is not None else []
        elif value is None or value == () or (written is None and value == argument.field.default):
            in_order = in_order and argument.field.kw_only
        else:
            words = written.word if written and ":" in written.word else argument.spell(value)
            if in_order and not argument.field.kw_only:
                positional.append(words)
            else:
                named.append(f"{argument.name}={words.replace(' ', ',')}")
    return [" ".join(positional + named + rest[:1]), *rest[1:], *following]


def lines_of_tree(body: Body, overrides: Variables) -> list[str]:
    """The statements with their blocks and loops. Each of `overrides` becomes a `.let`, or the value of its default."""
    left, lines = dict(overrides), []
    for statement in body:
        if isinstance(statement, Let) and (name := statement.name.word.upper()) in left:
            lines.append(f".let {statement.name.word} {left.pop(name)}")
        else:
            lines += _lines_of_statement(statement)
    return [*(f".let {name} {value}" for name, value in left.items()), *lines]


def _lines_of_statement(statement: Statement) -> Iterator[str]:
    match statement:
        case Line(name, words):
            yield _joined(name.word if name else "", words)
        case Let(_, name, value):
            yield f".let {name.word} {value.word}"
        case Input(_, name, shape):
            yield f".input {name.word} {shape.word}" if name else f".input {shape.word}"
        case Output(_, name):
            yield f".output {name.word}"
        case Def(_, name, parameters, body):
            yield from [_joined(f".def {name.word}", parameters), *_indented(body), ".end"]
        case For(_, variable, count, body):
            yield from [f".for {variable.word} {count.word}", *_indented(body), ".end"]
        case If(_, condition, body, otherwise):
            yield from [f".if {condition.word}", *_indented(body)]
            yield from [".else", *_indented(otherwise), ".end"] if otherwise else [".end"]


def _joined(start: str, words: Iterable[Word]) -> str:
    spelled = (f"{word.name.word}={word.value.word}" if word.name else word.value.word for word in words)
    return " ".join([start, *spelled]).lstrip()


def _indented(body: Body) -> list[str]:
    return [f"  {line}" for statement in body for line in _lines_of_statement(statement)]
