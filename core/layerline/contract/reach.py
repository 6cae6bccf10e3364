"""Which input frames an output frame reads. Masking, streaming and the receptive field all follow from it."""

from functools import lru_cache
from typing import Literal

import attrs

from .sizes import Size

SAME = -1

Mixes = Literal["rows", "time", "frames"]


@attrs.frozen
class Window:
    """A window that slides along one axis.

    `pad` is a number for both sides, a pair `(before, after)`, or -1 for Flashlight's "same". `fill` is the value
    that the module pads with; None means that it pads some other way, such as by reflection.
    """

    kernel: int
    stride: int = 1
    pad: int | tuple[int, int] = 0
    dilation: int = 1
    fill: float | None = 0.0

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def is_identity(self) -> bool:
        """Whether the window leaves the axis as it is: a kernel and a stride of 1, and no padding."""
        return self.kernel == self.stride == 1 and self.pads(1) == (0, 0)

    def pads(self, length: int) -> tuple[int, int]:
        """The padding before and after an input of `length`; a negative one crops.

        An override may depend on `length % stride` only. A length may be a symbol during export, so nothing here
        branches on it or divides a negative number.
        """
        if isinstance(self.pad, tuple):
            return self.pad
        if self.pad != SAME:
            return self.pad, self.pad
        fewest, most = max(0, self.span + 1 - self.stride) // 2, self.span // 2
        if fewest == most:
            return most, most
        both_sides = self.span - (length - 1) % self.stride
        if self.span + 1 < self.stride:
            both_sides = (both_sides + abs(both_sides)) // 2
        return both_sides // 2, both_sides // 2

    @property
    def all_pads(self) -> frozenset[tuple[int, int]]:
        """Every padding that some length gets."""
        return _all_pads(self)

    def output_length(self, length: int) -> int:
        return (length + sum(self.pads(length)) - self.span) // self.stride + 1

    def slide(self, size: int | Size) -> int | Size:
        """The number of places that the window takes along an axis of `size`."""
        if isinstance(size, int):
            return self.output_length(size)
        if len(self.all_pads) == 1:
            return (size + sum(self.pads(1)) - self.span) // self.stride + 1
        return size.through(self.output_length, self.span, self.stride)


@lru_cache(maxsize=1024)
def _all_pads(window: Window) -> frozenset[tuple[int, int]]:
    return frozenset(window.pads(length) for length in range(1, window.stride + 1))


@attrs.frozen
class Reach:
    """How far in time a layer reads, in evaluation mode. Make one with the class methods.

    `reason` is for messages only. `mixes` says what an unknown reach is known to mix: the rows of the batch, time
    with another axis, or frames with one another. Each input frame gives `repeats` output frames.
    """

    kind: Literal["window", "position", "past", "utterance", "unknown"]
    window: Window = Window(1)
    reason: str = ""
    longest: int | None = None
    mixes: Mixes | None = None
    repeats: int = 1

    @classmethod
    def frame(cls) -> "Reach":
        """Each output frame reads the input frame at its own place, and nothing else."""
        return _FRAME

    @classmethod
    def windowed(cls, window: Window) -> "Reach":
        """Each output frame reads a window of the input."""
        return cls("window", window)

    @classmethod
    def upsampled(cls, factor: int) -> "Reach":
        """Each input frame gives `factor` output frames, which read nothing else."""
        return cls("window", repeats=factor)

    @classmethod
    def position(cls, longest: int | None = None) -> "Reach":
        """Each output frame reads its own input frame and its distance from the start, up to `longest` frames."""
        return cls("position", longest=longest)

    @classmethod
    def past(cls, reason: str) -> "Reach":
        """Each output frame reads its own input frame and all before it. `reason` is such as "is recurrent"."""
        return cls("past", reason=reason)

    @classmethod
    def utterance(cls, reason: str, window: Window | None = None) -> "Reach":
        """An output frame may read any frame. `window` is a convolution inside the layer, for the receptive field."""
        return cls("utterance", window or Window(1), reason)

    @classmethod
    def unknown(cls, reason: str = "does not state its reach in time", mixes: Mixes | None = None) -> "Reach":
        """Nothing may be assumed, not even that the rows of a batch stay apart."""
        return cls("unknown", reason=reason, mixes=mixes)

    @property
    def obstacle(self) -> str | None:
        """Why the layer cannot stream, if it cannot."""
        if self.kind in ("utterance", "unknown"):
            return self.reason
        if len({before for before, _ in self.window.all_pads}) > 1:
            return "pads its start by an amount that depends on the length"
        return None


_FRAME = Reach("window")
