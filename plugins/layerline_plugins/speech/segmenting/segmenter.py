"""The base class of segmenters, and their registry."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

import attrs

from layerline import Registry, default_plugins

from ..arrays import Samples


@attrs.frozen(kw_only=True)
class SegmenterSettings:
    """What the model and the user ask of a segmenter. Lengths count samples at `rate`."""

    rate: int
    limit: int | None = None
    """The longest piece that the model can take, if it has a limit."""
    segment: int | None = None
    """The longest piece that the user wants."""
    pause: float | None = None
    """The seconds of silence at which the user wants a cut."""
    may_overlap: bool = False
    """Whether pieces that overlap are joined into one utterance. That cannot be done for a model with a decoder."""
    is_pretrained: bool = False
    """Whether the model is, or was tuned from, a published one."""
    backend: str = "auto"

    def longest(self, usual_seconds: float) -> int:
        """The most samples in a piece: what the user wants or else the usual length, within the model's limit."""
        wanted = self.segment or round(usual_seconds * self.rate)
        return min(wanted, self.limit or wanted)


class Segmenter:
    """A subclass writes `pieces`. One is made for each model, and serves all of its recordings."""

    finds_speech: ClassVar[bool] = False
    """Whether every piece is known to hold speech, so that a decoder need not doubt it."""

    def __init__(self, settings: SegmenterSettings) -> None:
        self.settings = settings

    def pieces(self, blocks: Iterable[Samples]) -> Iterator[tuple[int, Samples]]:
        """The utterances in a recording that comes in blocks, in order, each with the index of its first sample."""
        raise NotImplementedError


segmenters: Registry[type[Segmenter]] = Registry("segmenters", default_plugins)
