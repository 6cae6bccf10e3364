"""Beam search for a model with a decoder, by flashlight-text."""

import math
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ...search import log_softmax, on_host
from ..arrays import Emissions
from ..spelling.lexicon import UNKNOWN_WORD
from ..spelling.tokens import composed
from ..spelling.words import Segment
from .beam_settings import Beam
from .decoder import DecoderSetup
from .search_space import SearchSpace
from .stepping import FoundTokens, peaks_in


@attrs.frozen
class _Hypothesis:
    """A sentence so far, whose next token the decoder's `row` has scored. `peaks` has a frame for each step."""

    row: int
    tokens: tuple[int, ...]
    peaks: tuple[int, ...]


class DecoderBeam:
    def __init__(self, setup: DecoderSetup, space: SearchSpace, beam: Beam) -> None:
        self._setup, self._settings, self._space, self._beam = setup, setup.decoder_settings, space, beam
        self._trie = space.trie(-1) if space.words else None
        self._is_of_2019 = math.isfinite(beam.hardselection) or math.isfinite(beam.softselection)
        self._is_recurrent = bool(setup.info.decoder and setup.info.decoder.is_recurrent)

    def best(self, memory: Emissions, longest: int) -> FoundTokens:
        """The best sentence, with its words if there is a lexicon."""
        (found, *_), peaks = self.hypotheses(memory, longest)
        steps = [(token, word) for token, word in zip(found.tokens, found.words, strict=True) if token >= 0]
        tokens = [token for token, _ in steps if token != self._settings.end]
        words, first = list[Segment](), 0
        for index, (_, word) in enumerate(steps, 1):
            if word >= 0 and self._space.words and self._space.words[word] != UNKNOWN_WORD:
                words.append(Segment(composed(self._space.words[word]), first, first := index))
        frames, scores = peaks.get(tuple(tokens[:-1]), ()), self._setup.steps(memory).scores_of(tokens)
        return FoundTokens(tokens, list(frames[: len(tokens)]), scores, words if self._space.words else None)

    def hypotheses(
        self, memory: Emissions, longest: int = 0
    ) -> tuple[list[Any], dict[tuple[int, ...], tuple[int, ...]]]:
        """flashlight-text's results with the best first, and the peaks of attention after each sentence that grew."""
        library, beam, settings = self._space.library, self._beam, self._settings
        steps = self._setup.steps(memory)
        peaks_after, dead_ends = dict[tuple[int, ...], tuple[int, ...]](), []

        def update(*arguments: Any) -> tuple[list[list[float]], list[Any]]:
            _, _, _, tokens, _, states, step = arguments
            parents = [library.get_obj_from_emitting_model_state(own) for own in states] if step else []
            if step:
                steps.select([parent.row for parent in parents])
            outputs = steps.push([[token] for token in (tokens if step else [settings.start])])
            scores = self._scores(on_host(outputs[""][:, 0]))
            sentences = [(*own.tokens, token) for own, token in zip(parents, tokens, strict=True)] if step else [()]
            grown, peaks = [], peaks_in(outputs)
            for row, sentence in enumerate(sentences):
                before = parents[row].peaks if step else ()
                grown.append(_Hypothesis(row, sentence, (*before, peaks[row]) if peaks else ()))
                peaks_after[sentence] = grown[-1].peaks
                if peaks and self._is_recurrent and abs(peaks[row] - (-1, *before)[-1]) > beam.attentionthreshold:
                    scores[row] = -math.inf
            if not np.isfinite(scores).any():
                dead_ends.append(step)
            if not self._space.by_words:
                self._space.lm.prefetch(sentences)
            return scores.tolist(), [library.create_emitting_model_state(own) for own in grown]

        lm, options = self._space.lm.new(), {**self._space.options(), "eos_score": beam.eosscore}
        rest = settings.end, update, longest or settings.longest
        # The names of the arguments lm and trie are swapped in the library, so they go by position.
        if self._trie:
            own = library.LexiconSeq2SeqDecoderOptions(**options, word_score=beam.wordscore)
            search = library.LexiconSeq2SeqDecoder(own, self._trie, lm, *rest, not self._space.by_words)
        else:
            search = library.LexiconFreeSeq2SeqDecoder(library.LexiconFreeSeq2SeqDecoderOptions(**options), lm, *rest)
        search.decode_step(0, *memory.shape)
        found = search.get_all_final_hypothesis()
        if dead_ends and dead_ends[0] and not math.isfinite(found[0].score):
            return self.hypotheses(memory, dead_ends[0])
        return found if not dead_ends or dead_ends[0] else [library.DecodeResult(0)], peaks_after

    def _scores(self, outputs: NDArray[Any]) -> NDArray[Any]:
        beam, scores = self._beam, np.asarray(log_softmax(outputs / self._beam.smoothingtemperature))
        if not self._is_of_2019:
            return scores
        best, is_end = scores.max(axis=1, keepdims=True), np.arange(scores.shape[1]) == self._settings.end
        for_end = beam.hardselection * best if math.isfinite(beam.hardselection) else -math.inf
        least = np.where(is_end, for_end, best - beam.softselection)
        return np.where(scores < least, -math.inf, scores + (0 if self._trie else beam.wordscore) * ~is_end)
