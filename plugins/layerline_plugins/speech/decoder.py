"""The base class of decoders, which turn emissions into words, their registry, and greedy decoding."""

from collections.abc import Callable, Iterable
from typing import ClassVar

import attrs
import torch

from layerline import Registry, default_plugins

from ..training import Loss
from .beam_settings import Beam
from .losses.attention import DecoderLoss
from .targets import Targets
from .words import PathReader, Segment


@attrs.frozen
class DecoderSetup:
    targets: Targets
    loss: Loss
    frames_per_second: float
    beam: Beam | None
    language: str | None = None
    task: str | None = None


class Search:
    """The decoding of one utterance whose emissions come in blocks."""

    letters: tuple[str, ...] | None = None
    """The tokens of the last block's best path, if the decoder has one. They may differ from the words' spellings."""
    language: str | None = None
    """The language of the utterance, if the decoder knows several."""
    heard: int | None = None
    """Set before each push: how many of the block's frames hold audio, where the front end pads it."""

    def push(self, emissions: torch.Tensor, *, last: bool = False) -> list[Segment]:
        """Take the next frames `(t, NLABEL)`, and give the words that are now certain: with `last`, all that remain."""
        raise NotImplementedError


class Decoder:
    """A subclass writes `decode` or, to give words before the utterance ends, `start`. One is made for each model.

    `tokens` names each class, `blank` is the blank's index or None, and `beam` holds the user's options for a search.
    """

    has_own_beam: ClassVar[bool] = False
    """Whether the decoder also stands in for `greedy` and `beam`. For the first, its `beam` is None."""
    has_languages: ClassVar[bool] = False
    """Whether it takes the user's `language` and `task`."""

    def __init__(self, setup: DecoderSetup) -> None:
        self._targets = setup.targets
        self.tokens, self.blank = setup.targets.tokens.names, setup.targets.tokens.blank
        self.loss, self.frames_per_second, self.beam = setup.loss, setup.frames_per_second, setup.beam
        self.language, self.task = setup.language, setup.task

    def decode(self, emissions: torch.Tensor) -> list[Segment]:
        """The words of a whole utterance `(T, NLABEL)`."""
        raise NotImplementedError(f"{type(self).__name__} has neither a decode nor a start method")

    def start(self) -> Search:
        """The search for one utterance. Unless this is overridden, it calls `decode` at the end."""
        return WholeUtterance(self.decode)

    def words_in(self, path: Iterable[int]) -> list[Segment]:
        """The words that a class for each frame spells, with repeats merged and blanks dropped."""
        return PathReader(self._targets).words(path)


decoders: Registry[type[Decoder]] = Registry("decoders", default_plugins)


class WholeUtterance(Search):
    def __init__(self, decode: Callable[[torch.Tensor], list[Segment]]) -> None:
        self._decode = decode
        self._blocks: list[torch.Tensor] = []

    def push(self, emissions: torch.Tensor, *, last: bool = False) -> list[Segment]:
        self._blocks.append(emissions)
        return self._decode(torch.cat(self._blocks)) if last else []


class GreedyDecoder(Decoder):
    """Reads the single best path, as the model's loss scores paths."""

    def start(self) -> Search:
        if isinstance(loss := self.loss, DecoderLoss):
            return TokenSearch(self._targets, lambda memory: (*loss.greedy(memory), None))
        return _GreedySearch(self.loss, self._targets)


class TokenSearch(WholeUtterance):
    """For a model with a decoder. `find` gives the tokens, the frame of each if known, and their words if known."""

    def __init__(
        self, targets: Targets, find: Callable[[torch.Tensor], tuple[list[int], list[int], list[Segment] | None]]
    ) -> None:
        super().__init__(self._words)
        self._targets, self._find = targets, find

    def _words(self, memory: torch.Tensor) -> list[Segment]:
        tokens, peaks, words = self._find(memory)
        if words is None:
            letters = (reader := PathReader(self._targets)).letters(tokens)
            self.letters, words = tuple(letter.text for letter in letters), reader.joined(letters)
        evenly = (index * len(memory) // len(tokens) for index in range(len(tokens)))
        frames = sorted(peaks or evenly)
        return [Segment(word.text, frames[word.start], frames[word.end - 1] + 1) for word in words]


class _GreedySearch(Search):
    def __init__(self, loss: Loss, targets: Targets) -> None:
        self._path, self._reader = loss.search(), PathReader(targets)

    def push(self, emissions: torch.Tensor, *, last: bool = False) -> list[Segment]:
        letters = self._reader.letters(self._path.push(emissions, last=last), last=last)
        self.letters = tuple(letter.text for letter in letters)
        return self._reader.joined(letters, last=last)
