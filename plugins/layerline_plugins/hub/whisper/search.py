"""Whisper's decoding of one piece of audio: its prompt, its language, and the greedy or beam search."""

import math
import re
from collections.abc import Mapping, Sequence
from types import NoneType
from typing import Any

import attrs
import torch

from layerline import Error, Hypotheses, Model
from layerline.text import closest, listed, shortened

from ...speech import DecoderLoss
from .languages import language_code

_LANGUAGE = re.compile(r"<\|([a-z]{2,3})\|>")
_CONTROL = re.compile(r"<\|.*\|>|<class_\d+>")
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
        saved, count = self.decoder.settings, self.decoder.report.output.frame_size
        self._ids = {name: index for index, name in enumerate(model.tokens or ()) if _CONTROL.fullmatch(name)}
        codes = saved.get("languages") or [match[1] for name in self._ids if (match := _LANGUAGE.fullmatch(name))]
        ids = {code: self._ids.get(f"<|{code}|>") for code in self._listed("languages", codes, str)}
        self.languages = {code: index for code, index in ids.items() if index and saved.get("is_multilingual")}
        self._ends = {self.settings.end, *self._token_ids("further_ends")}
        self._masks = torch.zeros(2, count)
        self._masks[:, [index for index in self._ids.values() if index < count and index not in self._ends]] = -math.inf
        self._masks[:, self._token_ids("suppressed")] = -math.inf
        self._masks[0, self._token_ids("suppressed_first")] = -math.inf
        words = self._listed("bad_words", saved.get("bad_words", []), list)
        self._bad_words = [self._listed("bad_words", ids, int) for ids in words if ids]
        self._forced: list[int | None] = self._listed("forced", saved.get("forced", []), int, NoneType)
        (self._most_tokens,) = self._listed("most_tokens", [saved.get("most_tokens", 0)], int)

    def _listed(self, key: str, items: object, *types: type) -> list[Any]:
        """`items`, after checking that it is a list of these types. A model folder is data, and may hold anything."""
        if not (isinstance(items, list) and all(type(item) in types for item in items)):
            raise Error(f'the setting "{key}" of the decoder is damaged')
        return items

    def _token_ids(self, key: str) -> list[int]:
        ids = self._listed(key, self.decoder.settings.get(key, []), int)
        return [index for index in ids if 0 <= index < self.decoder.report.output.frame_size]

    def checked_language(self, language: str | None) -> str | None:
        """The code that the user or else the model asks for, or None if neither does."""
        code = language_code(str(language or self.decoder.settings.get("language") or ""))
        if code and code not in (known := list(self.languages) or ["en"]):
            advice = f"give a code such as {listed(closest(code[:2], known) or known[:4], 'or')}"
            raise Error(f"the model has no language {shortened(code)!r}", help=advice)
        return code or None

    def best_path(self, emissions: torch.Tensor) -> list[int]:
        return self.sentence(emissions, self.checked_language(None), None, 1).tokens

    def _prompt(self, language: str | None, task: str | None) -> list[int | None]:
        """The tokens after the start, with None for a language that is to be detected.

        As in transformers, the model's forced tokens apply only where no language and no task is chosen.
        """
        task, no_timestamps = task or self.decoder.settings.get("task"), self._id("<|notimestamps|>")
        if self._forced and not (self.languages and (language or task)):
            tokens = [token for token in self._forced if token is not None or self.languages]
        elif self.languages:
            tokens = [self.languages[language] if language else None, self._id(f"<|{task or 'transcribe'}|>")]
        else:
            tokens = []
        return tokens if tokens[-1:] == [no_timestamps] else [*tokens, no_timestamps]

    def sentence(
        self,
        memory: torch.Tensor,
        language: str | None,
        task: str | None,
        width: int,
        taps: Sequence[str] = (),
        usual_language: str | None = None,
        most_tokens: int | None = None,
    ) -> Sentence:
        hypotheses, planned = self.hypotheses(memory), self._prompt(language, task)
        detects_language, known = planned[0] is None, [token for token in planned if token is not None]
        prompt = [self.settings.start, *([] if detects_language else known)]
        found = hypotheses.push(torch.tensor([prompt]), taps=taps)
        first = found[""][0, 0].float().softmax(dim=0).cpu()
        silence = sum(float(first[self._ids[name]]) for name in _NO_SPEECH if name in self._ids)
        if detects_language:
            weights = torch.tensor([_USUAL_LANGUAGE_WEIGHT if code == usual_language else 1 for code in self.languages])
            choices = list(self.languages.values())
            prompt += [choices[int((first[choices] * weights).argmax())], *known]
            found = hypotheses.push(torch.tensor([prompt[1:]]), taps=taps)
        language = next((code for code, index in self.languages.items() if index == prompt[1]), "en")
        longest = min([self.settings.longest - len(prompt), *filter(None, (most_tokens, self._most_tokens))])
        score, best = self._search(hypotheses, found, prompt, longest, width)
        tapped = {path: torch.stack([found[path][row, -1] for found, row in best.steps]) for path in taps}
        return Sentence(prompt, best.tokens, score, silence, language, len(best.tokens) >= longest, tapped, hypotheses)

    def _id(self, name: str) -> int:
        if name not in self._ids:
            raise Error(f"the model's tokens lack {name}")
        return self._ids[name]

    def _banned_after(self, tokens: list[int], classes: int) -> list[int]:
        """The tokens that would complete a bad word."""
        return [last for *start, last in self._bad_words if tokens[-len(start) :] == start and 0 <= last < classes]

    def _search(
        self, hypotheses: Hypotheses, found: dict[str, torch.Tensor], prompt: list[int], longest: int, width: int
    ) -> tuple[float, _Hypothesis]:
        """`found` is the answer to the prompt. Once `width` sentences are finished, the best mean score wins."""
        growing, totals, finished = [_Hypothesis([], [])], torch.zeros(1), list[tuple[float, _Hypothesis]]()
        for step in range(longest):
            outputs = found.pop("")[:, -1].float().cpu()
            masked = outputs + self._masks[min(step, 1)]
            for row, hypothesis in enumerate(growing if self._bad_words else ()):
                masked[row, self._banned_after([*prompt, *hypothesis.tokens], masked.shape[1])] = -math.inf
            scores = masked.log_softmax(dim=1).add_(totals[:, None]).flatten()
            best = scores.max(dim=0, keepdim=True) if width == 1 else scores.topk(2 * width)
            kept: list[tuple[float, int, _Hypothesis]] = []
            for total, index in zip(best.values.tolist(), best.indices.tolist(), strict=True):
                row, token = divmod(index, outputs.shape[1])
                tokens, steps = growing[row].tokens, [*growing[row].steps, (found, row)]
                if token in self._ends:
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
