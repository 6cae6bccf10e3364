"""The base class of decoders, which turn emissions into words, their registry, and greedy decoding."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from layerline import Hypotheses, Registry, default_plugins

from ...search import on_host
from ..arrays import Emissions, as_tensor
from ..emissions.model_info import ModelInfo
from ..emissions.running import SpeechRunner
from ..spelling.targets import Targets
from ..spelling.words import PathReader, Segment
from .beam_settings import Beam
from .confidence import BestChances
from .stepping import MEMORY, AttentionSteps, DecoderSettings, FoundTokens, usual_taps
from .viterbi import Viterbi

if TYPE_CHECKING:
    import torch

    from layerline import Model

    from ...training import Loss

_MOST_TOKENS_A_SECOND = 40


@attrs.frozen
class DecoderSetup:
    """The shipped decoders need only the `info` and the `runner`, so the loss is made only when it is asked for."""

    targets: Targets
    runner: SpeechRunner
    beam: Beam | None = None
    language: str | None = None
    task: str | None = None
    most_tokens: int = 0
    """The user's limit for a model with a decoder, or 0."""

    @property
    def info(self) -> ModelInfo:
        return self.runner.model.info

    @property
    def frames_per_second(self) -> float:
        lengths = self.info.lengths
        return lengths.rate / lengths.hop / (lengths.stride or 1)

    @cached_property
    def loss(self) -> "Loss":
        model, tokens = self.runner.model, self.targets.tokens
        loss = self.info.settings.criterion.learned_loss(model.module, len(tokens), tokens.blank)
        return loss if self.info.has_parts else loss.to(model.device)

    @property
    def transitions(self) -> Emissions | None:
        if self.info.is_plain:
            return None if self.info.transitions is None else self.info.transition_table
        scores = self.loss.transition_scores()
        return None if scores is None else on_host(scores)

    def hypotheses(self, memory: Emissions) -> Hypotheses:
        """The start of a search through the model's decoder, on what its encoder gave for one utterance."""
        return self.runner.decoder.restarted({MEMORY: memory})

    def steps(self, memory: Emissions) -> AttentionSteps:
        return AttentionSteps(self.hypotheses(memory), self.decoder_settings, len(memory))

    @cached_property
    def decoder_settings(self) -> DecoderSettings:
        return DecoderSettings.from_saved(self.info.decoder.settings if self.info.decoder else {})


class Search:
    """The decoding of one utterance whose emissions come in blocks."""

    takes_arrays: ClassVar[bool] = False
    """Whether `push` takes a NumPy array for emissions on the CPU, so that torch need not be imported."""
    rates_words: ClassVar[bool] = False
    """Whether its words have a `confidence`. Otherwise they get one from the chances of their tokens in the frames."""
    letters: tuple[str, ...] | None = None
    """The tokens of the last block's best path, if the decoder has one. They may differ from the words' spellings."""
    language: str | None = None
    """The language of the utterance, if the decoder knows several."""
    heard: int | None = None
    """Set before each push: how many of the block's frames hold audio, where the front end pads it."""
    has_speech: bool = False
    """Set before the first push: whether a voice detector found speech in the utterance."""
    decoded: Any = None
    """Set before each push: what `Decoder.decode_together` gave for these emissions, or None."""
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


class Decoder:
    """A subclass writes `decode` or, to give words before the utterance ends, `start`. One is made for each model.

    `tokens` names each class, `blank` is the blank's index or None, and `beam` holds the user's options for a search.
    """

    has_own_beam: ClassVar[bool] = False
    """Whether the decoder also stands in for `greedy` and `beam`. For the first, its `beam` is None."""
    has_languages: ClassVar[bool] = False
    """Whether it takes the user's `language` and `task`."""

    @classmethod
    def taps_of(cls, decoder: "Model") -> list[str]:
        """What its search taps in a model's decoder. The model's own decoder class is asked, before it is compiled."""
        return usual_taps(decoder)

    def __init__(self, setup: DecoderSetup) -> None:
        self._setup, self.targets, self.reads_features = setup, setup.targets, setup.info.has_parts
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

    def decode_together(self, utterances: Sequence[Emissions]) -> Sequence[Any] | None:
        """A result for each of these whole utterances, if batches are quicker. Each reaches its search as `decoded`."""
        return None

    def best_path(self, emissions: "torch.Tensor") -> list[int]:
        """The class of each frame or, for a model with a decoder, the tokens."""
        return self.loss.best_path(emissions)

    def words_in(self, path: Iterable[int]) -> list[Segment]:
        """The words that a class for each frame spells, with repeats merged and blanks dropped."""
        return PathReader(self.targets).words(path)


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
        setup, classes = self._setup, len(self.tokens)
        if not setup.info.decoder:
            return _GreedySearch(setup)
        padding = range(classes - len(setup.info.loss.end_tokens), classes)
        return TokenSearch(setup, lambda memory, limit: setup.steps(memory).greedy(limit, padding))


FindTokens = Callable[[Emissions, int], FoundTokens]
"""From the encoder's output and the most tokens to a sentence."""


class TokenSearch(Search):
    """For a model with a decoder, which is given each piece of audio whole."""

    takes_arrays = True

    def __init__(self, setup: DecoderSetup, find: FindTokens) -> None:
        self._setup, self._find = setup, find

    def push(self, memory: Emissions, *, last: bool = False) -> list[Segment]:
        setup = self._setup
        # The model's own limit suits the utterances that it was trained on, and this one may be longer.
        plausible = round(_MOST_TOKENS_A_SECOND * len(memory) / setup.frames_per_second)
        limit = setup.most_tokens or max(plausible, setup.decoder_settings.longest)
        limit = min(limit, setup.runner.decoder.longest or limit)
        tokens, peaks, scores, words = self._find(memory, limit)
        if len(tokens) >= limit == setup.most_tokens:
            self.cut_at = limit
        self.is_endless = len(tokens) >= limit and not self.cut_at
        if words is None:
            letters = (reader := PathReader(setup.targets)).letters(tokens)
            self.letters, words = tuple(letter.text for letter in letters), reader.joined(letters)
        evenly = (index * len(memory) // len(tokens) for index in range(len(tokens)))
        frames = sorted(peaks or evenly)

        def timed(word: Segment) -> Segment:
            start, end, parts = frames[word.start], frames[word.end - 1] + 1, tuple(map(timed, word.parts))
            return Segment(word.text, start, end, parts, confidence=math.exp(min(scores[word.start : word.end])))

        return list(map(timed, words))


class _GreedySearch(Search):
    takes_arrays = rates_words = True

    def __init__(self, setup: DecoderSetup) -> None:
        info, self._reader = setup.info, PathReader(setup.targets)
        self._chances = BestChances()
        self._of_loss = None if info.is_plain else setup.loss.search()
        self._viterbi = None if info.transitions is None else Viterbi(info.transition_table)

    def push(self, emissions: Emissions, *, last: bool = False) -> list[Segment]:
        if self._of_loss is not None:
            path = self._of_loss.push(as_tensor(emissions), last=last)
        else:
            path = self._viterbi.push(emissions, last=last) if self._viterbi else emissions.argmax(1).tolist()
        self._chances.add(emissions)
        letters = self._chances.rated(self._reader.letters(path, last=last))
        self.letters = tuple(letter.text for letter in letters)
        return self._reader.joined(letters, last=last)
