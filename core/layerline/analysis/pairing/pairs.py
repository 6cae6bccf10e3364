"""Pairs the layers of an edited network with those of the network that it was."""

import re
from collections.abc import Hashable, Iterable, Iterator

import attrs

from ...contract.layer import source_of
from ...diagnostics import LINE_END
from ...language.expansion.definitions import Use
from ..report import Report
from ..steps import Step
from ..tying import structure_of
from .leaves import Leaf, leaves_of, may_be_same
from .line_diff import Keys, matching_lines, slide_gaps
from .regrouping import Regrouping

_NAMED_LINE = re.compile(r"\s*(@\w+)?(.*)", re.DOTALL)


@attrs.frozen
class Pairing:
    """`pairs` has the old step for each new one that has one. For the `unsure`, an equal line would do as well."""

    pairs: dict[Step, Step]
    unsure: frozenset[Step]


def paired(old: Report, new: Report) -> Pairing:
    """Pair named lines by their paths, and the others by a diff of the texts."""
    olds, news = list(leaves_of(old.layers)), list(leaves_of(new.layers))
    texts = [[_split(line) for line in LINE_END.split(own.architecture.text)[::2]] for own in (old, new)]
    readings = _readings(old, new, texts)
    # A line that has both another name and another comment is another line.
    inverse = {
        a: b
        for b, a in matching_lines(readings).items()
        if texts[0][a][0] == texts[1][b][0] or texts[0][a][2] == texts[1][b][2]
    }
    # A layer with weights is taken to come and go with the lines after it, such as its activation.
    # It does not come and go with the end of a loop, so each directive is unlike all other lines.
    keys = [[index if line[1].startswith(".") else line for index, line in enumerate(lines)] for lines in texts]
    movable = set(slide_gaps(inverse, keys[0], len(texts[1]), set(_lines_with_weights(old.layers))).values())
    matches = {b: a for a, b in inverse.items()}
    movable |= slide_gaps(matches, keys[1], len(texts[0]), set(_lines_with_weights(new.layers))).keys()
    pairs = _by_lines(olds, news, matches)

    last_old, last_new = (len(lines) - 1 for lines in texts)
    backwards = matching_lines([(before[::-1], after[::-1]) for before, after in readings])
    certain = {last_new - b: last_old - a for b, a in backwards.items() if last_new - b not in movable}
    other_way = _by_lines(olds, news, certain)
    unsure = {step for step in pairs if other_way.get(step) is not pairs[step]}
    regrouping = Regrouping(olds, news, pairs, unsure)
    return Pairing(regrouping.pairs, frozenset(regrouping.unsure))


def _by_lines(olds: list[Leaf], news: list[Leaf], matches: dict[int, int]) -> dict[Step, Step]:
    """`matches` has the index of the old line for that of each new one."""

    def place(leaf: Leaf, *, by_name: bool, is_new: bool) -> Hashable:
        trail = leaf.trail[len(leaf.trail) - leaf.depth :] if by_name else leaf.trail
        stages = [(matches.get(line - 1) if is_new else line - 1, rest) for line, rest in trail]
        return leaf.path if by_name else None, leaf.part, *stages

    pairs: dict[Step, Step] = {}
    for by_name in (True, False):
        taken = set(pairs.values())
        free = [leaf for leaf in olds if leaf.step not in taken and (leaf.path or not by_name)]
        places = {place(leaf, by_name=by_name, is_new=False): leaf for leaf in free}
        for leaf in news:
            other = places.get(place(leaf, by_name=by_name, is_new=True))
            if other and leaf.step not in pairs and may_be_same(other, leaf):
                pairs[leaf.step] = other.step
    return pairs


def _lines_with_weights(steps: Iterable[Step]) -> Iterator[int]:
    for step in steps:
        if step.params:
            yield step.line - 1
            yield from _lines_with_weights(step.children.values())


def _readings(old: Report, new: Report, texts: list[list[tuple[str, str, str]]]) -> list[tuple[Keys, Keys]]:
    """A key for each line: as it is, without its name, without its comment too, and by the layer that it comes to."""
    shared = {name for name, _, _ in texts[0] if name} & {name for name, _, _ in texts[1]}

    def keys(report: Report, lines: list[tuple[str, str, str]], side: int) -> list[Keys]:
        layers = dict(_structures(report.layers))
        rows: list[tuple[Hashable, ...]] = []
        for number, (name, code, comment) in enumerate(lines, 1):
            alone = side, number
            row = (name, code, comment), (code, comment), code or alone, layers.get(number, alone)
            rows.append((name,) * len(row) if name in shared else row)
        return list(zip(*rows, strict=True))

    return list(zip(keys(old, texts[0], 0), keys(new, texts[1], 1), strict=True))


def _split(line: str) -> tuple[str, str, str]:
    """The name, the words and the comment of a line."""
    code, _, comment = line.removeprefix("\ufeff").partition("#")
    found = _NAMED_LINE.fullmatch(code.casefold())
    assert found is not None
    return found[1] or "", " ".join(found[2].split()), comment.strip()


def _structures(steps: Iterable[Step]) -> Iterator[tuple[int, Hashable]]:
    """What the line of each layer with weights comes to, less the arguments that cannot change those."""
    for step in steps:
        source = source_of(step.layer)
        if source and not source.definition and step.params and not isinstance(step.layer, Use):
            yield step.line, structure_of(step.layer)
        yield from _structures(step.children.values())
