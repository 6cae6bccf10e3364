"""What became of the weights when a network was edited."""

from collections.abc import Mapping, Sequence

import attrs

from ...analysis.steps import Step
from ...text import counted, listed, printable, shortened

_MOST_LINES = 40


@attrs.frozen
class Changes:
    """The layers that `kept` their weights, those that start `fresh`, and the old network's that are `dropped`.

    A layer that loses only some weights, such as its bias, is both kept and dropped. `dropped_parts` names those, and
    its step in `dropped` counts only them. The `unsure` are kept, though an equal line without a name might be meant
    instead. `sources` has the old name of each weight that was kept. `str()` gives all this as text.
    """

    kept: tuple[Step, ...]
    fresh: tuple[Step, ...]
    dropped: tuple[Step, ...]
    unsure: tuple[Step, ...]
    sources: Mapping[str, str] = attrs.field(repr=False)
    dropped_parts: Mapping[Step, tuple[str, ...]] = attrs.field(factory=dict, repr=False)

    def __str__(self) -> str:
        lines = [_heading("kept", self.kept)]
        lines += [_heading("started afresh", self.fresh), *_lines(self.fresh, "line")]
        lines += [_heading("dropped", self.dropped), *_lines(self.dropped, "old line", self.dropped_parts)]
        if self.unsure:
            lines += [
                "these have equal lines nearby, so that the diff had a choice; @names would settle which is which"
            ]
            lines += _lines(self.unsure, "line")
        return printable("\n".join(lines))


def _heading(what: str, steps: Sequence[Step]) -> str:
    return f"{what:<15} {counted(len(steps), 'layer')}, {counted(sum(step.params for step in steps), 'parameter')}"


def _lines(steps: Sequence[Step], noun: str, parts: Mapping[Step, tuple[str, ...]] | None = None) -> list[str]:
    by_line: dict[int, list[Step]] = {}
    for step in steps:
        by_line.setdefault(step.line, []).append(step)
    lines = [
        f"  {noun} {line}: {shortened(own[0].place.rewritten(own[0].place.word), 60)}"
        + (f" ({len(own)} layers)" if own[1:] else "")
        + (f", only its {shortened(listed(parts[own[0]]), 80)}" if parts and own[0] in parts else "")
        for line, own in sorted(by_line.items())
    ]
    return lines[:_MOST_LINES] + ([f"  and {len(lines) - _MOST_LINES} more"] if lines[_MOST_LINES:] else [])


class RebuildNote(UserWarning):
    """Not all the weights of a rebuilt model are those that it had."""
