"""Whisper's decoding of one piece of audio."""

import itertools
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from layerline import Error

from ...search import Sentence, best_sentence, on_host
from ...speech import Decoder, Search, Segment
from ...speech.decoding.beam_settings import own_beam_width
from .prompting import Prompt, Prompter, WhisperSettings
from .words import timed_words, token_edges

if TYPE_CHECKING:
    from layerline import Model

# The chance of no speech above which a text is dropped: any text, one that scores low, and one that never ends.
_SILENT, _SILENT_IF_UNSURE, _SILENT_IF_ENDLESS, _UNSURE_SCORE = 0.85, 0.5, 0.25, -0.8
# The same for a text that scores low where a voice detector heard speech, which may have been a breath.
_SILENT_DESPITE_DETECTOR = 0.65
# Some scripts take a token for each byte.
_FEWEST_TOKENS, _MOST_TOKENS_A_SECOND = 20, 50
_TAP = "block[{}].cross:weights"


class WhisperDecoder(Decoder):
    has_own_beam = has_languages = True

    @classmethod
    def taps_of(cls, decoder: "Model") -> list[str]:
        """The attention of the layers that the model names or, if it names none that it has, of its later half."""
        paths = (f"block[{layer}].cross" for layer in itertools.count())
        count = len(
            list(itertools.takewhile(lambda path: path in decoder and hasattr(decoder[path], "weights"), paths))
        )
        named = {pair[0] for pair in WhisperSettings.from_saved(decoder.settings).alignment_heads if len(pair) == 2}
        return list(map(_TAP.format, sorted(named.intersection(range(count))) or range(count // 2, count)))

    def __init__(self, setup: Any) -> None:
        super().__init__(setup)
        if setup.info.decoder is None:
            raise Error("the decoder whisper is for Whisper's models")
        self._settings = WhisperSettings.from_saved(setup.info.decoder.settings)
        self._prompter = Prompter(self._settings, self.tokens, self.language, self.task)
        self.language, self._width = self._prompter.language, self._chosen_width()
        self._heads: dict[str, list[int]] = {}
        for layer, head in (pair for pair in self._settings.alignment_heads if len(pair) == 2):
            self._heads.setdefault(_TAP.format(layer), []).append(head)

    def start(self) -> Search:
        return _Piece(self)

    def best_path(self, emissions: Any) -> list[int]:
        return list(self.search(emissions, 0, self._settings.longest, None)[1].tokens)

    def search(self, memory: Any, heard: int, most_tokens: int, usual_language: str | None) -> tuple[Prompt, Sentence]:
        """The sentence has observed the attention to the first `heard` frames."""
        settings, hypotheses = self._settings, self._setup.hypotheses(memory)
        prompt = self._prompter.pushed(hypotheses, usual_language)
        return prompt, best_sentence(
            hypotheses,
            prompt.outputs,
            ends=self._prompter.ends,
            most_tokens=min(settings.longest - len(prompt.tokens), most_tokens, settings.most_tokens or most_tokens),
            width=self._width,
            filters=self._prompter.filters(prompt),
            observe=partial(self._attention, heard) if hypotheses.taps else None,
        )

    def words(self, sentence: Sentence, heard: int) -> list[Segment]:
        count = len(sentence.tokens)
        if heard <= count or not sentence.observed:
            edges = [index * heard // count for index in range(count + 1)]
        else:
            # A sentence that was cut off has no step for its end.
            edges = token_edges(np.stack([*sentence.observed, sentence.observed[-1]][: count + 1]))
        names = [self.tokens[token] for token in sentence.tokens]
        return timed_words(names, sentence.scores, edges, self.frames_per_second)

    def _attention(self, heard: int, outputs: Mapping[str, Any]) -> NDArray[np.float32]:
        """The weights `(rows, heads, frames)` of the heads that follow the audio."""
        parts = []
        for tap, weights in outputs.items():
            if tap:
                heads = [head % weights.shape[2] for head in self._heads.get(tap, range(weights.shape[2]))]
                parts.append(on_host(weights[:, -1, :, :heard][:, heads]))
        return np.concatenate(parts, axis=1)

    def _chosen_width(self) -> int:
        if self.beam is None:
            if (beams := self._settings.beams) != 1:
                raise Error(
                    f"the model was saved with num_beams={beams}, and transformers' beam search is not reproduced",
                    help=f"give --beamsize {beams} for Layerline's beam search, or --beamsize 1 for none",
                )
            return 1
        return own_beam_width(self.beam, "Whisper's search")


class _Piece(Search):
    may_end_a_loop = takes_arrays = True

    def __init__(self, decoder: WhisperDecoder) -> None:
        self._decoder = decoder

    def push(self, emissions: Any, *, last: bool = False) -> list[Segment]:
        decoder, heard = self._decoder, len(emissions) if self.heard is None else self.heard
        most_tokens = round(_FEWEST_TOKENS + _MOST_TOKENS_A_SECOND * heard / decoder.frames_per_second)
        prompt, sentence = decoder.search(emissions, heard, most_tokens, self.usual_language)
        if not sentence.tokens or prompt.silence > self._most_silence(sentence):
            return []
        self.language, self.is_endless = prompt.language, len(sentence.tokens) >= most_tokens
        self.is_full = not (sentence.has_ended or self.is_endless)
        return decoder.words(sentence, heard)

    def _most_silence(self, sentence: Sentence) -> float:
        """The chance of no speech above which the text counts as invented."""
        is_unsure = sentence.mean_score < _UNSURE_SCORE
        if self.has_speech:
            return _SILENT_DESPITE_DETECTOR if is_unsure else np.inf
        return _SILENT_IF_ENDLESS if not sentence.has_ended else _SILENT_IF_UNSURE if is_unsure else _SILENT
