"""Markdown for keywords, arguments and symbols. What comes from the user's file stands in code blocks."""

import re

from lsprotocol import types

from ..contract.grammar import Argument, usage_of
from ..editor.explaining import describe_argument, explanation
from ..editor.symbols import Symbol
from ..registry.entry import Entry
from ..text import printable
from .document import Document


def markdown(*paragraphs: str | None) -> types.MarkupContent:
    return types.MarkupContent(types.MarkupKind.Markdown, "\n\n".join(filter(None, paragraphs)))


def code(text: str) -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{fence}arch\n{printable(text)}\n{fence}"


def prose(text: str) -> str:
    """A plugin's sentence, in which only backticks are markup."""
    pieces = re.split(r"(`[^`]*`)", printable(text))
    return "".join(own if number % 2 else re.sub(r"[\\*<>\[\]]", r"\\\g<0>", own) for number, own in enumerate(pieces))


def of_keyword(entry: Entry, dialect: str) -> list[str]:
    facts = explanation(entry, dialect)
    arguments = "\n".join(f"- {_argument_line(row)}" for row in facts["arguments"])
    examples = [
        own["text"] + (f"  # {own['input']} -> {own['output']}" if own["input"] else "")
        for own in facts["examples"][:1]
    ]
    source = f"From the plugin {prose(facts['plugin'])}."
    return [code(facts["usage"]), prose(facts["description"]), arguments, *map(code, examples), source]


def of_argument(argument: Argument) -> str:
    row = describe_argument(argument)
    return code(argument.usage) if argument.kind is object else _argument_line(row)


def of_symbol(document: Document, symbol: Symbol, line: int) -> list[str]:
    """The line that defines it, with the comments above it."""
    first = line
    while document.line(first - 1).lstrip().startswith("#"):
        first -= 1
    source = "\n".join(document.line(number).strip() for number in range(first, line + 1))
    output = document.checked.outputs.get(line) if symbol.kind == "name" else None
    usage = [code(usage_of(symbol.keyword))] if symbol.keyword else []
    return [*usage, code(source), *([code(output)] if output else [])]


def _argument_line(row: dict[str, str]) -> str:
    default = "" if row["default"] in ("required", "none") else f"; default {row['default']}"
    return f"`{row['name']}`: " + prose(f"{row['meaning']} ({row['accepts']}{default})".strip())
