"""The base class of decoders, which turn emissions into words, their registry, and greedy decoding."""

from collections.abc import Callable, Iterable

import attrs
import torch

from layerline import Registry, default_plugins

from ..training import Loss
from .beam_settings import Beam
from .targets import Targets
from .words import PathReader, Segment


@attrs.frozen
class DecoderSetup:
    targets: Targets
    loss: Loss
    frames_per_second: float
    beam: Beam | None


class Search:
    """The decoding of one utterance whose emissions come in blocks."""

    letters: tuple[str, ...] | None = None
    """The tokens of the last block's best path, if the decoder has one. They may differ from the words' spellings."""

    def push(self, emissions: torch.Tensor, *, last: bool = False) -> list[Segment]:
        """Take the next frames `(t, NLABEL)`, and give the words that are now certain: with `last`, all that remain."""
        raise NotImplementedError


class Decoder:
    """A subclass writes `decode` or, to give words before the utterance ends, `start`. One is made for each model.

    `tokens` names each class, `blank` is the blank's index or None, and `beam` holds the user's options for a search.
    """

    def __init__(self, setup: DecoderSetup) -> None:
        self._targets = setup.targets
        self.tokens, self.blank = setup.targets.tokens.names, setup.targets.tokens.blank
        self.loss, self.frames_per_second, self.beam = setup.loss, setup.frames_per_second, setup.beam

    def decode(self, emissions: torch.Tensor) -> list[Segment]:
        """The words of a whole utterance `(T, NLABEL)`."""
        raise NotImplementedError(f"{type(self).__name__} has neither a decode nor a start method")

    def start(self) -> Search:
        """The search for one utterance. Unless this is overridden, it calls `decode` at the end."""
        return _WholeUtterance(self.decode)

    def words_in(self, path: Iterable[int]) -> list[Segment]:
        """The words that a class for each frame spells, with repeats merged and blanks dropped."""
        return PathReader(self._targets).words(path)


decoders: Registry[type[Decoder]] = Registry("decoders", default_plugins)


class _WholeUtterance(Search):
    def __init__(self, decode: Callable[[torch.Tensor], list[Segment]]) -> None:
        self._decode = decode
        self._blocks: list[torch.Tensor] = []

    def push(self, emissions: torch.Tensor, *, last: bool = False) -> list[Segment]:
        self._blocks.append(emissions)
        return self._decode(torch.cat(self._blocks)) if last else []


class GreedyDecoder(Decoder):
    """Reads the single best path, as the model's loss scores paths."""

    def start(self) -> Search:
        return _GreedySearch(self.loss, self._targets)


class _GreedySearch(Search):
    def __init__(self, loss: Loss, targets: Targets) -> None:
        self._path, self._reader = loss.search(), PathReader(targets)

    def push(self, emissions: torch.Tensor, *, last: bool = False) -> list[Segment]:
        letters = self._reader.letters(self._path.push(emissions, last=last), last=last)
        self.letters = tuple(letter.text for letter in letters)
        return self._reader.joined(letters, last=last)
