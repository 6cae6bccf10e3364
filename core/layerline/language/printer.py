"""Layers back to text."""

from ..contract.grammar import arguments_of
from ..contract.layer import Layer, source_of, token_of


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
