"""`core explain`."""

import textwrap

import click

from ..editor.explaining import explanation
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
