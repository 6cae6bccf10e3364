"""The decoding of a transducer, whose emissions are the frames of its encoder."""

import math
import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from layerline import Error

from ...search import GreedyLabels, Label, Transducer, beam_labels, joined
from ..arrays import Emissions
from ..emissions.transducer_info import JOINER, PREDICTOR
from ..spelling.words import PathReader, Segment
from .beam_settings import own_beam_width
from .decoder import Decoder, DecoderSetup, Search

_CONTROL_TOKEN = re.compile(r"<\|.+\|>|<pad>")


class TransducerDecoder(Decoder):
    has_own_beam = True

    def __init__(self, setup: DecoderSetup) -> None:
        super().__init__(setup)
        self.width = own_beam_width(self.beam, "a transducer's search") if self.beam else 1

    @cached_property
    def transducer(self) -> Transducer:
        settings, runner = self._setup.info.joiner, self._setup.runner
        if settings is None or self.blank is None:
            raise Error("this decoder is for transducers")
        predictor, joiner = runner.steps_of(PREDICTOR), runner.steps_of(JOINER)
        return Transducer(predictor, joiner, self.blank, settings.durations, settings.most_symbols)

    def start(self) -> Search:
        return _TransducerSearch(self, PathReader(self.targets))

    def decode_together(self, utterances: Sequence[Emissions]) -> Sequence[Any] | None:
        if self.width > 1:
            return None
        size = self._setup.runner.batch_size
        batches = (utterances[start : start + size] for start in range(0, len(utterances), size))
        return [labels for batch in batches for labels in GreedyLabels(self.transducer, len(batch)).push(batch)]


class _TransducerSearch(Search):
    takes_arrays = True

    def __init__(self, decoder: TransducerDecoder, reader: PathReader) -> None:
        self._decoder, self._reader = decoder, reader
        self._greedy: GreedyLabels | None = None
        self._waiting: list[Emissions] = []
        self._labels: list[Label] = []

    def push(self, emissions: Emissions, *, last: bool = False) -> list[Segment]:
        names = self._decoder.tokens
        labels = [label for label in self._found(emissions, last) if not _CONTROL_TOKEN.fullmatch(names[label.token])]
        for label in labels:
            # A full stop comes once the pause after its sentence is heard, however long that is.
            if self._labels and all(unicodedata.category(letter)[0] == "P" for letter in names[label.token]):
                label = label._replace(start=self._labels[-1].end, end=self._labels[-1].end)
            self._labels.append(label)
        letters = list(map(self._timed, self._reader.letters([label.token for label in labels], last=last)))
        self.letters = tuple(letter.text for letter in letters)
        return self._reader.joined(letters, last=last)

    def _timed(self, letter: Segment) -> Segment:
        """The reader counts tokens where it would count frames."""
        label = self._labels[letter.start]
        return Segment(letter.text, label.start, label.end, confidence=math.exp(label.score))

    def _found(self, frames: Emissions, last: bool) -> list[Label]:
        if self.decoded is not None:
            return list(self.decoded)
        if self._decoder.width == 1:
            self._greedy = self._greedy or GreedyLabels(self._decoder.transducer)
            return self._greedy.push([frames])[0]
        self._waiting.append(frames)
        return beam_labels(self._decoder.transducer, joined(self._waiting), self._decoder.width) if last else []
