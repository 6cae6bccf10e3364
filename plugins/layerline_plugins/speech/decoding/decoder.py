"""The base class of decoders, which turn emissions into words, their registry, and greedy decoding."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import attrs

from layerline import Registry, default_plugins

from ..arrays import Emissions, as_array, as_tensor
from ..emissions.model_info import ModelInfo
from ..spelling.targets import Targets
from ..spelling.words import PathReader, Segment
from .beam_settings import Beam
from .viterbi import Viterbi

if TYPE_CHECKING:
    import torch

    from ...training import Loss
    from ..losses.attention import DecoderLoss

_MOST_TOKENS_A_SECOND = 40


@attrs.frozen
class DecoderSetup:
    """CTC and ASG are decoded from the `facts` alone, so the loss is made only when it is asked for."""

    targets: Targets
    facts: ModelInfo
    make_loss: "Callable[[], Loss]"
    frames_per_second: float
    beam: Beam | None
    language: str | None = None
    task: str | None = None
    most_tokens: int = 0
    """The user's limit for a model with a decoder, or 0."""

    @cached_property
    def loss(self) -> "Loss":
        return self.make_loss()

    @property
    def decoder_loss(self) -> "DecoderLoss | None":
        """The loss, if it holds a decoder."""
        if self.facts.is_plain:
            return None

        from ..losses.attention import DecoderLoss

        return self.loss if isinstance(self.loss, DecoderLoss) else None

    @property
    def transitions(self) -> Emissions | None:
        if self.facts.is_plain:
            return self.facts.transitions
        scores = self.loss.transition_scores()
        return None if scores is None else as_array(scores)


class Search:
    """The decoding of one utterance whose emissions come in blocks."""

    letters: tuple[str, ...] | None = None
    """The tokens of the last block's best path, if the decoder has one. They may differ from the words' spellings."""
    language: str | None = None
    """The language of the utterance, if the decoder knows several."""
    heard: int | None = None
    """Set before each push: how many of the block's frames hold audio, where the front end pads it."""
    has_speech: bool = False
    """Set before the first push: whether a voice detector found speech in the utterance."""
    usual_language: str | None = None
    """Set before the first push: the commonest language in the recording so far."""
    is_endless: bool = False
    """Whether the text never ended. The utterance is then tried again in shorter pieces."""
    is_full: bool = False
    """Whether the text has as many tokens as the model allows, though the audio could hold more.

    The piece is then decoded again in halves. If it is too short for that, the text stands.
    """
    may_end_a_loop: bool = False
    """Whether a text that did end may hold a loop all the same, so that a repetitive one is tried again too."""
    cut_at: int | None = None
    """The number of tokens at which the text was cut off, where the user set that limit."""

    def push(self, emissions: "torch.Tensor", *, last: bool = False) -> list[Segment]:
        """Take the next frames `(t, NLABEL)`, and give the words that are now certain: with `last`, all that remain."""
        raise NotImplementedError


class ArraySearch(Search):
    """A search that is given NumPy arrays, so that it needs no torch."""

    def push(self, emissions: "torch.Tensor | Emissions", *, last: bool = False) -> list[Segment]:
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
        self._setup, self._targets = setup, setup.targets
        self.tokens, self.blank = setup.targets.tokens.names, setup.targets.tokens.blank
        self.frames_per_second, self.beam = setup.frames_per_second, setup.beam
        self.language, self.task = setup.language, setup.task

    @cached_property
    def loss(self) -> "Loss":
        """The model's loss, with its learned parameters."""
        return self._setup.loss

    def decode(self, emissions: "torch.Tensor") -> list[Segment]:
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
    def __init__(self, decode: "Callable[[torch.Tensor], list[Segment]]") -> None:
        self._decode = decode
        self._blocks: list[torch.Tensor] = []

    def push(self, emissions: "torch.Tensor", *, last: bool = False) -> list[Segment]:
        import torch

        self._blocks.append(emissions)
        return self._decode(torch.cat(self._blocks)) if last else []


class GreedyDecoder(Decoder):
    """Reads the single best path, as the model's loss scores paths."""

    def start(self) -> Search:
        if loss := self._setup.decoder_loss:
            return TokenSearch(self._setup, lambda memory, limit: (*loss.greedy(memory, limit), None))
        return _GreedySearch(self._setup)


FindTokens = Callable[["torch.Tensor", int], tuple[list[int], list[int], list[Segment] | None]]
"""From the encoder's output and the most tokens to the tokens, the frame of each if known, and their words if known."""


class TokenSearch(WholeUtterance):
    """For a model with a decoder."""

    def __init__(self, setup: DecoderSetup, find: FindTokens) -> None:
        super().__init__(self._words)
        self._setup, self._find = setup, find

    def _words(self, memory: "torch.Tensor") -> list[Segment]:
        setup, loss = self._setup, self._setup.decoder_loss
        assert loss is not None
        # The model's own limit suits the utterances that it was trained on, and this one may be longer.
        plausible = round(_MOST_TOKENS_A_SECOND * len(memory) / setup.frames_per_second)
        limit = loss.token_limit(plausible, setup.most_tokens or max(plausible, loss.settings.longest))
        tokens, peaks, words = self._find(memory, limit)
        if len(tokens) >= limit == setup.most_tokens:
            self.cut_at = limit
        self.is_endless = len(tokens) >= limit and not self.cut_at
        if words is None:
            letters = (reader := PathReader(setup.targets)).letters(tokens)
            self.letters, words = tuple(letter.text for letter in letters), reader.joined(letters)
        evenly = (index * len(memory) // len(tokens) for index in range(len(tokens)))
        frames = sorted(peaks or evenly)

        def timed(word: Segment) -> Segment:
            return Segment(word.text, frames[word.start], frames[word.end - 1] + 1, tuple(map(timed, word.parts)))

        return list(map(timed, words))


class _GreedySearch(ArraySearch):
    def __init__(self, setup: DecoderSetup) -> None:
        facts, self._reader = setup.facts, PathReader(setup.targets)
        self._own = None if facts.is_plain else setup.loss.search()
        self._viterbi = None if facts.transitions is None else Viterbi(facts.transitions)

    def push(self, emissions: "torch.Tensor | Emissions", *, last: bool = False) -> list[Segment]:
        if self._own is not None:
            path = self._own.push(as_tensor(emissions), last=last)
        else:
            path = self._viterbi.push(emissions, last=last) if self._viterbi else emissions.argmax(1).tolist()
        letters = self._reader.letters(path, last=last)
        self.letters = tuple(letter.text for letter in letters)
        return self._reader.joined(letters, last=last)
