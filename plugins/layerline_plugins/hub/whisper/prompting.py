"""What Whisper's search is given: its prompt, with the language, and the tokens that it must not choose."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from layerline import Error, Hypotheses
from layerline.text import closest, listed, shortened

from ...search import BadWords, Filter, Suppressed, log_softmax, on_host
from ...speech.decoding.stepping import DecoderSettings
from .languages import language_code

_LANGUAGE = re.compile(r"<\|([a-z]{2,3})\|>")
_CONTROL = re.compile(r"<\|.*\|>|<class_\d+>")
_NO_SPEECH = ("<|nospeech|>", "<|nocaptions|>")
# Whisper guesses the language of a few words badly, so the usual one of the recording counts this many times.
_USUAL_LANGUAGE_WEIGHT = 5


@attrs.frozen(kw_only=True)
class WhisperSettings(DecoderSettings):
    """Those of Whisper's decoder. `forced` has the prompt's tokens after its start, with None for the language."""

    further_ends: Sequence[int] = ()
    suppressed: Sequence[int] = ()
    suppressed_first: Sequence[int] = ()
    bad_words: Sequence[Sequence[int]] = ()
    forced: Sequence[int | None] = ()
    most_tokens: int = 0
    beams: int = 1
    languages: Sequence[str] = ()
    alignment_heads: Sequence[Sequence[int]] = ()
    language: str | None = None
    task: str | None = None


@attrs.frozen
class Prompt:
    """One that has been pushed, and the decoder's `outputs` for it. `silence` is the chance that nothing is said."""

    tokens: list[int]
    outputs: Mapping[str, Any]
    language: str
    silence: float


class Prompter:
    """For one model, whose classes are called `names`, and for the language and the task that the user asks for."""

    def __init__(self, settings: WhisperSettings, names: Sequence[str], language: str | None, task: str | None) -> None:
        self._settings, classes = settings, range(len(names))
        self._ids = {name: index for index, name in enumerate(names) if _CONTROL.fullmatch(name)}
        codes = settings.languages or [match[1] for name in self._ids if (match := _LANGUAGE.fullmatch(name))]
        ids = {code: self._ids.get(f"<|{code}|>") for code in codes}
        self._languages = {code: index for code, index in ids.items() if index and settings.is_multilingual}
        self.ends = {settings.end, *settings.further_ends}
        never = [*(index for index in self._ids.values() if index not in self.ends), *settings.suppressed]
        self._suppressed = [
            Suppressed([index for index in never if index in classes]),
            Suppressed([index for index in settings.suppressed_first if index in classes], only_first=True),
        ]
        self._bad_words = [word for word in settings.bad_words if word and word[-1] in classes]
        self.language = self._checked_language(language)
        if task not in (None, "transcribe") and (task != "translate" or not self._languages):
            raise Error(f"the model cannot {task}")
        self._task = task or settings.task

    def pushed(self, hypotheses: Hypotheses, usual_language: str | None) -> Prompt:
        planned = self._planned()
        detects_language, known = planned[0] is None, [token for token in planned if token is not None]
        tokens = [self._settings.start, *([] if detects_language else known)]
        outputs = hypotheses.push([tokens])
        first = np.exp(on_host(log_softmax(outputs[""][0, 0])))
        silence = sum(float(first[self._ids[name]]) for name in _NO_SPEECH if name in self._ids)
        if detects_language:
            weights = [_USUAL_LANGUAGE_WEIGHT if code == usual_language else 1 for code in self._languages]
            choices = list(self._languages.values())
            tokens += [choices[int((first[choices] * weights).argmax())], *known]
            outputs = hypotheses.push([tokens[1:]])
        language = next((code for code, index in self._languages.items() if index == tokens[1]), "en")
        return Prompt(tokens, outputs, language, silence)

    def filters(self, prompt: Prompt) -> list[Filter]:
        return [*self._suppressed, BadWords(self._bad_words, prompt.tokens)]

    def _checked_language(self, language: str | None) -> str | None:
        """The code that the user or else the model asks for, or None if neither does."""
        code = language_code(str(language or self._settings.language or ""))
        if code and code not in (known := list(self._languages) or ["en"]):
            advice = f"give a code such as {listed(closest(code[:2], known) or known[:4], 'or')}"
            raise Error(f"the model has no language {shortened(code)!r}", help=advice)
        return code or None

    def _planned(self) -> list[int | None]:
        """The tokens after the start, with None for a language that is to be detected.

        As in transformers, the model's forced tokens apply only where no language and no task is chosen.
        """
        languages, no_timestamps = self._languages, self._id("<|notimestamps|>")
        if self._settings.forced and not (languages and (self.language or self._task)):
            tokens = [token for token in self._settings.forced if token is not None or languages]
        elif languages:
            tokens = [
                languages[self.language] if self.language else None,
                self._id(f"<|{self._task or 'transcribe'}|>"),
            ]
        else:
            tokens = []
        return tokens if tokens[-1:] == [no_timestamps] else [*tokens, no_timestamps]

    def _id(self, name: str) -> int:
        if name not in self._ids:
            raise Error(f"the model's tokens lack {name}")
        return self._ids[name]
