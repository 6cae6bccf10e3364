"""Text to `Architecture`: read the syntax tree, count what it comes to, and expand it."""

from collections.abc import Iterable, Mapping

from ..diagnostics import Place
from ..errors import ArchitectureError, Error
from ..limits import MAX_TEXT_BYTES
from ..registry.plugins import Plugins
from .architecture import Architecture, Composition
from .expansion.counting import refuse_too_much
from .expansion.expander import Expander
from .expansion.keywords import Keywords
from .expansion.lines import placeholder_at
from .expansion.naming import Names, declared_names
from .expansion.scope import Scope, Variables
from .expansion.surroundings import Surroundings
from .expansion.usage import Usage
from .expansion.values import input_from
from .syntax.statements import parse_statements
from .syntax.tree import Line


def parse_text(
    text: str,
    *,
    name: str,
    variables: Variables,
    dialect: str,
    input: str | Iterable[int | str] | None,
    plugins: Plugins,
    prefer: Mapping[tuple[str, str], str] | None = None,
) -> Architecture:
    """Parse as much as can be. `prefer` names the plugin for a `(registry, name)` that several provide."""
    if len(text) > MAX_TEXT_BYTES:
        raise Error(f"the text is larger than the limit of {MAX_TEXT_BYTES // 2**20} MiB", place=name)
    dialect = plugins.dialect(dialect)
    body, errors = parse_statements(text, name)
    if errors:
        unread = placeholder_at(errors[0].place or Place.start_of(name))
        return Architecture((unread,), dialect, variables, None, name, text, plugins, {}, tuple(errors))

    keywords, scope = Keywords(plugins, dialect, prefer or {}), Scope(given=variables, text=body)
    refuse_too_much(body, Scope(given=variables), keywords)
    expander = Expander(keywords, body)
    layers = tuple(expander.layers(body, Surroundings(scope, Names("", declared_names(body)))))
    errors, usage = list(expander.faults.errors.values()), Usage(body)
    if not (layers or errors):
        raise ArchitectureError.single(Place.start_of(name), "there are no layers here")

    defaults = {key: value for key, value in scope.defaults.items() if isinstance(value, int | float | str)}
    input = input if input is None or isinstance(input, str) else tuple(input)
    unused = usage.unused(variables, str(input or ""))
    warnings = tuple(expander.faults.warnings.values())
    warnings += () if errors else (*usage.unread_lets(), *usage.unused_warnings(unused, name))
    given_input = None if input is None else input_from(input, {**defaults, **variables})
    is_plain = expander.lines.is_plain and all(isinstance(own, Line) and not own.name for own in body)
    composition = Composition(
        statements=() if is_plain else body,
        defaults=defaults,
        overrides={key: value for key, value in variables.items() if key in scope.used or key in scope.defaults},
        unused=unused,
        input=expander.input,
        overrides_input=given_input is not None,
        inputs=expander.inputs,
        outputs=tuple(expander.outputs),
    )
    declared, providers = given_input or expander.input, keywords.providers
    return Architecture(
        layers, dialect, variables, declared, name, text, plugins, providers, tuple(errors), warnings, composition
    )
