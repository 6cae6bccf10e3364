"""The functions that take text or a path. torch is imported only by those that make a model."""

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

import attrs

from .analysis.checker import Checker
from .analysis.report import Report
from .contract.layer import Layer
from .diagnostics import Place
from .errors import ArchitectureError, ArchitectureWarning, Error, describe
from .files import StrPath, read_text
from .language.architecture import Architecture, Composition
from .language.expansion.scope import Variables
from .language.expansion.values import variables_from
from .language.parser import parse_text
from .limits import MAX_TEXT_BYTES
from .model.building.assembling import assemble
from .model.building.probe import ModuleProbe
from .model.editing.changes import RebuildNote
from .model.saving.saved import ImportNote
from .registry.entry import Entry
from .registry.plugins import Plugins, default_plugins
from .registry.registry import DEFAULT_DIALECT
from .text import listed

if TYPE_CHECKING:
    import torch

    from .model.model import Model

Input = str | Iterable[int | str]


class Options(TypedDict, total=False):
    """How to read an architecture. One that is None or left out keeps its default."""

    nfeat: int | None
    nlabel: int | None
    dialect: str | None
    input: Input | None
    variables: Variables | None
    plugins: Plugins | None


def parse(text: str, **options: Unpack[Options]) -> Architecture:
    """The architecture that `text` describes. Raises `ArchitectureError` with every line that cannot be read.

    The options are `nfeat`, `nlabel`, `dialect`, `input` (the input's shape in axis order, with "T" and "B" for
    free sizes), `variables` (further names that lines may use) and `plugins`.
    """
    return _without_syntax_errors(_parse_with(text, "<text>", options))


def read(path: StrPath, **options: Unpack[Options]) -> Architecture:
    """`parse` for a file."""
    return _without_syntax_errors(_architecture_from(path, options))


def check(architecture: Architecture | StrPath, **options: Unpack[Options]) -> Report:
    """Shapes, parameter counts and reach in time. Errors in the lines are in the report; they are not raised."""
    return Checker(_architecture_from(architecture, options), ModuleProbe()).report


def check_text(text: str, *, name: str = "<text>", **options: Unpack[Options]) -> Report:
    """`check` for text that may be unsaved, broken or empty. Every fault is a diagnostic, and nothing is raised.

    `name` is what the diagnostics call the file. The other options are those of `parse`.
    """
    _refuse_unknown(options)
    try:
        report = check(_parse_with(text, name, options))
        report.as_json()  # The figures are worked out on first use, and may run a plugin's code.
    except Error as error:
        return failure_report(error, name, text)
    except Exception as error:
        return failure_report(Error(f"the text could not be checked: {describe(error)}"), name, text)
    return report


def failure_report(error: Error, name: str, text: str = "") -> Report:
    """A report with no layers, for an error that stopped the reading. A fault with no line is put on the first."""
    diagnostics = tuple(d if d.line else attrs.evolve(d, place=Place.start_of(name)) for d in error.diagnostics)
    return check(Architecture((), DEFAULT_DIALECT, {}, None, name, text, default_plugins(), {}, diagnostics))


def build(
    architecture: Architecture | StrPath,
    *,
    weights: "Mapping[str, torch.Tensor] | None" = None,
    **options: Unpack[Options],
) -> "Model":
    """A checked model in training mode, with Flashlight's initial weights or with a `state_dict` that it takes over."""
    model = assemble(_architecture_from(architecture, options), weights)
    for warning in model.report.walk.diagnostics:
        warnings.warn(ArchitectureWarning(warning), stacklevel=2)
    return model


def load(
    path: StrPath,
    dialect: str | None = None,
    *,
    input: Input | None = None,
    plugins: Plugins | None = None,
    language: str | None = None,
    before_edits: bool = False,
) -> "Model":
    """The model in a model folder or a checkpoint, or with a name such as "hf:OWNER/NAME", in evaluation mode.

    `language` picks one of a checkpoint that holds several. With `before_edits`, a folder has the architecture that it
    was saved with, whatever its `network.arch` says now.
    """
    from .model.saving.loading import read_saved, restore

    plugins = plugins or default_plugins()
    dialect = dialect and plugins.dialect(dialect)
    saved = read_saved(Path(path), dialect, language, plugins, before_edits)
    model = restore(saved, Path(path), dialect, input, plugins)
    for note in saved.notes:
        warnings.warn(f"{path}: {note}", ImportNote, stacklevel=2)
    return model


def rebuild(model: "Model", architecture: Architecture | StrPath, **options: Unpack[Options]) -> "Model":
    """A new model of an edited architecture, in which the lines that are still there have copies of their weights.

    Lines are paired by name, and the others by a diff of the two texts. The new model's `changes` lists what was kept,
    started afresh and dropped, and a warning gives that list unless all was kept. A file is read as the model's was,
    except that a `.let` which the edit changes or adds replaces the model's value of that variable.
    """
    from .model.editing.rebuilding import rebuilt

    earlier = model.architecture
    if isinstance(architecture, Architecture) or (isinstance(architecture, str) and "\n" in architecture):
        edited = _architecture_from(architecture, options)
    else:
        text = read_text(architecture, max_bytes=MAX_TEXT_BYTES)
        inherited = attrs.evolve(earlier, variables=earlier.variables_for(text), input=None, composition=Composition())
        edited = _parse_with(text, str(architecture), options, inherited)
        # An `.input` line that was overridden stays so, unless it is edited.
        if not edited.given_input and edited.composition.input == earlier.composition.input:
            edited = _architecture_from(edited, {"input": earlier.given_input})
    if unknown := {name.upper() for name in options.get("variables") or ()}.intersection(edited.unused_variables):
        raise Error(f"the file has no variable {listed(sorted(unknown), 'or')} to set", place=edited.name)
    new = rebuilt(model, edited if edited.input else _architecture_from(edited, {"input": earlier.given_input}))
    for warning in new.report.walk.diagnostics:
        warnings.warn(ArchitectureWarning(warning), stacklevel=2)
    if new.changes and (new.changes.fresh or new.changes.dropped or new.changes.unsure):
        warnings.warn(str(new.changes), RebuildNote, stacklevel=2)
    return new


def register(item: type[Layer] | Entry, kind: str = "layers") -> None:
    """Add a layer class, or an `Entry` of another `kind` such as "activations", with no packaging."""
    default_plugins().register(item, kind)


def _without_syntax_errors(architecture: Architecture) -> Architecture:
    if architecture.syntax_errors:
        raise ArchitectureError(sorted(architecture.syntax_errors, key=lambda error: (error.line, error.column)))
    return architecture


def _architecture_from(source: Architecture | StrPath, options: Options) -> Architecture:
    if not isinstance(source, Architecture):
        if isinstance(source, str) and "\n" in source:
            raise Error("this is the text of an architecture, not a path; pass layerline.parse(text, ...) instead")
        return _parse_with(read_text(source, max_bytes=MAX_TEXT_BYTES), str(source), options)
    if all(value is None for value in options.values()):
        return source
    return _parse_with(source.text, source.name, options, source)


def _refuse_unknown(options: Options) -> None:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")


def _parse_with(text: str, name: str, options: Options, earlier: Architecture | None = None) -> Architecture:
    """Parse `text`. Options that are not given are taken from `earlier`."""
    _refuse_unknown(options)
    variables = {**(earlier.variables if earlier else {}), **(options.get("variables") or {})}
    input = options.get("input")
    return parse_text(
        text,
        name=name,
        variables=variables_from(options.get("nfeat"), options.get("nlabel"), variables),
        dialect=options.get("dialect") or (earlier.dialect if earlier else DEFAULT_DIALECT),
        input=earlier.given_input if earlier and input is None else input,
        plugins=options.get("plugins") or (earlier.plugins if earlier else default_plugins()),
        prefer={key: e.plugin.distribution or e.plugin.name for key, e in earlier.providers.items()}
        if earlier
        else None,
    )
