"""Assigns the words of one line to a layer's arguments."""

from collections.abc import Callable, Sequence

import attrs

from ...contract.grammar import Argument, arguments_of, usage_of
from ...contract.layer import Layer
from ...contract.names import Reference
from ...diagnostics import Diagnostic, Edit, Place
from ...text import counted, listed, shortened
from ..slips import meant_name
from ..syntax.words import Word, pieces_of, spanning
from .scope import Scope

TIE = "tie"


@attrs.define
class Binding:
    """The words of each argument that was given, and the rest of the line if the layer takes it."""

    given: list[tuple[Argument, list[Place]]] = attrs.field(factory=list)
    rest: list[Word] = attrs.field(factory=list)
    missing: list[Argument] = attrs.field(factory=list)
    errors: list[Diagnostic] = attrs.field(factory=list)


def bind(layer: type[Layer], keyword: Place, words: list[Word], is_keyword: Callable[[Place], bool]) -> Binding:
    """Match `words` to arguments. A wrapped layer's line begins at a keyword that stands where a number could."""
    binding = Binding()
    arguments = [argument for argument in arguments_of(layer) if not argument.takes_lines]
    waiting = [argument for argument in arguments if not argument.field.kw_only and not argument.takes_rest]
    wraps = any(argument.takes_rest for argument in arguments)
    places: dict[str, list[Place]] = {}
    named_yet = False

    def complain(place: Place, message: str, fix: Edit | None = None) -> None:
        binding.errors.append(Diagnostic("error", place, message, (f"usage: {usage_of(layer)}",), fix=fix))

    words = list(words)
    for index, word in enumerate(words):
        if waiting and waiting[0].kind is str and not word.name:
            # Brackets hold an expression together, and mean nothing in a plain word.
            words[index : index + 1] = map(Word, pieces_of(word.value, r"\S+", within_brackets=True))
            word = words[index]
        if word.name:
            named_yet = True
            name = word.name.word.casefold().strip("_")
            known = [argument.name for argument in arguments if not argument.takes_rest]
            if name not in map(str.casefold, known):
                if name == TIE:
                    is_name = word.value.word[0].isalpha() and word.value.word.casefold() not in ("true", "false")
                    fix = Edit(word.value, f"@{word.value.word}", is_certain=True) if is_name else None
                    complain(word.value, f"{TIE} takes the @name of a line", fix)
                    continue
                given = {*places, *(other.name.word.casefold() for other in words if other.name)}
                meant = meant_name(name, known, are_chosen=any(argument.kind is object for argument in arguments))
                fix = Edit(word.name, meant, is_certain=True) if meant and meant.casefold() not in given else None
                complain(word.name, f"{layer.token} has no argument called {shortened(name)}", fix)
            elif name in places:
                complain(word.name, f"{name} is given twice")
            else:
                places[name] = [word.value]
            continue
        if wraps and (named_yet or not waiting or (waiting[0].kind in (int, float, bool) and is_keyword(word.value))):
            binding.rest = words[index:]
            break
        if named_yet or not waiting:
            cause = "an argument without a name cannot follow a named one" if named_yet else _too_many(layer, words)
            complain(spanning(word.value, words[-1].value), cause)
            break
        places.setdefault(waiting[0].name.casefold(), []).append(word.value)
        if not waiting[0].many:
            del waiting[0]

    for argument in arguments:
        own = places.get(argument.name.casefold(), [])
        if argument.many and (argument.many.commas or (named_yet and len(own) == 1)):
            own = [item for place in own for item in pieces_of(place, "[^,]+", within_brackets=argument.kind is str)]
        if own:
            binding.given.append((argument, own))
        elif argument.required and not (argument.takes_rest and binding.rest):
            binding.missing.append(argument)
        if own and argument.many and not argument.many.least <= len(own) <= argument.many.most:
            few = len(own) < argument.many.least
            bound = f"at least {argument.many.least}" if few else f"at most {argument.many.most}"
            complain(
                spanning(own[0], own[-1]), f"too {'few' if few else 'many'} arguments: {argument.name} takes {bound}"
            )
    if binding.missing and not binding.errors:
        names = [("the layer to wrap" if argument.takes_rest else argument.name) for argument in binding.missing]
        complain(
            keyword, f"{layer.token} needs more arguments: {listed(names)} {'is' if len(names) == 1 else 'are'} missing"
        )
    return binding


def without_tie(layer: type[Layer], words: Sequence[Word], scope: Scope) -> tuple[list[Word], Word | None]:
    """The words less `tie=@name`, which any line may have, and that word. A layer's own argument `tie` comes first."""
    for index, word in enumerate(words):
        if word.name and word.name.word.casefold() == TIE:
            variable = scope.find(word.value.word, word.value.line)
            is_name = word.value.word.startswith("@") or (variable and isinstance(variable.value, Reference))
            if is_name and all(argument.name.casefold() != TIE for argument in arguments_of(layer)):
                return [*words[:index], *words[index + 1 :]], word
    return list(words), None


def _too_many(layer: type[Layer], words: list[Word]) -> str:
    positional = [a for a in arguments_of(layer) if not a.field.kw_only and not a.takes_lines]
    takes = f"at most {counted(len(positional), 'argument')}" if positional else "none"
    spaced = any(word.value.word[-1] in "+-*/%<>=" for word in words)
    advice = "; an expression may have spaces only inside brackets" if spaced else ""
    return f"too many arguments: {layer.token} takes {takes}, and this line has {len(words):,}{advice}"
