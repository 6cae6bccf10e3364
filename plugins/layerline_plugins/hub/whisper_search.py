"""Whisper's decoding of one piece of audio: its prompt, its language, and the greedy or beam search."""

import math
import re
from collections.abc import Mapping

import attrs
import torch

from layerline import Error, Hypotheses, Model
from layerline.text import closest, listed, shortened

from ..speech import DecoderLoss

_LANGUAGE = re.compile(r"<\|([a-z]{2,3})\|>")
_NO_SPEECH = ("<|nospeech|>", "<|nocaptions|>")


@attrs.frozen
class Sentence:
    """`score` is the mean log-probability of the tokens and the end, and `silence` the chance that nothing is said."""

    prompt: list[int]
    tokens: list[int]
    score: float
    silence: float
    language: str


class WhisperLoss(DecoderLoss):
    """Holds the decoder and its special tokens. It cannot be trained."""

    def start_on(self, model: Model, earlier: Model | None, shared: Mapping[int, int]) -> None:
        raise Error("Whisper cannot be fine-tuned here", help="fine-tune wav2vec2 or Parakeet instead")

    def adapt_to(self, model: Model) -> None:
        super().adapt_to(model)
        end, own, count = self.settings.end, self.decoder.settings, self.decoder.report.output.frame_size
        self._ids = {name: index for index, name in enumerate(model.tokens or ()) if index > end}
        found = ((_LANGUAGE.fullmatch(name), index) for name, index in self._ids.items())
        self.languages = {match[1]: index for match, index in found if match} if own.get("is_multilingual") else {}
        self._masks = torch.zeros(2, count)
        self._masks[:, end + 1 :] = -math.inf
        for rows, key in (slice(None), "suppressed"), (0, "suppressed_first"):
            if not (isinstance(ids := own.get(key), list) and all(type(index) is int for index in ids)):
                raise Error(f'the setting "{key}" of the decoder must be a list of ids')
            self._masks[rows, [index for index in ids if 0 <= index < count]] = -math.inf

    def checked_language(self, language: str | None) -> str | None:
        """The code that the user or else the model asks for, or None if it is to be found."""
        code = str(language or self.decoder.settings.get("language") or "").lower()
        if code and code not in (known := list(self.languages) or ["en"]):
            advice = f"give a code such as {listed(closest(code[:2], known) or known[:4], 'or')}"
            raise Error(f"the model has no language {shortened(code)!r}", help=advice)
        return code or None

    def best_path(self, emissions: torch.Tensor) -> list[int]:
        return self.sentence(emissions, self.checked_language(None), "transcribe", 1).tokens

    def sentence(self, memory: torch.Tensor, language: str | None, task: str, width: int) -> Sentence:
        hypotheses, prompt = Hypotheses(self.decoder, {"memory": memory}), [self.settings.start]
        first = hypotheses.push(torch.tensor([prompt]))[""][0, 0].float().softmax(dim=0).cpu()
        silence = sum(float(first[self._ids[name]]) for name in _NO_SPEECH if name in self._ids)
        if self.languages:
            language = language or list(self.languages)[int(first[list(self.languages.values())].argmax())]
            prompt += [self.languages[language], self._id(f"<|{task}|>")]
        prompt.append(self._id("<|notimestamps|>"))
        tokens, score = self._search(hypotheses, torch.tensor([prompt[1:]]), self.settings.longest - len(prompt), width)
        return Sentence(prompt, tokens, score, silence, language or "en")

    def _id(self, name: str) -> int:
        if name not in self._ids:
            raise Error(f"the model's tokens lack {name}")
        return self._ids[name]

    def _search(self, hypotheses: Hypotheses, fed: torch.Tensor, longest: int, width: int) -> tuple[list[int], float]:
        """It ends once `width` sentences are finished, and the one with the best mean score wins."""
        growing, totals, finished = [list[int]()], torch.zeros(1), list[tuple[float, list[int]]]()
        for step in range(longest):
            outputs = hypotheses.push(fed)[""][:, -1].float().cpu()
            scores = (outputs + self._masks[min(step, 1)]).log_softmax(dim=1) + totals[:, None]
            best, kept = scores.flatten().topk(2 * width), list[tuple[float, int, int]]()
            for total, index in zip(best.values.tolist(), best.indices.tolist(), strict=True):
                row, token = divmod(index, scores.shape[1])
                if token == self.settings.end:
                    finished.append((total / (step + 1), growing[row]))
                else:
                    kept.append((total, row, token))
                if len(kept) == width:
                    break
            if len(finished) >= width or not kept:
                break
            if width > 1:
                hypotheses.select([row for _, row, _ in kept])
            growing = [[*growing[row], token] for _, row, token in kept]
            totals, fed = torch.tensor([own[0] for own in kept]), torch.tensor([[own[2]] for own in kept])
        score, tokens = max(finished or [(float(totals[0]) / max(1, longest), growing[0])])
        return tokens, score
