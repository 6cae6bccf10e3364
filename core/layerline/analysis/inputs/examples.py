"""A layer's example lines, and an input that suits each."""

import re
from collections.abc import Iterator
from itertools import permutations

import attrs

from ...contract.arguments import NameIn
from ...contract.grammar import arguments_of
from ...contract.layer import Layer
from ...language.architecture import Architecture
from ...language.expansion.values import input_from
from ...registry.plugins import Plugins
from ..checker import Checker
from ..report import Report
from ..steps import Probe

_STATED_INPUT = re.compile(r"#\s*input\b[\s:=]*(.+)", re.IGNORECASE)
_USUAL_SIZE = 8

VARIABLES = {"NFEAT": _USUAL_SIZE, "NLABEL": 7}


def examples_of(layer: type[Layer]) -> tuple[str, ...]:
    """The layer's example lines. If it has none and needs no arguments, the bare keyword."""
    return layer.examples or (() if any(argument.required for argument in arguments_of(layer)) else (layer.token,))


def line_using(name: str, kind: str, plugins: Plugins) -> str | None:
    """A line that uses an entry of the registry `kind`, if some keyword needs nothing but such a name."""
    for keyword in sorted(plugins.registry("layers").entries(), key=lambda own: own.plugin.distribution != "layerline"):
        required = [argument.mark(NameIn) for argument in arguments_of(keyword.target) if argument.required]
        if required == [NameIn(kind)]:
            return f"{keyword.name} {name}"
    return None


def reports_for(example: Architecture, probe: Probe) -> Iterator[Report]:
    """The example checked against each likely input: clean reports first, then doubtful ones, then failures."""
    doubtful = []
    for sizes in _likely_inputs(example):
        report = Checker(attrs.evolve(example, input=sizes), probe).report
        mixes = any(step.reach.mixes for step in report.walk.leaves)
        if report.diagnostics or mixes:
            doubtful.append(report)
        else:
            yield report
    yield from sorted(doubtful, key=lambda report: not report.ok)


def _likely_inputs(example: Architecture) -> Iterator[tuple[int | str, ...]]:
    if stated := _STATED_INPUT.search(example.text):
        yield input_from(stated[1], example.variables)
        return
    if any(layer.takes == "ids" for layer in example.layers):
        yield "T", "B", 1, 1
        return
    numbers = [number for number in numbers_in(example) if number <= 4096]
    sizes = list(dict.fromkeys([*(number for number in numbers[:8] if number > 1), _USUAL_SIZE, 1]))
    for size in sizes:
        yield from (("T", 3, size, "B"), (size, "T", "B", 1), (size, "B", "T", 1), ("T", size, 1, "B"))
        yield "T", 1, size, "B"
    yield from (("T", width, channels, "B") for width, channels in permutations(sizes[:4], 2))
    yield from (("T", size, size, "B") for size in sizes[:4])
    yield "T", "B", 1, 1


def numbers_in(example: Architecture) -> list[int]:
    """The whole numbers on the example's lines, in order."""
    return [int(word) for word in re.split(r"[\s,=]+", str(example)) if word.isdecimal()]
