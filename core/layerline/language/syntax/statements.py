"""Text to a syntax tree. Nothing is looked up or worked out here."""

import re

import attrs

from ...diagnostics import Diagnostic, Edit, Place
from ...errors import ArchitectureError
from ...limits import MAX_ERRORS, MAX_NESTING
from ...text import closest, listed, shortened
from ..slips import meant_name
from .expressions import FUNCTIONS, NAME
from .tree import Body, Def, For, If, Input, Let, Line, Output, Statement
from .words import Word, indentation_of, lines_of_words, spanning

USAGES = {
    ".let": ".let NAME VALUE",
    ".def": ".def NAME [argument ...] [argument=DEFAULT ...]",
    ".for": ".for VARIABLE COUNT",
    ".if": ".if CONDITION",
    ".else": ".else",
    ".end": ".end",
    ".input": ".input [@name] SHAPE",
    ".output": ".output @name",
}
OPENING = (".def", ".for", ".if")
_WORD_COUNTS = {".let": 2, ".for": 2, ".if": 1, ".else": 0, ".end": 0, ".output": 1}
_NOT_INSIDE = {".def": (".def", ".for"), ".input": (".def", ".for"), ".output": (".def",)}
_LINE_NAME = re.compile(r"@[A-Za-z][A-Za-z0-9_]*")
# Such as `1 2`, and `1 -2`.
_SEPARATE_VALUES = re.compile(r"[\w)]\s+[-+]?[\w(]")


@attrs.define
class _Open:
    """A directive whose `.end` has not come yet. `dedent` is the first later line that is indented no further."""

    directive: str
    place: Place
    words: list[Word]
    body: list[Statement] = attrs.Factory(list)
    before_else: list[Statement] | None = None
    is_indented: bool = False
    dedent: Place | None = None


def parse_statements(text: str, file: str) -> tuple[Body, list[Diagnostic]]:
    """The statements, and the faults in their form. If there is a fault, the statements are incomplete."""
    reader = _Reader(file)
    for words in lines_of_words(text, file):
        reader.take(words)
        if len(reader.errors) >= MAX_ERRORS:
            return (), reader.errors
    return reader.finish()


class _Reader:
    def __init__(self, file: str) -> None:
        self.errors: list[Diagnostic] = []
        self._open = [_Open("", Place(file), [])]
        self._misplaced: list[Diagnostic] = []
        self._closed_out_of_line: list[_Open] = []

    def take(self, words: list[Word]) -> None:
        first = words[0].whole
        self._note_indentation(first)
        if first.word.startswith("."):
            self._directive(first, words[1:])
        elif not first.word.startswith("@"):
            self._open[-1].body.append(Line(None, tuple(words)))
        elif not words[1:] or words[1].whole.word.startswith((".", "@")):
            self._complain(first, "a name must be followed by the layer or block that it names, on the same line")
        elif self._is_line_name(first):
            self._open[-1].body.append(Line(first, tuple(words[1:])))

    def finish(self) -> tuple[Body, list[Diagnostic]]:
        if unclosed := self._open[1:]:
            # An `.end` that is less indented than its directive was probably meant for the one around it.
            culprits = [*self._closed_out_of_line, *reversed(unclosed)][: len(unclosed)]
            return (), [*self.errors, *map(_unclosed_error, culprits)]
        return tuple(self._open[0].body), [*self.errors, *self._misplaced]

    def _complain(self, place: Place, message: str, notes: tuple[str, ...] = (), fix: Edit | None = None) -> None:
        self.errors.append(Diagnostic("error", place, message, notes, fix=fix))

    def _note_indentation(self, first: Place) -> None:
        for block in self._open[1:]:
            if indentation_of(first) > indentation_of(block.place):
                block.is_indented = True
            elif block.is_indented and not block.dedent and first.word.casefold() != ".else":
                block.dedent = first

    def _directive(self, place: Place, words: list[Word]) -> None:
        directive = place.word.casefold()
        if directive not in USAGES:
            close = (".end",) if directive.startswith(".end") else closest(directive, USAGES)
            message = f"there is no directive {shortened(place.word)}; there are {listed(USAGES)}"
            is_end = directive[4:].lstrip("_") in ("def", "for", "if") and directive.startswith(".end")
            meant = "end" if is_end else meant_name(directive[1:], [known[1:] for known in USAGES])
            self._complain(place, message, fix=Edit(place, f".{meant}", is_certain=True) if meant else None)
            # An `.elif` is closer to `.if` than to `.else`, but has no `.end` of its own.
            if close[:1] and close[0] in (*OPENING, ".end") and not directive.startswith(".el"):
                self._open_or_close(close[0], place, [])
            return
        if directive == ".let" and len(words) == 1 and words[0].name:
            words = [Word(words[0].name), Word(words[0].value)]
        if around := next((b for b in self._open if b.directive in _NOT_INSIDE.get(directive, ())), None):
            message = f"{directive} cannot stand inside the {around.directive} of line {around.place.line}"
            self._misplaced.append(Diagnostic("error", place, message, help="move it to the top level"))
        is_sound = self._has_its_words(directive, place, words)
        if directive in (*OPENING, ".else", ".end"):
            self._open_or_close(directive, place, words if is_sound else [])
        elif is_sound:
            self._open[-1].body.append(_simple_statement(directive, place, words))

    def _has_its_words(self, directive: str, place: Place, words: list[Word]) -> bool:
        before, usage = len(self.errors), (f"usage: {USAGES[directive]}",)
        has_name = bool(words) and words[0].whole.word.startswith("@")
        count = _WORD_COUNTS.get(directive)
        if len(words) < (count if count is not None else 2 if has_name and directive == ".input" else 1):
            self._complain(place, f"{directive} needs more words", usage)
        elif count is not None and len(words) > count:
            rest = spanning(words[max(0, count - 1)].whole, words[-1].whole)
            if count and re.search(r"\s[-+*/%<>=!]|[-+*/%<>=]\s", rest.word):
                is_expression = directive != ".output" and not _SEPARATE_VALUES.search(rest.word)
                fix = Edit(rest, f"({rest.word})", is_certain=True) if is_expression else None
                self._complain(rest, "an expression may have spaces only inside brackets", fix=fix)
            else:
                self._complain(spanning(words[count].whole, words[-1].whole), f"{directive} has too many words", usage)
        elif directive in (".let", ".for"):
            self._check_variable(words[0].whole)
        elif directive == ".def":
            self._check_signature(words[0].whole, words[1:])
        elif directive == ".input" and has_name:
            self._is_line_name(words[0].whole)
        return len(self.errors) == before

    def _check_variable(self, name: Place) -> None:
        if not NAME.fullmatch(name.word) or name.word.casefold() in (*FUNCTIONS, "_", "inf"):
            message = f"{shortened(name.word)} cannot name a variable; use letters, digits and _, from a letter on"
            self._complain(name, message)

    def _check_signature(self, name: Place, parameters: list[Word]) -> None:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.-]*", name.word):
            self._complain(name, f"{shortened(name.word)} cannot be a keyword", (f"usage: {USAGES['.def']}",))
        seen, defaults_yet = set(), False
        for parameter in parameters:
            own = parameter.name or parameter.value
            self._check_variable(own)
            if (key := own.word.casefold().strip("_")) in seen:
                self._complain(own, f"{shortened(own.word)} is an argument twice")
            elif defaults_yet and not parameter.name:
                self._complain(own, "an argument without a default cannot follow one that has a default")
            seen.add(key)
            defaults_yet = defaults_yet or bool(parameter.name)

    def _is_line_name(self, name: Place) -> bool:
        if _LINE_NAME.fullmatch(name.word):
            return True
        start = _LINE_NAME.match(name.word)
        notes = ("in a loop, each round's index is added to the name",) if "[" in name.word else ()
        message = f"{shortened(name.word)} is not a name; after the @ come letters, digits and _, from a letter on"
        self._complain(name, message, notes, Edit(name, start[0]) if start else None)
        return False

    def _open_or_close(self, directive: str, place: Place, words: list[Word]) -> None:
        block = self._open[-1]
        if directive in OPENING:
            if len(self._open) > MAX_NESTING:
                raise ArchitectureError.single(place, f"directives are nested deeper than the limit of {MAX_NESTING}")
            self._open.append(_Open(directive, place, words))
        elif directive == ".else":
            if block.directive != ".if" or block.before_else is not None:
                inside = f"; the {block.directive} of line {block.place.line} is still open" if block.directive else ""
                self._complain(place, f"this .else has no .if of its own{inside}")
            else:
                block.before_else, block.body = block.body, []
        elif not block.directive:
            self._complain(place, "this .end has no .def, .for or .if to close", ("remove it",))
        else:
            self._open.pop()
            if block.dedent and (block.dedent != place or indentation_of(place) < indentation_of(block.place)):
                self._closed_out_of_line.append(block)
            if block.words:
                self._open[-1].body.append(_block_statement(block, place.line))


def _simple_statement(directive: str, place: Place, words: list[Word]) -> Statement:
    first = words[0].whole
    if directive == ".let":
        return Let(place, first, words[1].whole)
    if directive == ".output":
        return Output(place, first)
    named = first.word.startswith("@")
    return Input(place, first if named else None, spanning(words[named].whole, words[-1].whole))


def _block_statement(block: _Open, end: int) -> Statement:
    first, body = block.words[0].whole, tuple(block.body)
    if block.directive == ".def":
        return Def(block.place, first, tuple(block.words[1:]), body, end)
    if block.directive == ".for":
        return For(block.place, first, block.words[1].whole, body)
    if block.before_else is None:
        return If(block.place, first, body, ())
    return If(block.place, first, tuple(block.before_else), body)


def _unclosed_error(block: _Open) -> Diagnostic:
    message = f"this {block.directive} is never closed"
    if not block.dedent:
        return Diagnostic("error", block.place, message, help="put .end after its last line")
    indentation = block.place.text.removesuffix(block.place.text.lstrip())
    fix = Edit(attrs.evolve(block.dedent, column=1, width=0), f"{indentation}.end\n")
    return Diagnostic("error", block.place, message, help=f"put .end before line {block.dedent.line}", fix=fix)
