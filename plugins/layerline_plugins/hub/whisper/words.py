"""From Whisper's tokens to words, timed by its attention."""

import bisect
import itertools
import re
import unicodedata
from typing import Any

import attrs
import numpy as np
import torch

from layerline import Error

from ...speech import Beam, Decoder, ForcedPath, Search, Segment, States
from .search import Sentence, WhisperLoss

_USUAL_WIDTH, _WIDEST = 5, 100
# The chance of no speech above which a text is dropped: any text, one that scores low, and one that never ends.
_SILENT, _SILENT_IF_UNSURE, _SILENT_IF_ENDLESS, _UNSURE_SCORE = 0.85, 0.5, 0.25, -0.8
# The same for a text that scores low where a voice detector heard speech, which may have been a breath.
_SILENT_DESPITE_DETECTOR = 0.65
_LONGEST_TOKEN_SECONDS = 0.7
# Some scripts take a token for each byte.
_FEWEST_TOKENS, _MOST_TOKENS_A_SECOND = 20, 50
# Tokens are written with a visible character for each byte. Those that have none follow U+00FF in their order.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTES = {chr(own): own for own in _VISIBLE} | {
    chr(0x100 + place): own for place, own in enumerate(sorted(set(range(256)) - set(_VISIBLE)))
}


class WhisperDecoder(Decoder):
    has_own_beam = has_languages = True
    loss: WhisperLoss

    def __init__(self, setup: Any) -> None:
        super().__init__(setup)
        if not isinstance(self.loss, WhisperLoss):
            raise Error("the decoder whisper is for Whisper's models")
        self.language, self.width = self.loss.checked_language(self.language), 1
        if self.task not in (None, "transcribe") and (self.task != "translate" or not self.loss.languages):
            raise Error(f"the model cannot {self.task}")
        self._heads = self._alignment_heads()
        self.taps = list(dict.fromkeys(f"block[{layer}].cross_norm" for layer, _ in self._heads))
        if not self.beam and (beams := self.loss.decoder.settings.get("beams", 1)) != 1:
            raise Error(
                f"the model was saved with num_beams={beams}, and the beam search of transformers is not reproduced",
                help=f"give --beamsize {beams} for Layerline's beam search, or --beamsize 1 for none",
            )
        if self.beam:
            usual = attrs.asdict(Beam(beamsize=self.beam.beamsize))
            if others := [name for name, value in attrs.asdict(self.beam).items() if value != usual[name]]:
                raise Error(f"Whisper's search takes --beamsize alone, and not --{others[0]}")
            self.width = _USUAL_WIDTH if self.beam == Beam() else self.beam.beamsize
            if self.width > _WIDEST:
                raise Error(f"Whisper's search takes a --beamsize of at most {_WIDEST}")

    def start(self) -> Search:
        return _Piece(self)

    def words(self, sentence: Sentence, heard: int) -> list[Segment]:
        pieces = [_bytes_of(self.tokens[token]) for token in sentence.tokens]
        owners = [index for index, piece in enumerate(pieces) for _ in piece]
        edges, longest = self._edges(sentence, heard), round(_LONGEST_TOKEN_SECONDS * self.frames_per_second)
        words = []
        for match in re.finditer(rb"\S+", b"".join(pieces)):
            letters, place = list[Segment](), match.start()
            for letter in match[0].decode(errors="surrogateescape"):
                data = letter.encode(errors="surrogateescape")
                first, last = owners[place], owners[place + len(data) - 1]
                start = max(edges[first], edges[first + 1] - longest)
                end = min(edges[last + 1], max(start, edges[last]) + longest)
                if letters and unicodedata.category(letter)[0] == "P":
                    # A full stop attends to the pause after its sentence, however long that is.
                    start = end = letters[-1].end
                letters.append(Segment(data.decode(errors="replace"), start, end))
                place += len(data)
            words.append(Segment.of_letters(letters))
        return words

    @torch.no_grad()
    def _edges(self, sentence: Sentence, heard: int) -> list[int]:
        """The frame at which each token starts, and the end of the last: the best path through the attention."""
        decoder, count = self.loss.decoder, len(sentence.tokens) + 1
        if heard < count or not self._heads:
            return [index * heard // (count - 1) for index in range(count)]
        weights = []
        for layer, own in itertools.groupby(sorted(self._heads), lambda pair: pair[0]):
            attention: Any = decoder[f"block[{layer}].cross"]
            queries = attention.query(sentence.tapped[f"block[{layer}].cross_norm"]).unflatten(1, (attention.heads, -1))
            keys = sentence.hypotheses.carried("keys", f"block[{layer}].cross")[0, :, :heard]
            scores = torch.einsum("qhd,hkd->hkq", queries, keys)[[head % attention.heads for _, head in own]]
            weights.append((scores / queries.shape[2] ** 0.5).softmax(dim=1))
        each = torch.cat(weights)
        fit = ((each - each.mean(2, keepdim=True)) / (each.std(2, keepdim=True) + 1e-9)).mean(0).cpu().numpy()
        moves = np.zeros((3, count), np.float32)
        moves[2] = -np.inf
        search = ForcedPath(States(np.arange(count), moves, 0, count - 1))
        states = [state for state, _ in [*search.push(fit), *(search.finish() or ())]]
        return [bisect.bisect_left(states, state) for state in range(count)]

    def _alignment_heads(self) -> list[tuple[int, int]]:
        """The heads that the model names or, if it names none that it has, those of its later half."""
        decoder, named = self.loss.decoder, self.loss.decoder.settings.get("alignment_heads")
        layers = list(
            itertools.takewhile(
                lambda n: f"block[{n}].cross" in decoder and f"block[{n}].cross_norm" in decoder, itertools.count()
            )
        )
        pairs = (
            [own for own in named if isinstance(own, list) and list(map(type, own)) == [int, int]]
            if isinstance(named, list)
            else []
        )
        if heads := [(layer, head) for layer, head in pairs if layer in layers]:
            return heads
        later = layers[len(layers) // 2 :]
        return [
            (layer, head) for layer in later for head in range(getattr(decoder[f"block[{layer}].cross"], "heads", 0))
        ]


def _bytes_of(token: str) -> bytes:
    """A token that was added in fine-tuning may be plain text, with its white space spelled out."""
    token = re.sub(r"<U\+([0-9A-F]{4})>", " ", token)
    return bytes(map(_BYTES.__getitem__, token)) if set(token) <= _BYTES.keys() else token.encode()


class _Piece(Search):
    may_end_a_loop = True

    def __init__(self, decoder: WhisperDecoder) -> None:
        self._decoder = decoder

    def push(self, emissions: torch.Tensor, *, last: bool = False) -> list[Segment]:
        decoder, heard = self._decoder, len(emissions) if self.heard is None else self.heard
        most_tokens = round(_FEWEST_TOKENS + _MOST_TOKENS_A_SECOND * heard / decoder.frames_per_second)
        sentence = decoder.loss.sentence(
            emissions, decoder.language, decoder.task, decoder.width, decoder.taps, self.usual_language, most_tokens
        )
        if not sentence.tokens or self._is_invented(sentence):
            return []
        self.language, self.is_endless = sentence.language, len(sentence.tokens) >= most_tokens
        self.is_full = sentence.is_endless and not self.is_endless
        return decoder.words(sentence, heard)

    def _is_invented(self, sentence: Sentence) -> bool:
        if self.has_speech:
            return sentence.silence > _SILENT_DESPITE_DETECTOR and sentence.score < _UNSURE_SCORE
        is_unsure = sentence.score < _UNSURE_SCORE
        return sentence.silence > (
            _SILENT_IF_ENDLESS if sentence.is_endless else _SILENT_IF_UNSURE if is_unsure else _SILENT
        )
