"""Beam search, by flashlight-text."""

import sys
import warnings
from collections.abc import Callable
from typing import Any

import torch

import layerline
from layerline import Error, import_extra
from layerline.text import shortened

from .beam_settings import Beam
from .decoder import Decoder, DecoderSetup, Search
from .lexicon import UNKNOWN_WORD
from .tokens import composed
from .words import PathReader, Segment

_LOOK_BACK_SECONDS = 2
_LAST_PYTHON_WITH_WHEELS = (3, 12)


def _decoder_library() -> Any:
    try:
        return import_extra("flashlight.lib.text.decoder", "beam")
    except Error as error:
        if sys.version_info[:2] <= _LAST_PYTHON_WITH_WHEELS:
            raise
        raise Error(
            error.diagnostic.message,
            notes=["flashlight-text has no wheel for Python 3.13 or later, so pip must compile it and KenLM there"],
            help="use an environment with Python 3.11 or 3.12, or leave out --lexicon and --lm to decode greedily",
        ) from None


class BeamDecoder(Decoder):
    """Holds the language model and the lexicon's tree, which all utterances share."""

    def __init__(self, setup: DecoderSetup) -> None:
        super().__init__(setup)
        beam, targets, transitions = setup.beam or Beam(), setup.targets, setup.loss.transition_scores()
        if not targets.merges_repeats or (self.blank is None and transitions is None):
            raise Error("the beam search takes models that were trained with ctc or asg; leave out --lexicon and --lm")
        self._library = _decoder_library()
        self._beam, self.targets = beam, targets
        silence = targets.tokens.blank if targets.separator is None else targets.separator
        if silence is None:
            raise Error(f"the beam search needs the word separator {targets.settings.separator!r} among the tokens")
        self.silence = silence
        self.blank_index = -1 if self.blank is None else self.blank
        self.words = list(dict.fromkeys([*targets.lexicon, UNKNOWN_WORD])) if beam.needs_lexicon else None
        self._transitions = [] if transitions is None else transitions.flatten().tolist()
        self._lm = self._language_model()
        self._new_decoder = self._lexicon_factory(self.words) if self.words else self._lexicon_free_factory()

    def start(self) -> "BeamSearch":
        look_back = max(1, round(_LOOK_BACK_SECONDS * self.frames_per_second))
        return BeamSearch(self, self._new_decoder(), look_back)

    def _language_model(self) -> Any:
        beam = self._beam
        if not beam.lm:
            return self._library.ZeroLM()
        names = self.words if self.words and beam.decodertype == "wrd" else self.targets.tokens.names
        dictionary = import_extra("flashlight.lib.text.dictionary", "beam").Dictionary()
        for index, name in enumerate(names):
            # The blank's name may be a token's too, and no language model knows a name with a space.
            dictionary.add_entry(f"{name} {index}" if dictionary.contains(name) else name, index)
        try:
            lm = import_extra("flashlight.lib.text.decoder.kenlm", "beam").KenLM(str(beam.lm), dictionary)
        except (RuntimeError, ValueError) as error:
            cause = shortened(" ".join(str(error).split("\n")[-1].split()), 200)
            raise Error(f"KenLM cannot read it: {cause}", place=beam.lm) from None
        if not beam.lmweight:
            warnings.warn("the language model has no effect while --lmweight is 0, its default", stacklevel=2)
        return lm

    def _options(self) -> dict[str, Any]:
        beam, kinds = self._beam, self._library.CriterionType
        return {
            "beam_size": beam.beamsize,
            "beam_size_token": beam.beamsizetoken,
            "beam_threshold": beam.beamthreshold,
            "lm_weight": beam.lmweight,
            "sil_score": beam.silscore,
            "log_add": beam.logadd,
            "criterion_type": kinds.ASG if self._transitions else kinds.CTC,
        }

    def _lexicon_free_factory(self) -> Callable[[], Any]:
        options = self._library.LexiconFreeDecoderOptions(**self._options())
        return lambda: self._library.LexiconFreeDecoder(
            options, self._lm, self.silence, self.blank_index, self._transitions
        )

    def _lexicon_factory(self, words: list[str]) -> Callable[[], Any]:
        beam, by_words, unknown = self._beam, self._beam.decodertype == "wrd", words.index(UNKNOWN_WORD)
        start = self._lm.start(False)
        scores = [self._lm.score(start, index)[1] if by_words else -1 for index in range(len(words))]
        if by_words and beam.lm and 2 * (unknown_words := scores.count(scores[unknown]) - 1) > len(words):
            layerline.warn(
                f"it lacks {unknown_words:,} of the lexicon's {len(words) - 1:,} words; "
                "are the two in the same letter case?",
                place=beam.lm,
            )
        trie = self._library.Trie(len(self.targets.tokens), self.silence)
        for index, word in enumerate(words):
            for spelling in self.targets.lexicon.get(word, ()):
                trie.insert(self.targets.tokens.packed(spelling), index, scores[index])
        trie.smear(getattr(self._library.SmearingMode, beam.smearing.upper()))
        options = self._library.LexiconDecoderOptions(
            **self._options(), word_score=beam.wordscore, unk_score=beam.unkscore
        )
        return lambda: self._library.LexiconDecoder(
            options, trie, self._lm, self.silence, self.blank_index, unknown, self._transitions, not by_words
        )


class BeamSearch(Search):
    """One utterance. Until its end, the words more than `look_back` frames ago are given out and forgotten."""

    def __init__(self, shared: BeamDecoder, decoder: Any, look_back: int) -> None:
        self._shared, self._decoder, self._look_back = shared, decoder, look_back
        self._reader = PathReader(shared.targets)
        self._decoded = self._settled = 0
        self._span: tuple[int, int] | None = None
        decoder.decode_begin()

    def push(self, emissions: torch.Tensor, *, last: bool = False) -> list[Segment]:
        scores = emissions.detach().to("cpu", torch.float32).contiguous()
        if len(scores):
            self._decoder.decode_step(scores.data_ptr(), *scores.shape)
            self._decoded += len(scores)
        if last:
            self._decoder.decode_end()
        elif self._decoded - self._settled <= self._look_back:
            return []
        best = self._decoder.get_best_hypothesis(0 if last else self._look_back)
        if not last:
            self._decoder.prune(self._look_back)
        # A hypothesis starts with the state before its first frame, and the end adds a state after its last.
        frames = slice(1, 1 + self._decoded - self._settled)
        tokens, words = best.tokens[frames], best.words[frames]
        first, self._settled = self._settled, self._settled + len(tokens)
        if self._shared.words is None:
            return self._reader.words(tokens, last=last)
        return self._timed_words(self._shared.words, first, tokens, words)

    def _timed_words(self, names: list[str], first: int, tokens: list[int], words: list[int]) -> list[Segment]:
        found = []
        for frame, (token, word) in enumerate(zip(tokens, words, strict=True), first):
            if token not in (self._shared.silence, self._shared.blank):
                self._span = (self._span[0] if self._span else frame, frame + 1)
            if word >= 0:
                found.append(Segment(composed(names[word]), *(self._span or (frame, frame + 1))))
                self._span = None
        return found
