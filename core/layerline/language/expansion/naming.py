"""The names of lines: where each is seen, and the path that it has from outside."""

import re
from collections.abc import Callable

import attrs

from ...contract.faults import LayerError
from ...contract.names import INPUT, Reference
from ...diagnostics import Place
from ...text import listed, shortened
from ..slips import meant_name
from ..syntax.tree import Body, For, Input, Line, statements_in
from .scope import AlreadyReported, Scope

_PART = re.compile(r"([A-Za-z]\w*)((?:\[[^\[\]]+\])*)", re.ASCII)
_PATH = re.compile(rf"@{_PART.pattern}(?:\.{_PART.pattern})*", re.ASCII)
# A child of a PyTorch module cannot have the name of one of that module's attributes.
# transformers adds smart_apply to every module.
_ATTRIBUTES = """add_module apply bfloat16 buffers call_super_init children compile cpu cuda double dump_patches eval
    extra_repr float forward get_buffer get_extra_state get_parameter get_submodule half ipu load_state_dict modules
    mtia named_buffers named_children named_modules named_parameters parameters reads replaced requires_grad_
    set_extra_state set_submodule share_memory smart_apply state_dict to to_empty train training type wiring xpu
    zero_grad"""
_RESERVED = frozenset(_ATTRIBUTES.split())


def normalised_path(path: str) -> str:
    """A path as users write it, such as "@Block[3].att", as the key of its line."""
    return "".join(path.split()).removeprefix("@").casefold()


def declared_names(body: Body) -> dict[str, Place]:
    """The first place of each name in a file or a block."""
    named = [own.name for own in statements_in(body) if isinstance(own, Line | Input) and own.name]
    return {place.word[1:].casefold(): place for place in reversed(named)}


@attrs.define
class Named:
    """A line with a name. `inside` has the names within it, if it uses a block. One that `failed` has an error."""

    key: str
    module: str
    inside: "Names | None" = None
    failed: bool = False


@attrs.frozen
class _Rounds:
    """The lines that have one name, by their index in each of the `loops` around them."""

    place: Place
    loops: tuple[For, ...]
    lines: dict[tuple[int, ...], Named] = attrs.Factory(dict)


class Names:
    """The names of a file, or of one use of a block, whose paths start with `prefix`. It also sees those of `outer`."""

    def __init__(self, prefix: str, declared: dict[str, Place], outer: "Names | None" = None) -> None:
        self.prefix, self._declared, self._outer = prefix, declared, outer
        self.outermost: Names = outer or self
        self.running: dict[For, int] = {}
        """The round that each open loop is in, outermost first."""
        self._names: dict[str, _Rounds] = {}
        self._modules: dict[str, Place] = {}

    def new(self, place: Place) -> Named:
        """The line that `place` names in this round. Later lines see it once it is given to `add`."""
        name, indices = place.word[1:].casefold(), tuple(self.running.values())
        if name == INPUT:
            raise LayerError(f"@{INPUT} is the input, so a line cannot have that name", help="choose another name")
        module = "_".join([name, *map(str, indices)])
        module += "_" if module in _RESERVED or module.startswith("register_") else ""
        earlier = self._names.get(name)
        if earlier and (earlier.loops != tuple(self.running) or indices in earlier.lines):
            raise LayerError(f"{place.word} already names line {earlier.place.line}", help="choose another name")
        if other := self._modules.get(module):
            message = f"{place.word} and {other.word} on line {other.line} would both keep their weights as {module}"
            raise LayerError(message, help="choose another name")
        return Named(self.prefix + _label(name, indices), module)

    def add(self, place: Place, named: Named) -> None:
        rounds = self._names.setdefault(place.word[1:].casefold(), _Rounds(place, tuple(self.running)))
        rounds.lines[tuple(self.running.values())] = named
        self._modules[named.module] = place

    def reference(self, place: Place, scope: Scope, *, lines_are_missing: bool) -> Reference:
        """The line that a word such as `@block[i-1].att` means here. A variable may hold one too.

        If `lines_are_missing` because of an earlier error, one that has not run is no error of its own.
        """
        word = place.word
        variable = scope.find(word.removeprefix("@"), place.line)
        if variable and variable.value is None:
            raise AlreadyReported
        if variable and isinstance(variable.value, Reference) and word[1:].casefold() not in self._declared:
            return variable.value
        if not _PATH.fullmatch(word):
            is_name = _PATH.fullmatch(f"@{word}") and (not variable or word.casefold() in self._declared)
            mended = f"@{word}" if is_name else None
            raise LayerError(f"{shortened(word)} is not the @name of a line", suggest=mended, is_certain=True)

        def index_of(text: str) -> int:
            if (index := scope.number_of(text, place.line)) % 1:
                raise LayerError(f"an index must be a whole number, and {shortened(text)} is {index:g}")
            return int(index)

        try:
            return Reference(self._key(word, place.line, index_of), word)
        except _Missing as fault:
            raise (AlreadyReported() if lines_are_missing else fault) from None

    def _key(self, word: str, line: int, index_of: Callable[[str], int]) -> str:
        parts = list(_PART.finditer(word))
        first = parts[0][1].casefold()
        is_outer = self._outer and first != INPUT and first not in self._declared and first in self._outer._declared
        names = self._outer if self._outer and is_outer else self
        for number, part in enumerate(parts, 1):
            if part[0].casefold() == INPUT and number == len(parts):
                return names.prefix + INPUT
            named = names._find(part, word, line, tuple(map(index_of, re.findall(r"\[(.*?)\]", part[2]))))
            if number == len(parts):
                break
            if named.inside is None:
                message = f"{shortened(word[: part.end()])} is not the use of a block, so no path leads into it"
                raise AlreadyReported if named.failed else LayerError(message)
            names = named.inside
        return named.key

    def _find(self, part: re.Match[str], word: str, line: int, indices: tuple[int, ...]) -> Named:
        name, shown = part[1].casefold(), shortened(word[: part.end(1)])
        if (rounds := self._names.get(name)) is None:
            raise self._unknown(part, word, line)
        loops, where = rounds.loops, f"line {rounds.place.line}"
        if len(indices) > len(loops):
            cause = "has fewer loops around it than this has indices" if loops else "is in no loop, so it has no index"
            raise LayerError(f"{shown} names {where}, which {cause}")
        implied = loops[: len(loops) - len(indices)]
        last = "".join(f"[{index}]" for index in next(reversed(rounds.lines)))
        if any(loop not in self.running for loop in implied):
            message = f"{shown} names {where} in each round of a loop that has ended, so it needs an index"
            if indices:
                raise LayerError(f"{message} for each loop")
            raise LayerError(message, suggest=word[: part.end(1)] + last + word[part.end() :])
        wanted = (*(self.running[loop] for loop in implied), *indices)
        if wanted in rounds.lines:
            return rounds.lines[wanted]
        if not indices:
            raise self._unknown(part, word, line)
        so_far = f"so far it has {_label(name, next(iter(rounds.lines)))} to {name}{last}"
        raise _Missing(f"there is no @{_label(name, wanted)} here; {so_far}")

    def _unknown(self, part: re.Match[str], word: str, line: int) -> LayerError:
        name, shown = part[1].casefold(), shortened(word[: part.end(1)])
        if (place := self._declared.get(name)) is None:
            seen = [*self._names, *(self._outer._names if self._outer and part.start() == 1 else ())]
            meant = meant_name(name, [*seen[:1000], *list(self._declared)[:1000]], are_chosen=True)
            there = f"; the names here are {listed(f'@{own}' for own in [INPUT, *seen][:12])}"
            mended = word[: part.start()] + meant + word[part.end(1) :] if meant and meant in seen else None
            return LayerError(f"no line is named {shown}{there}", suggest=mended, is_certain=True)
        if place.line < line or part.start() > 1:
            return _Missing(f"line {place.line}, which {shown} names, has not run here")
        advice = "move this line below that one" if place.line > line else "name an earlier line"
        if self.running:
            loop = next(reversed(self.running)).variable.word
            advice += f"; the round before is {shown}[{loop}-1], under .if {loop}"
        return LayerError(
            f"{shown} is used before line {place.line} gives it; a name is seen from the next line on", help=advice
        )


class _Missing(LayerError):
    """A name that the text has, but whose line was not expanded, which an earlier error may have caused."""


def _label(name: str, indices: tuple[int, ...]) -> str:
    return name + "".join(f"[{index}]" for index in indices)
