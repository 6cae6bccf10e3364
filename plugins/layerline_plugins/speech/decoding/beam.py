"""Beam search, by flashlight-text."""

import itertools
from typing import Any

import numpy as np

from layerline import Error

from ...search import on_host
from ..arrays import Emissions
from ..spelling.lexicon import UNKNOWN_WORD
from ..spelling.tokens import composed
from ..spelling.words import PathReader, Segment
from .beam_settings import Beam
from .decoder import Decoder, DecoderSetup, Search, TokenSearch
from .decoder_beam import DecoderBeam
from .search_space import SearchSpace

_LOOK_BACK_SECONDS = 2
_NEVER = -1e30


class BeamDecoder(Decoder):
    """Holds the language model and the lexicon's tree, which all utterances share."""

    def __init__(self, setup: DecoderSetup) -> None:
        super().__init__(setup)
        beam, targets = setup.beam or Beam(), setup.targets
        self._beam = beam
        self.sentences = None
        if setup.info.decoder:
            is_free = not (beam.needs_lexicon and (targets.lexicon or beam.lm))
            self.sentences = DecoderBeam(setup, SearchSpace(beam, targets, is_free=is_free), beam)
            return
        transitions = setup.transitions
        if not targets.merges_repeats or (self.blank is None and transitions is None):
            raise Error("the beam search takes models that were trained with ctc or asg; leave out --lexicon and --lm")
        self.space = SearchSpace(beam, targets, is_free=not beam.needs_lexicon)
        silence = targets.tokens.blank if targets.separator is None else targets.separator
        # The library needs a class for silence, so a model without one gets a class that never scores.
        self.lacks_silence = silence is None
        self.silence = len(targets.tokens) if silence is None else silence
        padding = (0, int(self.lacks_silence))
        self._transitions = [] if transitions is None else np.pad(transitions, padding).flatten().tolist()
        self._trie = (
            self.space.trie(self.silence, lets_last_token_last=self.lacks_silence) if self.space.words else None
        )

    def start(self) -> Search:
        if self.sentences:
            return TokenSearch(self._setup, self.sentences.best)
        return BeamSearch(self, max(1, round(_LOOK_BACK_SECONDS * self.frames_per_second)))

    def new_decoder(self, lm: Any) -> Any:
        beam, space, library = self._beam, self.space, self.space.library
        kind = library.CriterionType.ASG if self._transitions else library.CriterionType.CTC
        options = {**space.options(), "sil_score": beam.silscore, "criterion_type": kind}
        blank = -1 if self.blank is None else self.blank
        if not space.words:
            own = library.LexiconFreeDecoderOptions(**options)
            return library.LexiconFreeDecoder(own, lm, self.silence, blank, self._transitions)
        own = library.LexiconDecoderOptions(**options, word_score=beam.wordscore, unk_score=beam.unkscore)
        unknown = space.words.index(UNKNOWN_WORD)
        return library.LexiconDecoder(
            own, self._trie, lm, self.silence, blank, unknown, self._transitions, not space.by_words
        )


class BeamSearch(Search):
    """One utterance. Until its end, the words more than `look_back` frames ago are given out and forgotten."""

    takes_arrays = True

    def __init__(self, shared: BeamDecoder, look_back: int) -> None:
        self._shared, self._lm, self._look_back = shared, shared.space.lm.new(), look_back
        self._decoder, self._reader = shared.new_decoder(self._lm), PathReader(shared.targets)
        self._decoded = self._settled = 0
        self._span: tuple[int, int] | None = None
        self._history: list[int] = []
        self._decoder.decode_begin()

    def push(self, emissions: Emissions, *, last: bool = False) -> list[Segment]:
        space, padding = self._shared.space, [(0, 0), (0, int(self._shared.lacks_silence))]
        scores = np.ascontiguousarray(np.pad(on_host(emissions), padding, constant_values=_NEVER), np.float32)
        for frames in (scores[:, None] if space.lm.is_batched else scores[None]) if len(scores) else ():
            self._decoder.decode_step(frames.ctypes.data, *frames.shape)
            if space.lm.is_batched:
                beam = self._decoder.get_all_final_hypothesis()
                space.lm.prefetch([*self._history, *self._scored_by_lm(own.tokens, own.words)] for own in beam)
        self._decoded += len(scores)
        if last:
            self._decoder.decode_end()
        elif self._decoded - self._settled <= self._look_back:
            return []
        best = self._decoder.get_best_hypothesis(0 if last else self._look_back)
        if not last:
            self._decoder.prune(self._look_back)
        # A hypothesis starts with the state before its first frame, and the end adds a state after its last.
        kept = slice(1, 1 + self._decoded - self._settled)
        tokens, words = best.tokens[kept], best.words[kept]
        first, self._settled = self._settled, self._settled + len(tokens)
        if space.lm.is_batched:
            self._history += self._scored_by_lm(best.tokens, best.words)
        if space.words is None:
            return self._reader.words(tokens, last=last)
        return self._timed_words(space.words, first, tokens, words)

    def _scored_by_lm(self, tokens: list[int], words: list[int]) -> list[int]:
        """What the language model has seen of a hypothesis. A mistake here only costs a call that is not batched."""
        if self._shared.space.by_words:
            return [word for word in words[1:] if word >= 0]
        ignored = (self._shared.blank, len(self._shared.tokens))
        return [token for token, _ in itertools.groupby(tokens) if token not in ignored][tokens[0] not in ignored :]

    def _timed_words(self, names: list[str], first: int, tokens: list[int], words: list[int]) -> list[Segment]:
        found = []
        for frame, (token, word) in enumerate(zip(tokens, words, strict=True), first):
            if token not in (self._shared.silence, self._shared.blank):
                self._span = (self._span[0] if self._span else frame, frame + 1)
            if word >= 0 and names[word] != UNKNOWN_WORD:
                found.append(Segment(composed(names[word]), *(self._span or (frame, frame + 1))))
            self._span = None if word >= 0 else self._span
        return found
