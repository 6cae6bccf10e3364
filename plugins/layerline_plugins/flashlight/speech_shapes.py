"""NFEAT and NLABEL of a training run. Each is inferred, and kept only if the network passes its check with it."""

from collections.abc import Callable, Mapping, Sequence

import attrs

import layerline
from layerline import Error, Plugins, Report, Saved

from .flags.parsing.values import FlagValues
from .flags.translating.speech_settings import feature_settings, flags_in_force
from .lines import Holder, Line
from .writing import text_of

_INPUT_SETTINGS = ("d0", "d1", "d2", "d3", "in")


def with_speech_shapes(saved: Saved, lines: Sequence[Line], plugins: Plugins) -> Saved:
    """`saved` with its variables, and with their names in the text where any other value would work as well."""
    layers = plugins.registry("layers", saved.dialect)

    def checked(lines: Sequence[Line], **variables: int) -> Report | None:
        try:
            text = text_of(lines, layers)
            report = layerline.check(layerline.parse(text, variables=variables, dialect=saved.dialect, plugins=plugins))
        except Error:
            return None
        # A reshape swallows a wrong number of features with only a warning.
        first_weights = next((step.line for step in report.layers if step.params), 0)
        warned = any(warning.line < first_weights for warning in report.diagnostics)
        return report if report.ok and not warned else None

    nfeat = _feature_count(saved.settings["flags"])
    report = checked(lines, NFEAT=nfeat) if nfeat else None
    if report is None:
        note = "the network does not take the features that the flags describe, so its shapes were not checked"
        return attrs.evolve(saved, notes=(*saved.notes, f"{note}; pass --input to check them"))

    variables = {"NFEAT": nfeat}
    if saved.settings["criterion"]["name"] in ("ctc", "asg") and isinstance(nlabel := report.output[0], int):
        variables["NLABEL"] = nlabel
        named = _at_one_end(lines, -1, lambda line: _with_variable(line, ("out", "d0"), nlabel, "NLABEL"))
        other = checked(named, NFEAT=nfeat, NLABEL=nlabel + 1)
        lines = named if other and other.output == report.output.sized(0, nlabel + 1) else lines
    named = _at_one_end(lines, 0, lambda line: _with_variable(line, _INPUT_SETTINGS, nfeat, "NFEAT"))
    other = checked(named, **variables | {"NFEAT": nfeat + 1})
    lines = named if nfeat > 1 and other and other.output == report.output else lines
    return attrs.evolve(saved, text=text_of(lines, layers), variables=variables)


def _feature_count(flags: Mapping[str, str]) -> int:
    """0 where the flags do not tell."""
    from ..speech import Features

    try:
        return Features.nfeat_for(feature_settings(FlagValues(flags_in_force(flags)))) if flags else 0
    except Error:
        return 0


def _at_one_end(lines: Sequence[Line], end: int, change: Callable[[Line], Line]) -> list[Line]:
    """`change` applied from one end of the network (0 or -1) up to the first line there that has a weight matrix."""
    changed = list(lines)
    for index in sorted(range(len(lines)), reverse=end == -1):
        changed[index] = change(lines[index])
        if any(len(array.shape) > 1 for array in lines[index].weights.values()):
            break
    return changed


def _with_variable(line: Line, settings: tuple[str, ...], value: int, variable: str) -> Line:
    if isinstance(line, Holder) and line.token == "WN":
        return attrs.evolve(line, lines=tuple(_with_variable(held, settings, value, variable) for held in line.lines))
    return attrs.evolve(
        line, settings={**line.settings, **{s: variable for s in settings if line.settings.get(s) == value}}
    )
