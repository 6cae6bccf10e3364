"""`core explain`."""

import textwrap
from typing import Any, NoReturn

import click

from .. import api
from ..analysis.examples import VARIABLES, examples_of, reports_for
from ..contract.faults import LayerError
from ..contract.grammar import Argument, arguments_of, description_of, usage_of
from ..contract.layer import Layer
from ..errors import Error
from ..registry.entry import Entry
from ..registry.plugins import default_plugins
from ..registry.registry import DEFAULT_DIALECT
from ..text import counted, listed, printable
from .options import dialect_option, json_option
from .output import print_columns, print_json


@click.command()
@click.argument("keyword")
@dialect_option
@json_option
def explain(keyword: str, dialect: str | None, as_json: bool) -> None:
    """Show a keyword's arguments, defaults, axes and examples."""
    plugins = default_plugins()
    dialect = plugins.dialect(dialect or DEFAULT_DIALECT)
    facts = explanation(plugins.registry("layers", dialect).entry(keyword, any_case=True), dialect)
    if as_json:
        print_json(facts)
        return
    paragraphs = [textwrap.fill(paragraph, 100) for paragraph in facts["description"].split("\n\n") if paragraph]
    click.echo(printable("\n\n".join([facts["usage"], *paragraphs, ""])), nl=False)
    if facts["arguments"]:
        columns = ("name", "default", "accepts", "meaning")
        print_columns(("argument", *columns[1:]), [[row[key] for key in columns] for row in facts["arguments"]])
        click.echo()
    for example in facts["examples"]:
        shapes = (
            f"\n{example['input']} -> {example['output']}, {counted(example['params'], 'parameter')}"
            if example["input"]
            else ""
        )
        click.echo(printable("example:\n" + textwrap.indent(example["text"] + shapes, "    ")))
    others = f"; it differs in the dialect {listed(facts['other_dialects'])}" if facts["other_dialects"] else ""
    click.echo(printable(f"\nfrom the plugin {facts['plugin']}{others}"))


def explanation(entry: Entry, dialect: str) -> dict[str, Any]:
    plugins, layer = default_plugins(), entry.target
    variants = {other: plugins.table("layers", other).get(entry.name.casefold(), []) for other in plugins.dialects()}
    return {
        "name": entry.name,
        "usage": usage_of(layer),
        "description": description_of(layer),
        "arguments": [_describe_argument(argument) for argument in arguments_of(layer)],
        "examples": [_describe_example(text, dialect) for text in examples_of(layer)],
        "plugin": entry.plugin.name,
        "other_dialects": [other for other, entries in variants.items() if entries and entry not in entries],
    }


def _describe_argument(argument: Argument) -> dict[str, str]:
    required = argument.required or argument.takes_lines
    return {
        "name": f"{argument.name}=" if argument.field.kw_only else argument.name,
        "default": "required" if required else argument.default_text or "none",
        "accepts": argument.accepts,
        "meaning": argument.mark(str) or "",
    }


class _NoProbe:
    """A probe that always fails, so that explaining a layer never imports torch."""

    def parameter_count(self, layer: Layer) -> NoReturn:
        raise LayerError("not stated")

    def output(self, layer: Layer, x: object, *others: object) -> NoReturn:
        self.parameter_count(layer)


def _describe_example(text: str, dialect: str) -> dict[str, Any]:
    shown = {"text": "\n".join(line.partition("#")[0].rstrip() for line in text.splitlines()), "input": None}
    try:
        report = next(reports_for(api.parse(text, dialect=dialect, variables=VARIABLES), _NoProbe()))
    except Error:
        return shown
    return (
        shown | {"input": str(report.input), "output": str(report.output), "params": report.params}
        if report.ok
        else shown
    )
