"""Continuing a text, and replying in a chat."""

import math
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

import attrs
import numpy as np

import layerline
from layerline import Error, Hypotheses, Model
from layerline.files import StrPath
from layerline.text import listed

from .. import search
from ..training.tasks.tokenizer import SavedTokenizer, has_tokenizer
from .settings import GenerationSettings
from .spelling import continuation, spelling_of

if TYPE_CHECKING:
    from .chat import ChatTemplate, Message

_USUAL_MAX_TOKENS = 512
# A prompt is pushed in parts, since each of its tokens gets a score for every class.
_TOKENS_AT_ONCE = 256
_HALF_A_CHARACTER = "\N{REPLACEMENT CHARACTER}"


class GenerateOptions(TypedDict, total=False):
    """Each replaces the model's own setting. `on_text` is called with each new part of the text."""

    chat: bool
    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repetition_penalty: float | None
    stop: str | Sequence[str]
    seed: int | None
    on_text: Callable[[str], object] | None


@attrs.frozen
class Generation:
    """`finish_reason` is "stop" after an end token or a stop string, and "length" at a limit.

    `tokens` leaves the end token out, and `tokens_per_second` leaves out the time of the prompt.
    """

    text: str
    finish_reason: Literal["stop", "length"]
    tokens: list[int]
    prompt_tokens: int
    tokens_per_second: float


class Generator:
    """A language model that is ready to generate, for one thread at a time.

    A prompt that goes on from the last one and its result, as a chat does, is not run again from its start.
    """

    def __init__(
        self, model: Model | StrPath, *, backend: str = "torch", device: str | None = None, precision: str = "fp32"
    ) -> None:
        model = model if isinstance(model, Model) else layerline.load(model)
        self._spelling, self._settings = spelling_of(model), GenerationSettings.of(model)
        if unsupported := self._settings.unsupported:
            advice = "remove that from generation_config.json in a copy of the model's folder"
            raise Error(f"the model asks for {listed(unsupported)}, which is not supported", help=advice)
        self._saved = SavedTokenizer.of(model) if has_tokenizer(model) else SavedTokenizer("")
        self._classes = range(model.report.output.frame_size)
        self._row = _Row(Hypotheses(model, backend=backend, device=device, precision=precision))
        self._longest = min(model.report.timing.longest or math.inf, self._saved.longest or math.inf)

    def generate(self, prompt: "str | Sequence[Message]", **options: Unpack[GenerateOptions]) -> Generation:
        """Continue a text, or reply to a list of messages. With `chat`, a text is the user's one message."""
        settings, ids = self._settings_with(options), self._ids_of(prompt, options.get("chat", False))
        if len(ids) > self._longest:
            raise Error(f"the prompt has {len(ids):,} tokens, and the model takes at most {self._longest:,}")
        most_tokens = int(min(settings.max_tokens or _USUAL_MAX_TOKENS, self._longest - len(ids) + 1))
        writer = _Writer(continuation(self._spelling, ids), settings.stop, options.get("on_text"))
        outputs, start = self._row.after_prompt(ids), time.perf_counter()
        filters = self._filters(settings, ids, options.get("seed"))
        ends = set(settings.ends or [self._spelling.end])
        sentence = search.Sentence()
        for sentence in search.leading_sentences(
            self._row, outputs, ends=ends, most_tokens=most_tokens, filters=filters
        ):
            if writer.has_stopped_at(sentence.tokens):
                break
        count, is_over = len(sentence.tokens), sentence.has_ended or writer.has_stopped
        if not is_over and count < most_tokens:
            raise Error("no token can follow, since the model's scores are not finite or its settings rule out all")
        # The first token comes with the prompt.
        speed = max(1, count + sentence.has_ended - 1) / (time.perf_counter() - start)
        text = writer.finished(sentence.tokens)
        return Generation(text, "stop" if is_over else "length", list(sentence.tokens), len(ids), speed)

    @cached_property
    def _template(self) -> "ChatTemplate":
        from .chat import ChatTemplate

        return ChatTemplate(self._saved)

    def _settings_with(self, options: GenerateOptions) -> GenerationSettings:
        if unknown := options.keys() - GenerateOptions.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        stop = options.get("stop", ())
        stop = [*self._settings.stop, *([stop] if isinstance(stop, str) else stop)]
        changes = {name: value for name, value in options.items() if name not in ("chat", "seed", "on_text")}
        return self._settings.changed(**changes | {"stop": list(filter(None, stop))})

    def _ids_of(self, prompt: "str | Sequence[Message]", is_chat: bool) -> list[int]:
        if isinstance(prompt, str) and not is_chat:
            return self._spelling.ids(prompt, is_chat=False)

        from .chat import checked_messages

        messages = checked_messages([{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt)
        return self._spelling.ids(self._template.rendered(messages, asks_for_reply=True), is_chat=True)

    def _filters(self, settings: GenerationSettings, prompt: list[int], seed: int | None) -> list[search.Filter]:
        def known(ids: Sequence[int]) -> list[int]:
            return [index for index in ids if index in self._classes]

        filters: list[search.Filter] = [
            search.RepetitionPenalty(settings.repetition_penalty, prompt),
            search.NoRepeatedRun(settings.no_repeat_ngram, prompt),
            search.BadWords([word for word in settings.bad_words if known(word[-1:])], prompt),
            search.Suppressed(known([*settings.suppressed, *self._spelling.unwritten])),
            search.Suppressed(known(settings.suppressed_first), only_first=True),
        ]
        if settings.temperature:
            draws = np.random.default_rng(None if seed is None else seed % 2**64)
            filters.append(search.Sampling(draws, settings.temperature, settings.top_k, settings.top_p, settings.min_p))
        return filters


class _Row:
    """One hypothesis, which remembers the ids that it has been given."""

    def __init__(self, hypotheses: Hypotheses) -> None:
        self._hypotheses, self._pushed = hypotheses, list[int]()

    def after_prompt(self, ids: list[int]) -> dict[str, Any]:
        if not (0 < len(self._pushed) < len(ids) and ids[: len(self._pushed)] == self._pushed):
            self._hypotheses, self._pushed = self._hypotheses.restarted(), []
        for start in range(len(self._pushed), len(ids), _TOKENS_AT_ONCE):
            outputs = self.push([ids[start : start + _TOKENS_AT_ONCE]])
        return outputs

    def push(self, ids: Sequence[Sequence[int]], /) -> dict[str, Any]:
        # After an interruption it is not known how far the step came, so the next prompt starts afresh.
        pushed, self._pushed = self._pushed, []
        outputs = self._hypotheses.push(ids)
        self._pushed = [*pushed, *ids[0]]
        return outputs

    def select(self, rows: Sequence[int], /) -> None:
        self._hypotheses.select(rows)


class _Writer:
    """Passes the text on as it grows. It holds back half a character, and what may be the start of a stop string."""

    def __init__(
        self, text_of: Callable[[Sequence[int]], str], stops: Sequence[str], on_text: Callable[[str], object] | None
    ) -> None:
        self._text_of, self._stops, self._on_text = text_of, stops, on_text
        self._written, self.has_stopped = 0, False

    def has_stopped_at(self, tokens: Sequence[int]) -> bool:
        if self._stops or self._on_text:
            text = self._before_stop(tokens).rstrip(_HALF_A_CHARACTER)
            starts = (n for stop in self._stops for n in range(1, len(stop)) if text.endswith(stop[:n]))
            self._write(text[: len(text) - max(starts, default=0)])
        return self.has_stopped

    def finished(self, tokens: Sequence[int]) -> str:
        self._write(text := self._before_stop(tokens))
        return text

    def _before_stop(self, tokens: Sequence[int]) -> str:
        text = self._text_of(tokens)
        places = [text.index(stop) for stop in self._stops if stop in text]
        self.has_stopped = bool(places)
        return text[: min(places, default=None)]

    def _write(self, text: str) -> None:
        if self._on_text and len(text) > self._written:
            self._on_text(text[self._written :])
            self._written = len(text)


def generate(
    model: Model | StrPath,
    prompt: "str | Sequence[Message]",
    *,
    backend: str = "torch",
    device: str | None = None,
    precision: str = "fp32",
    **options: Unpack[GenerateOptions],
) -> Generation:
    """`Generator.generate` for one prompt."""
    return Generator(model, backend=backend, device=device, precision=precision).generate(prompt, **options)
