"""Runs every check on a layer, or on all that a plugin provides."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Literal

import attrs
import torch

from ..analysis.inputs.examples import VARIABLES, examples_of, line_using
from ..contract.grammar import summary_of, usage_of
from ..contract.layer import Layer
from ..data.reader import ReaderSpec
from ..errors import Error, UnknownNameError, describe
from ..extras import missing_among
from ..language.architecture import Architecture
from ..language.parser import parse_text
from ..registry.entry import Entry, Plugin
from ..registry.plugins import Plugins, default_plugins
from ..registry.registry import DEFAULT_DIALECT
from ..text import closest, listed
from .backends import check_backend
from .layer_checks import CHECKS, check_on_backend
from .layouts import trials_of
from .listing import check_listing
from .reach import is_said_to_work_along_time, works_along_time
from .trial import Failure, Skipped, Trial

# A fault in one of these would fail most later checks too, and hide among them.
_BASIC = ("shape", "evaluation", "reach")
_SAME_IN_ALL_LAYOUTS = ("parameter count", "gradients", "save and load")


@attrs.frozen
class Finding:
    """The outcome of one check. `subject` is an example line, or the name of what was checked."""

    subject: str
    check: str
    outcome: Literal["passed", "failed", "skipped"]
    message: str = ""

    def __str__(self) -> str:
        return f"{self.subject}: {self.check} {self.outcome}" + (f": {self.message}" if self.message else "")


def check_layer(
    layer: type[Layer], *, backends: Iterable[str] | None = None, plugins: Plugins | None = None
) -> list[Finding]:
    """Check a layer class, installed or not. `backends` defaults to all that can run here."""
    plugins = plugins or default_plugins()
    entry = next((entry for entry in _entries(plugins, "layers") if entry.target is layer), None)
    if entry is None:
        plugins = Plugins()
        plugins.register(layer)
        entry = next(entry for entry in _entries(plugins, "layers") if entry.target is layer)
    listing = _run_check(layer.token, "listing", partial(check_listing, entry.plugin, plugins, layer.__module__))
    return [listing, *_layer_findings(entry, plugins, _runnable_backends(plugins, backends))]


def check_plugin(
    name: str, *, backends: Iterable[str] | None = None, plugins: Plugins | None = None
) -> Iterator[Finding]:
    """Check all that a plugin provides. `name` is that of its entry point or of its distribution."""
    plugins = plugins or default_plugins()
    records = [record for record in plugins.records() if record.is_named(name)]
    if not records:
        names = [record.name for record in plugins.records()]
        raise UnknownNameError(f"no plugin called {name} is installed; there are {listed(names)}", closest(name, names))
    return (
        finding
        for record in records
        for finding in _plugin_findings(record, plugins, _runnable_backends(plugins, backends))
    )


def assert_conforms(
    target: type[Layer] | str, *, backends: Iterable[str] | None = None, plugins: Plugins | None = None
) -> None:
    """Raise `AssertionError`, with every failure, unless the layer class or the named plugin passes."""
    __tracebackhide__ = True
    if isinstance(target, str):
        findings = list(check_plugin(target, backends=backends, plugins=plugins))
    else:
        findings = check_layer(target, backends=backends, plugins=plugins)
    if failures := [str(finding) for finding in findings if finding.outcome == "failed"]:
        raise AssertionError("\n".join(failures))


def _plugin_findings(plugin: Plugin, plugins: Plugins, backends: list[str]) -> Iterator[Finding]:
    if problem := "it is switched off" if plugin.disabled else plugin.error:
        yield Finding(plugin.name, "loading", "failed", problem)
    yield _run_check(plugin.name, "listing", partial(check_listing, plugin, plugins))
    for entry in _entries(plugins, "layers", plugin):
        yield from _layer_findings(entry, plugins, backends)
    for entry in _entries(plugins, "activations", plugin):
        yield _run_check(entry.name, "summary", partial(_check_summary, entry))
        if line := line_using(entry.name, "activations", plugins):
            yield from _example_findings(line, entry, "activations", plugins, backends)
    for entry in _entries(plugins, "readers", plugin):
        yield _run_check(entry.name, "summary", partial(_check_summary, entry))
        yield _run_check(entry.name, "reader", partial(_check_reader, entry))
    for entry in _entries(plugins, "backends", plugin):
        yield _run_check(entry.name, "summary", partial(_check_summary, entry))
        if missing_among(entry.requires):
            yield Finding(entry.name, "operations", "skipped", f"it needs {listed(entry.requires)}")
            continue
        for check, failure in check_backend(entry):
            yield Finding(entry.name, check, "failed" if failure else "passed", failure or "")
    for kind in plugins.kinds():
        for entry in _entries(plugins, kind, plugin) if kind != "layers" else ():
            for checks in plugins.call("conformance_checks", kind=kind, entry=entry):
                yield from (_run_check(entry.name, name, check) for name, check in checks.items())


def _layer_findings(entry: Entry, plugins: Plugins, backends: list[str]) -> Iterator[Finding]:
    layer = entry.target
    if summary_of(layer):
        yield Finding(entry.name, "summary", "passed")
    else:
        yield Finding(entry.name, "summary", "failed", f"give the class {layer.__name__} a docstring of one line")
    if not examples_of(layer):
        advice = f'there is no line to try; add `examples = ("...",)` to the class, in the form {usage_of(layer)}'
        yield Finding(entry.name, "examples", "failed", advice)
    for text in examples_of(layer):
        yield from _example_findings(text, entry, "layers", plugins, backends)


def _example_findings(text: str, entry: Entry, kind: str, plugins: Plugins, backends: list[str]) -> list[Finding]:
    dialect = (entry.target.dialect if kind == "layers" else None) or DEFAULT_DIALECT
    subject = "; ".join(line.partition("#")[0].strip() for line in text.strip().splitlines())
    subject += "" if dialect == DEFAULT_DIALECT else f" ({dialect})"
    trials: list[Trial] = []
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        line = _run_check(
            subject, "line", lambda: trials.extend(trials_of(_parse_example(text, entry, kind, dialect, plugins)))
        )
        if not trials:
            return [line]
        stray = _stray_trials(trials)
        trials = [trial for trial in trials if trial not in stray]
        findings = [attrs.evolve(line, message=f"on {listed(trial.report.input for trial in trials)}")]
        checks = CHECKS | {f"backend {name}": partial(check_on_backend, backend=name) for name in backends}
        broken = None
        for name, check in checks.items():
            if broken and name not in ("parameter count", "gradients"):
                findings.append(Finding(subject, name, "skipped", f"mend the {broken} first"))
                continue
            findings.append(_run_on_each(subject, name, check, trials[:1] if name in _SAME_IN_ALL_LAYOUTS else trials))
            broken = broken or (name if name in _BASIC and findings[-1].outcome == "failed" else None)
        if stray and not broken:
            findings.append(_stray_finding(subject, stray, trials[0]))
    return findings


def _run_on_each(subject: str, name: str, check: Callable[[Trial], None], trials: list[Trial]) -> Finding:
    """The first failure, with its input. The check counts as skipped only if it is skipped for every input."""
    findings = []
    for trial in trials:
        finding = _run_check(subject, name, partial(check, trial))
        if finding.outcome == "failed":
            return attrs.evolve(finding, message=f"on {trial.report.input}, {finding.message}")
        findings.append(finding)
    return next((finding for finding in findings if finding.outcome == "passed"), findings[0])


def _stray_trials(trials: list[Trial]) -> list[Trial]:
    """The layouts that a layer accepts and is not written for, such as time on axis 0 for a sum along axis 1.

    Its reach says that it works along time, and it does so only in other layouts.
    """
    try:
        stray = [trial for trial in trials if is_said_to_work_along_time(trial) and not works_along_time(trial)]
        return stray if stray and any(map(works_along_time, trials)) else []
    except Exception:
        # The checks will meet the same fault, and report it.
        return []


def _stray_finding(subject: str, stray: list[Trial], suited: Trial) -> Finding:
    advice = (
        f"it also accepts {listed(trial.report.input for trial in stray)}, where it does not work along time as its "
        f"reach says; in output, raise LayerError unless x.time == {suited.walk.input.time}"
    )
    return Finding(subject, "other layouts", "skipped", advice)


def _parse_example(text: str, entry: Entry, kind: str, dialect: str, plugins: Plugins) -> Architecture:
    """The example, which must use the entry and print back as itself."""
    prefer = {(kind, entry.name.casefold()): entry.plugin.distribution or entry.plugin.name}

    def parse(text: str) -> Architecture:
        options = {"variables": VARIABLES, "dialect": dialect, "input": None, "plugins": plugins, "prefer": prefer}
        architecture = parse_text(text, name="example", **options)  # type: ignore[arg-type]
        if architecture.syntax_errors:
            raise Failure(f"it does not parse; mend the example or the fields\n{architecture.syntax_errors[0]}")
        return architecture

    example = parse(text)
    if entry not in example.providers.values():
        raise Failure(f"the example does not use {entry.name}; a subclass needs `examples` of its own")
    if parse(str(example)) != example:
        raise Failure(
            f"it prints as `{str(example).strip()}`, which parses to another layer; "
            "a converter must leave a value that it has converted as it is"
        )
    return example


def _check_summary(entry: Entry) -> None:
    if not entry.summary.strip():
        raise Failure("give the Entry a summary of one line, as its third argument")


def _check_reader(entry: Entry) -> None:
    reader = entry.load()
    if not (isinstance(reader, type) and issubclass(reader, ReaderSpec)):
        raise Failure("the target must be a subclass of layerline.ReaderSpec")
    try:
        pickle.dumps(reader)
    except Exception as error:
        raise Failure(
            f"data-loader workers cannot get it ({describe(error)}); define it at the top of a module"
        ) from None


def _run_check(subject: str, check: str, run: Callable[[], None]) -> Finding:
    try:
        run()
    except Skipped as reason:
        return Finding(subject, check, "skipped", str(reason))
    except (AssertionError, Failure, Error) as failure:
        return Finding(subject, check, "failed", str(failure))
    except Exception as error:
        return Finding(subject, check, "failed", f"the module raised {describe(error)}")
    return Finding(subject, check, "passed")


def _entries(plugins: Plugins, kind: str, plugin: Plugin | None = None) -> list[Entry]:
    dialects = plugins.dialects() if kind == "layers" else [DEFAULT_DIALECT]
    every = {id(entry): entry for dialect in dialects for entry in plugins.registry(kind, dialect).entries()}
    return sorted((entry for entry in every.values() if plugin in (None, entry.plugin)), key=lambda entry: entry.name)


def _runnable_backends(plugins: Plugins, chosen: Iterable[str] | None) -> list[str]:
    if chosen is not None:
        return [plugins.registry("backends").entry(name).name for name in chosen]
    return [entry.name for entry in plugins.registry("backends").entries() if not missing_among(entry.requires)]
