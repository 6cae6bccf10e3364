"""Whisper's decoding of one piece of audio: its prompt, its language, and the greedy or beam search."""

import math
import re
from collections.abc import Mapping, Sequence

import attrs
import torch

from layerline import Error, Hypotheses, Model
from layerline.text import closest, listed, shortened

from ..speech import DecoderLoss

_LANGUAGE = re.compile(r"<\|([a-z]{2,3})\|>")
_NO_SPEECH = ("<|nospeech|>", "<|nocaptions|>")
# Whisper guesses the language of a few words badly, so the usual one of the recording counts this many times.
_USUAL_LANGUAGE_WEIGHT = 5


@attrs.frozen
class Sentence:
    """`score` is the mean log-probability of the tokens and the end, and `silence` the chance that nothing is said.

    `tapped` has the output of each tapped line, at the step that gave each token and at the one after the last.
    """

    prompt: list[int]
    tokens: list[int]
    score: float
    silence: float
    language: str
    is_endless: bool
    tapped: Mapping[str, torch.Tensor]
    hypotheses: Hypotheses


@attrs.frozen
class _Hypothesis:
    """`steps` has, for each step, the tapped outputs of all hypotheses and this one's row among them."""

    tokens: list[int]
    steps: list[tuple[Mapping[str, torch.Tensor], int]]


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

    def sentence(
        self,
        memory: torch.Tensor,
        language: str | None,
        task: str,
        width: int,
        taps: Sequence[str] = (),
        usual_language: str | None = None,
        most_tokens: int | None = None,
    ) -> Sentence:
        hypotheses, prompt = self.hypotheses(memory), [self.settings.start]
        if self.languages and language:
            prompt += [self.languages[language], self._id(f"<|{task}|>")]
        prompt += [self._id("<|notimestamps|>")] if language or not self.languages else []
        found = hypotheses.push(torch.tensor([prompt]), taps=taps)
        first = found[""][0, 0].float().softmax(dim=0).cpu()
        silence = sum(float(first[self._ids[name]]) for name in _NO_SPEECH if name in self._ids)
        if len(prompt) == 1:
            weights = torch.tensor([_USUAL_LANGUAGE_WEIGHT if code == usual_language else 1 for code in self.languages])
            language = list(self.languages)[int((first[list(self.languages.values())] * weights).argmax())]
            prompt += [self.languages[language], self._id(f"<|{task}|>"), self._id("<|notimestamps|>")]
            found = hypotheses.push(torch.tensor([prompt[1:]]), taps=taps)
        longest = min(self.settings.longest - len(prompt), most_tokens or self.settings.longest)
        score, best = self._search(hypotheses, found, longest, width)
        tapped = {path: torch.stack([found[path][row, -1] for found, row in best.steps]) for path in taps}
        return Sentence(
            prompt, best.tokens, score, silence, language or "en", len(best.tokens) >= longest, tapped, hypotheses
        )

    def _id(self, name: str) -> int:
        if name not in self._ids:
            raise Error(f"the model's tokens lack {name}")
        return self._ids[name]

    def _search(
        self, hypotheses: Hypotheses, found: dict[str, torch.Tensor], longest: int, width: int
    ) -> tuple[float, _Hypothesis]:
        """`found` is the answer to the prompt. Once `width` sentences are finished, the best mean score wins."""
        growing, totals, finished = [_Hypothesis([], [])], torch.zeros(1), list[tuple[float, _Hypothesis]]()
        for step in range(longest):
            outputs = found.pop("")[:, -1].float().cpu()
            scores = (outputs + self._masks[min(step, 1)]).log_softmax(dim=1).add_(totals[:, None]).flatten()
            best = scores.max(dim=0, keepdim=True) if width == 1 else scores.topk(2 * width)
            kept: list[tuple[float, int, _Hypothesis]] = []
            for total, index in zip(best.values.tolist(), best.indices.tolist(), strict=True):
                row, token = divmod(index, outputs.shape[1])
                tokens, steps = growing[row].tokens, [*growing[row].steps, (found, row)]
                if token == self.settings.end:
                    finished.append((total / (step + 1), _Hypothesis(tokens, steps)))
                else:
                    kept.append((total, row, _Hypothesis([*tokens, token], steps)))
                if len(kept) == width:
                    break
            if len(finished) >= width or not kept:
                break
            if width > 1:
                hypotheses.select([row for _, row, _ in kept])
            growing, totals = [own for _, _, own in kept], torch.tensor([total for total, _, _ in kept])
            found = hypotheses.push(torch.tensor([own.tokens[-1:] for own in growing]), taps=list(found))
        endless = _Hypothesis(growing[0].tokens, [*growing[0].steps, (found, 0)])
        return max(finished or [(float(totals[0]) / max(1, longest), endless)], key=lambda pair: pair[0])
