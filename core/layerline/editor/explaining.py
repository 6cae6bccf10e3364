"""What `core explain` and an editor say of a keyword."""

from typing import Any, NoReturn

from .. import api
from ..analysis.inputs.examples import VARIABLES, examples_of, reports_for
from ..contract.faults import LayerError
from ..contract.grammar import Argument, arguments_of, description_of, usage_of
from ..contract.layer import Layer
from ..errors import Error
from ..registry.entry import Entry
from ..registry.plugins import default_plugins


def explanation(entry: Entry, dialect: str) -> dict[str, Any]:
    plugins, layer = default_plugins(), entry.target
    variants = {other: plugins.table("layers", other).get(entry.name.casefold(), []) for other in plugins.dialects()}
    return {
        "name": entry.name,
        "usage": usage_of(layer),
        "description": description_of(layer),
        "arguments": [describe_argument(argument) for argument in arguments_of(layer)],
        "examples": [_describe_example(text, dialect) for text in examples_of(layer)],
        "plugin": entry.plugin.name,
        "other_dialects": [other for other, entries in variants.items() if entries and entry not in entries],
    }


def describe_argument(argument: Argument) -> dict[str, str]:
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
