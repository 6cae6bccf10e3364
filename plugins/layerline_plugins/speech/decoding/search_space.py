"""What a beam search may find, and how its language model scores that. All utterances share it."""

from collections import defaultdict
from typing import Any

import layerline
from layerline import Error

from ..spelling.lexicon import UNKNOWN_WORD
from ..spelling.targets import Targets
from ..spelling.tokens import composed
from .beam_settings import Beam
from .language_model import LanguageModel, decoder_library


class SearchSpace:
    """`words` is None where any spelling may be found. `by_words` says whether the language model is over them."""

    def __init__(self, beam: Beam, targets: Targets, *, is_free: bool) -> None:
        self.library, self.lm = decoder_library(), LanguageModel(beam)
        self._beam, self._targets = beam, targets
        if not is_free and not targets.lexicon:
            self._take_words_of_lm()
        self.words = None if is_free else list(dict.fromkeys([*targets.lexicon, UNKNOWN_WORD]))
        self.by_words = not is_free and beam.decodertype == "wrd"
        self.lm.use(self._as_the_lm_writes(self.words if self.words and self.by_words else self._token_names()))

    def _take_words_of_lm(self) -> None:
        beam, targets = self._beam, self._targets
        if not beam.lm or beam.decodertype != "wrd":
            raise Error("the beam search needs --lexicon or --lm, or --decodertype=tkn with --uselexicon=false")
        targets.use_words(words := self.lm.words[: beam.maxword if beam.maxword > 0 else None])
        if not targets.lexicon:
            raise Error("the model's tokens spell none of its words", place=beam.lm, help="spell them with --lexicon")
        if left := len(words) - len(targets.lexicon):
            layerline.warn(f"the tokens cannot spell {left:,} of its {len(words):,} words", place=beam.lm)

    def _token_names(self) -> list[str]:
        """The language models of wav2letter 0.2 have the replabels without their brackets."""
        tokens = self._targets.tokens
        is_bare = tokens.repeats and "<1>" not in self.lm.words
        return [
            str(tokens.repeats[i]) if is_bare and i in tokens.repeats else own for i, own in enumerate(tokens.names)
        ]

    def _as_the_lm_writes(self, names: list[str]) -> list[str]:
        """The names in the language model's letter case and form of accents, if it lacks most as they are written."""
        try:
            vocabulary = self.lm.words
        except Error:
            # A binary file need not hold its words.
            return names
        known = set(vocabulary)
        if 2 * sum(name in known for name in names) >= len(names):
            return names
        folded = {composed(word).casefold(): word for word in reversed(vocabulary)}
        return [name if name in known else folded.get(composed(name).casefold(), name) for name in names]

    def _check_coverage(self, lacking: int, words: int) -> None:
        if lacking == words:
            raise Error("it knows none of the lexicon's words", place=self._beam.lm, help="check --lm and --lexicon")
        if 2 * lacking > words + 1:
            message = f"it lacks {lacking:,} of the lexicon's {words:,} words, which get its score for {UNKNOWN_WORD}"
            layerline.warn(message, place=self._beam.lm)

    def trie(self, silence: int, *, lets_last_token_last: bool = False) -> Any:
        """The tree of spellings. The search leaves a word at its last token's first frame, unless that may last."""
        assert self.words is not None
        beam, targets, lm = self._beam, self._targets, self.lm.new()
        start = lm.start(False)
        scores = [lm.score(start, index)[1] if self.by_words else -1 for index in range(len(self.words))]
        if self.by_words and beam.lm:
            self._check_coverage(scores.count(scores[self.words.index(UNKNOWN_WORD)]) - 1, len(self.words) - 1)
        sharing = defaultdict[tuple[int, ...], list[int]](list)
        for index, word in enumerate(self.words):
            for spelling in targets.lexicon.get(word, ()):
                packed = tuple(targets.tokens.packed(spelling))
                for form in (packed, packed + packed[-1:])[: 1 + lets_last_token_last]:
                    sharing[form].append(index)
        trie = self.library.Trie(len(targets.tokens), silence)
        for spelling, indices in sharing.items():
            node = trie.insert(list(spelling), indices[0], scores[indices[0]])
            # The library's `insert` drops any word after the sixth of a spelling, though its search takes them all.
            if len(indices) > 1:
                node.labels, node.scores = indices, [scores[index] for index in indices]
        trie.smear(getattr(self.library.SmearingMode, beam.smearing.upper()))
        return trie

    def options(self) -> dict[str, Any]:
        """Those that every kind of search has."""
        beam = self._beam
        return {
            "beam_size": beam.beamsize,
            "beam_size_token": beam.beamsizetoken,
            "beam_threshold": beam.beamthreshold,
            "lm_weight": beam.lmweight,
            "log_add": beam.logadd,
        }
