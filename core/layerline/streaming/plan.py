"""How frames pass through a network in steps. A plan is plain data, so that the cache can keep it.

A stage is a run of layers that all get the same frames at the same time. Frames wait only between stages: for the rest
of a window, or for the slower branch of a join. A network that gives a frame for each that it gets is often one stage.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import attrs

from ..capturing.formulas import larger, smaller
from ..contract.reach import Window

Count = Any  # an int or, in an exported step, a Formula


@attrs.frozen
class Sliding:
    """A window in time. `after` has its padding at the end, for each remainder of the length by the stride."""

    span: int
    stride: int
    before: int
    after: Sequence[int]
    reflects: bool
    """Whether the padding is made of the frames themselves, so that it needs a whole span of them."""

    @classmethod
    def of(cls, window: Window) -> "Sliding":
        after = [window.pads(window.stride + remainder)[1] for remainder in range(window.stride)]
        after = after if len(set(after)) > 1 else after[:1]
        return cls(window.span, window.stride, window.pads(1)[0], after, window.fill is None)

    def outputs(self, seen: Count, last: Count) -> Count:
        """The number of outputs that `seen` frames settle. `last` is 1 if no frame follows them, and otherwise 0."""
        paddings = (n * (1 - smaller((seen - remainder) % self.stride, 1)) for remainder, n in enumerate(self.after))
        after = sum(paddings) if len(self.after) > 1 else self.after[0]
        whole = self._places(seen + after) * smaller(seen, 1)
        certain = smaller(whole, self._places(seen)) * (smaller(seen // self.span, 1) if self.reflects else 1)
        return certain + last * (whole - certain)

    def first_needed(self, seen: Count) -> Count:
        """The first frame that a later step needs. It is a multiple of the stride, so that windows fall as offline."""
        spare = self.span if self.reflects or max(self.after) > 0 else 0
        needed = smaller(self.outputs(seen, 0) * self.stride - max(self.before, 0), seen - spare)
        return larger(needed - needed % self.stride, 0)

    def _places(self, frames: Count) -> Count:
        return larger((frames + self.before - self.span) // self.stride + 1, 0)


class Cut(NamedTuple):
    """What a stage does in one step, counted from the first frame that waits for it.

    It runs on `frames` frames, and `count` of its outputs from `first` on are new. Then `dropped` frames may go.
    """

    frames: Count
    first: Count
    count: Count
    dropped: Count


@attrs.frozen
class Stage:
    """`inputs` and `outputs` name tensors `(batch, time, features)`, and `constants` its constant inputs.

    A stage with a `window` is that one layer. So is one that `replays` all frames so far, or gives each frame
    `repeats` times. `growing` names the tensors of its state that gain an entry for each frame.
    """

    inputs: Sequence[str]
    outputs: Sequence[str]
    constants: Sequence[str]
    window: Sliding | None
    replays: bool
    repeats: int
    has_state: bool
    growing: Sequence[str]

    @property
    def is_framewise(self) -> bool:
        return not (self.window or self.replays or self.has_state)

    def first_held(self, seen: Count) -> Count:
        """The number of the first frame that still waits after `seen` frames."""
        return self.window.first_needed(seen) if self.window else 0 if self.replays else seen

    def cut(self, before: Count, seen: Count, last: Count) -> Cut:
        """The step in which the frames that all inputs have sent rise from `before` to `seen`."""
        start = self.first_held(before)
        frames, dropped = seen - start, self.first_held(seen) - start
        if not (window := self.window):
            return Cut(frames, before - start, (seen - before) * self.repeats, dropped)
        given, ready = window.outputs(before, 0), window.outputs(seen, last)
        if not (window.before or any(window.after)):
            # Without the frames that no window reads yet, more callers have stretches of one length.
            frames = smaller(frames, larger((ready - 1) * window.stride + window.span - start, 0))
        return Cut(frames, given - start // window.stride, larger(ready - given, 0), dropped)


@attrs.frozen
class Port:
    """An input of the network. A constant one has `frames` or, where that is None, any number of them."""

    features: int
    holds_ids: bool
    is_constant: bool
    frames: int | None = None


@attrs.frozen
class Plan:
    """`inputs` go by their names, and `outputs` names the tensor of each tap. In both, "" is the main one."""

    inputs: Mapping[str, Port]
    outputs: Mapping[str, str]
    stages: Sequence[Stage]
    takes_batches: bool
    longest: int | None


def input_name(name: str) -> str:
    """The name of the tensor of a network's input."""
    return f"@{name}"
