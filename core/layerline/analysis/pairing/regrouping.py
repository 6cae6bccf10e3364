"""Pairs the rounds of loops that an edit has split, joined or written out, which a diff of lines cannot follow."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import groupby, zip_longest

from ..steps import Step
from .leaves import Leaf, may_be_same


class Regrouping:
    """Corrects the `pairs` that a diff of lines gave, and the new steps among them that are `unsure`.

    Where layers of one kind are spread over more lines than before, or over fewer, they are paired in the order in
    which they run.
    """

    def __init__(self, olds: list[Leaf], news: list[Leaf], pairs: dict[Step, Step], unsure: set[Step]) -> None:
        self.pairs, self.unsure = dict(pairs), set(unsure)
        self._partners = {old: new for new, old in pairs.items()}
        self._shared_paths = {leaf.path for leaf in olds if leaf.path} & {leaf.path for leaf in news}
        self._shared_comments = {leaf.comment for leaf in olds if leaf.comment} & {leaf.comment for leaf in news}
        self._repeated = _repeated(olds) | _repeated(news)
        if self._is_same_network(olds, news):
            self.unsure -= set() if len(pairs) == len(news) else {leaf.step for leaf in self._repeated}
            self.pairs = {new.step: old.step for old, new in zip(olds, news, strict=True)}
            return
        self._next = _followers(olds) | _followers(news)
        self._stretch = self._stretches(olds, news)
        self._follow_pattern(olds, news)
        for group in _grouped(_weighted(olds), _weighted(news), _kind):
            # If layers have come or gone too, the one that follows tells the equal lines of a round apart.
            finer = _grouped(*group, self._next.get)
            for old_group, new_group in (group, *finer) if len(group[0]) == len(group[1]) else (*finer, group):
                if self._is_regrouped(old_group, new_group):
                    self._regroup(old_group, new_group)

    def _is_same_network(self, olds: list[Leaf], news: list[Leaf]) -> bool:
        """Whether the same layers are only written another way, as with a loop for a list."""
        if len(olds) != len(news):
            return False
        lacks_partners = len(self.pairs) < len(news)
        return all(
            old.step.layer == new.step.layer
            and may_be_same(old, new)
            and (
                self.pairs.get(new.step, old.step) is old.step
                or (lacks_partners and bool(self._repeated) and self._may_pair(old, new))
            )
            for old, new in zip(olds, news, strict=True)
        )

    def _may_pair(self, old: Leaf, new: Leaf) -> bool:
        """Whether no name or comment that both texts have tells the two apart."""
        by_name = old.path != new.path and not self._shared_paths.isdisjoint((old.path, new.path))
        by_comment = old.comment != new.comment and self._shared_comments.issuperset((old.comment, new.comment))
        return may_be_same(old, new) and not (by_name or by_comment)

    def _stretches(self, olds: list[Leaf], news: list[Leaf]) -> dict[Leaf, Step | None]:
        """For each layer, the old step of the last layer before it whose line has kept all its rounds."""
        changed_before = {leaf.site for leaf in olds if leaf.step not in self._partners}
        changed_after = {leaf.site for leaf in news if leaf.step not in self.pairs}
        kept = {leaf.step for leaf in olds if leaf.site not in changed_before}
        anchors = {leaf.step: self.pairs[leaf.step] for leaf in news if leaf.site not in changed_after}
        anchors = {new: old for new, old in anchors.items() if old in kept}
        anchors |= {old: old for old in anchors.values()}
        stretches: dict[Leaf, Step | None] = {}
        for side in (olds, news):
            last = None
            for leaf in side:
                stretches[leaf] = last = anchors.get(leaf.step, last)
        return stretches

    def _is_regrouped(self, olds: list[Leaf], news: list[Leaf]) -> bool:
        return (
            any(leaf.step not in self._partners for leaf in olds)
            and any(leaf.step not in self.pairs for leaf in news)
            and len({leaf.site for leaf in olds}) != len({leaf.site for leaf in news})
        )

    def _follow_pattern(self, olds: list[Leaf], news: list[Leaf]) -> None:
        """If the kinds of layer that loops hold come in the same pattern as before, pair them, looped or not."""
        kinds = set(map(_kind, self._repeated))
        olds, news = ([leaf for leaf in side if _kind(leaf) in kinds] for side in (olds, news))
        if len(kinds) > 1 and list(map(_kind, olds)) == list(map(_kind, news)):
            for old_group, new_group in _grouped(_weighted(olds), _weighted(news), _kind):
                if self._is_regrouped(old_group, new_group):
                    self._pair_in_order(old_group, new_group)

    def _regroup(self, olds: list[Leaf], news: list[Leaf]) -> None:
        old_rounds, new_rounds = ([leaf for leaf in side if leaf in self._repeated] for side in (olds, news))
        if len(old_rounds) == len(new_rounds) and self._is_regrouped(old_rounds, new_rounds):
            # Single lines between the loops may have been rounds too.
            self._pair_in_order(*((olds, news) if len(olds) == len(news) else (old_rounds, new_rounds)))
        if not self._is_regrouped(olds, news):
            return
        for old_group, new_group in _grouped(olds, news, self._stretch.get):
            # A line that has kept its rounds starts the stretch, and keeps its partner.
            old_group = [leaf for leaf in old_group if leaf.step is not self._stretch[leaf]]
            new_group = [leaf for leaf in new_group if self._stretch[leaf] is not self.pairs.get(leaf.step, leaf.step)]
            if not self._repeated.isdisjoint(old_group + new_group):
                self._pair_in_order(old_group, new_group)

    def _pair_in_order(self, olds: list[Leaf], news: list[Leaf]) -> None:
        couples, is_even = list(zip(olds, news, strict=False)), len(olds) == len(news)
        if not all(self._may_pair(old, new) for old, new in couples):
            return
        if _interleaves(couples, is_even) or _interleaves([(new, old) for old, new in couples], is_even):
            self.unsure |= {leaf.step for leaf in news}
            return
        for new_step in (*(leaf.step for leaf in news), *(self._partners.get(leaf.step) for leaf in olds)):
            if new_step in self.pairs:
                del self._partners[self.pairs.pop(new_step)]
        for old, new in couples:
            self.pairs[new.step], self._partners[old.step] = old.step, new.step
            is_alike = self._repeated.issuperset((old, new)) or self._next.get(old) is self._next.get(new)
            is_sure = is_even and is_alike and self._stretch[old] is self._stretch[new]
            (self.unsure.discard if is_sure else self.unsure.add)(new.step)


def _kind(leaf: Leaf) -> tuple[type, int, str]:
    return type(leaf.step.layer), leaf.step.params, leaf.part


def _weighted(leaves: Iterable[Leaf]) -> list[Leaf]:
    return [leaf for leaf in leaves if leaf.step.params or leaf.step.tie]


def _repeated(leaves: Sequence[Leaf]) -> set[Leaf]:
    """The layers whose line runs more than once, or stands in a loop."""
    counts = Counter(leaf.site for leaf in leaves)
    return {leaf for leaf in leaves if counts[leaf.site] > 1 or leaf.is_in_loop}


def _followers(leaves: Sequence[Leaf]) -> dict[Leaf, type | None]:
    """The class of the layer after each one, or None if that is not the same in every round."""
    classes = defaultdict[Hashable, set[type | None]](set)
    for leaf, after in zip_longest(leaves, leaves[1:]):
        classes[leaf.site].add(type(after.step.layer) if after else None)
    return {leaf: next(iter(classes[leaf.site])) if len(classes[leaf.site]) == 1 else None for leaf in leaves}


def _grouped(
    olds: Iterable[Leaf], news: Iterable[Leaf], key: Callable[[Leaf], Hashable]
) -> Iterable[tuple[list[Leaf], list[Leaf]]]:
    groups: Mapping[Hashable, tuple[list[Leaf], list[Leaf]]] = defaultdict(lambda: ([], []))
    for side, leaves in enumerate((olds, news)):
        for leaf in leaves:
            groups[key(leaf)][side].append(leaf)
    return groups.values()


def _interleaves(couples: Iterable[tuple[Leaf, Leaf]], is_even: bool) -> bool:
    """Whether the rounds of one line would go to several lines by turns, as they would to the lines of one loop.

    If no layer is left over, runs of rounds may take turns, as those of a split loop do inside another loop.
    """
    partners = defaultdict[Hashable, list[Hashable]](list)
    for leaf, partner in couples:
        partners[leaf.site].append(partner.site)
    for sites in partners.values():
        runs = len(list(groupby(sites)))
        if runs > len(set(sites)) and not (is_even and runs < len(sites)):
            return True
    return False
