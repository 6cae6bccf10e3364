"""What a drawing lists: the network's own lines, and then those of each block of the file, once."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import attrs

from ..analysis.messages.loops import Loop, Round, steps_in, with_loops
from ..analysis.report import Report
from ..analysis.steps import Step
from ..contract.layer import references_of, source_of
from ..contract.names import INPUT
from ..language.expansion.definitions import Use
from .folding import folded
from .items import Box, Group, Item
from .outline import item_of

MAIN_INPUT = f":{INPUT}"


def items_of(report: Report) -> tuple[Item, ...]:
    walk, uses = report.walk, dict[str, Step]()
    main = _Section(report, "", INPUT, uses)
    ports = [_port(f"input @{name}", shape, anchor=f":{name}") for name, shape in walk.inputs.items()]
    items = [*ports, *main.items(with_loops(walk.steps.values()))]
    if ports and isinstance(first := items[len(ports)], Box) and not first.detached:
        items[len(ports)] = attrs.evolve(first, detached=True, reads=(MAIN_INPUT, *first.reads))
    items += [_port(f"output @{path}", shape, reads=main.anchors_of([path])) for path, shape in report.outputs.items()]
    drawn: set[str] = set()
    while waiting := [token for token in uses if token not in drawn]:
        drawn.add(waiting[0])
        items += _block_items(report, uses[waiting[0]], uses)
    return tuple(items)


def _port(text: str, shape: object, anchor: str | None = None, reads: tuple[str, ...] = ()) -> Box:
    return Box(text, str(shape), 0, False, 0, anchor, reads, detached=True, remark="port")


def _block_items(report: Report, use: Step, uses: dict[str, Step]) -> Iterator[Item]:
    source, steps = source_of(use.layer), list(use.children.values())
    context = next(own for own in steps[0].context.outwards() if own.block) if steps[0].context else None
    values = "".join(f" {name}={value}" for name, value in context.values) if context else ""
    yield Box(f"{use.token}{values}", f"as on line {use.line}", 0, False, 0, detached=True, remark="heading")
    yield _port("input", use.input, anchor=f"{use.token}:{INPUT}")
    section = _Section(report, use.token, (source and source.input_key) or INPUT, uses)
    yield from section.items(with_loops(steps))


class _Section:
    """The network, or one use of the block `title`. The first use of each block that it meets goes into `uses`."""

    def __init__(self, report: Report, title: str, input_key: str, uses: dict[str, Step]) -> None:
        self._walk, self._title, self._input_key, self._uses = report.walk, title, input_key, uses

    def items(self, entries: Iterable[Step | Loop]) -> tuple[Item, ...]:
        nested = [self._loop_items(own) if isinstance(own, Loop) else [item_of(own, self._box)] for own in entries]
        return folded([item for items in nested for item in items])

    def anchors_of(self, keys: Iterable[str]) -> tuple[str, ...]:
        """Where the links from these lines start. One from inside a block starts at its use."""
        prefix, anchors = self._input_key.removesuffix(INPUT), []
        for key in keys:
            own = prefix + key.removeprefix(prefix).partition(".")[0]
            if key.startswith(prefix) and own in self._walk.named:
                anchors.append(f"{self._title}:{self._walk.named[own].line}")
            elif key.startswith(prefix):
                anchors.append(f"{self._title}:{own.removeprefix(prefix)}")
        return tuple(anchors)

    def _box(self, step: Step) -> Box:
        source, text = source_of(step.layer), step.place.rewritten(step.place.word)
        if isinstance(step.layer, Use) and any(own.line != step.line for own in step.children.values()):
            self._uses.setdefault(step.token, step)
        anchor = f"{self._title}:{step.line}" if source and source.key else None
        reads = self.anchors_of(reference.key for reference in references_of(step.layer))
        detached = bool(step.wiring and not step.wiring.parts and reads)
        reshapes, is_tied = step.shape.sizes != step.input.sizes and not detached, bool(source and source.tie)
        return Box(text, str(step.shape), step.params, reshapes, step.line, anchor, reads, detached, is_tied=is_tied)

    def _loop_items(self, loop: Loop) -> list[Item]:
        """One frame for each run of rounds that have the same lines. It shows the first of them."""

        def lines(own: Round) -> list[int]:
            return list(dict.fromkeys(step.line for step in steps_in(own.entries)))

        def sizes(own: Round) -> list[object]:
            return [(step.shape, step.params) for step in steps_in(own.entries)]

        items: list[Item] = []
        for _, alike in groupby(loop.rounds, lines):
            first, *others = alike
            is_typical = len(others) + 1 == len(loop.rounds) and all(sizes(own) == sizes(first) for own in others)
            shown = "" if is_typical else f"sizes at {loop.variable}={first.index}"
            heading = Box(loop.place.rewritten(loop.place.word), shown, 0, False, loop.place.line, remark="loop")
            items.append(Group((heading, *self.items(first.entries)), len(others) + 1))
        return items
