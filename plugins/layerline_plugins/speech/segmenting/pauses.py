"""The segmenters that go by level alone, and so suit sounds of any kind."""

import itertools
from collections.abc import Iterable, Iterator

from layerline import Error

from ..arrays import Samples, head_of
from .cutting import pieces
from .segmenter import Segmenter

WHOLE_SECONDS = 40
"""The longest utterances of the usual corpora are taken whole."""

# Shorter pieces make attention cheaper.
_PIECE_SECONDS = 20
_PAUSE_SECONDS = 0.25
_LONG_SILENCE_SECONDS = 2
# The memory that attention needs grows with the square of the length. wav2vec2-base takes 2 GB for a minute.
_MOST_UNCUT_SECONDS = 120


class PauseSegmenter(Segmenter):
    def pieces(self, blocks: Iterable[Samples]) -> Iterator[tuple[int, Samples]]:
        settings = self.settings
        head, rest = head_of(blocks, 0 if settings.pause else settings.longest(WHOLE_SECONDS))
        if rest is not None:
            longest, pause = settings.longest(_PIECE_SECONDS), settings.pause or _PAUSE_SECONDS
            yield from pieces(itertools.chain([head], rest), settings.rate, longest, pause, settings.may_overlap)
        elif settings.is_pretrained:
            # Such a model never met a long silence, which skews the normalisation of its features.
            parts = list(pieces([head], settings.rate, len(head), _LONG_SILENCE_SECONDS))
            silence = (len(head) - sum(len(samples) for _, samples in parts)) / settings.rate
            yield from parts if silence >= 1 or not parts else [(0, head)]
        else:
            yield 0, head


class NoSegmenter(Segmenter):
    """Cuts only what is longer than the model can take, or than the user wants."""

    def pieces(self, blocks: Iterable[Samples]) -> Iterator[tuple[int, Samples]]:
        settings = self.settings
        head, rest = head_of(blocks, longest := settings.longest(_MOST_UNCUT_SECONDS))
        if rest is None:
            yield 0, head
        elif longest in (settings.limit, settings.segment):
            yield from pieces(itertools.chain([head], rest), settings.rate, longest, None, settings.may_overlap)
        else:
            message = f"it is longer than the {_MOST_UNCUT_SECONDS} seconds that can be taken as one utterance"
            raise Error(message, help="leave out --segmenter none, or give a length to cut at with --segment")
