"""A model's decoder, run a step at a time for a search."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from layerline import Error, Hypotheses, NonNegative, Range
from layerline.typed_json import from_json

from ...search import best_sentence, log_softmax
from ..spelling.words import Segment

if TYPE_CHECKING:
    from layerline import Model

MEMORY, WINDOW, FED = "memory", "window", "fed"

_WEIGHTS = ":weights"
_FLASHLIGHTS_DEFAULT = 200
_WINDOWS = {
    "diagonal": ("deviation",),
    "soft": ("deviation", "rate", "offset"),
    "step": ("first", "end", "slowest", "fastest"),
}


@attrs.frozen(kw_only=True)
class DecoderSettings:
    """What `decoder.settings` holds: the ids that `start` and `end` a sentence, and the `longest` one.

    Only a decoder that starts from a prompt says whether it `is_multilingual`.
    """

    start: NonNegative
    end: NonNegative
    longest: Annotated[int, Range(0, 100_000)]
    window: Mapping[str, Any] | None = None
    trains_with_window: bool = False
    is_multilingual: bool | None = None

    @classmethod
    def from_saved(cls, settings: Mapping[str, Any]) -> Self:
        return from_json(cls, settings, "a setting of the decoder")

    @classmethod
    def of(cls, decoder: "Model") -> Self:
        """The settings, after checking that they and the decoder's inputs suit a search."""
        settings, report = cls.from_saved(decoder.settings), decoder.report
        if settings.start > (classes := report.output.frame_size) or settings.end >= classes:
            raise Error(f'the settings "start" and "end" of the decoder must be among its {classes:,} classes')
        if MEMORY not in report.inputs or report.inputs.keys() - {MEMORY, WINDOW, FED}:
            raise Error(f"a decoder has the input @{MEMORY}, and may have @{WINDOW} and @{FED}")
        if FED in report.inputs and not report.outputs:
            raise Error(f"a decoder with the input @{FED} needs a further output to feed")
        return settings

    def usual_limit(self, plausible: int) -> int:
        """The most tokens of a text: the model's choice, or else what is `plausible` for its audio.

        Flashlight saves its default as it would a choice.
        """
        return max(self.longest, plausible) if self.longest == _FLASHLIGHTS_DEFAULT else self.longest


def window_at(
    window: Mapping[str, Any] | None, steps: ArrayLike, frames: ArrayLike, tokens: ArrayLike
) -> NDArray[np.float32]:
    """What `ATT` takes as its window, `(B, steps, 4)`, for rows with so many frames and tokens."""
    u, frames, tokens = np.broadcast_arrays(
        np.array(steps, float), *(np.array(n, float)[:, None] for n in (frames, tokens))
    )
    centre, sharpness, first, end = 0 * u, 0 * u, 0 * u, frames
    if window is not None:
        names = _WINDOWS.get(str(window.get("kind")))
        if not (names and all(type(window.get(name)) in (int, float) for name in names)):
            raise Error('the setting "window" of the decoder is damaged')
        if window["kind"] == "step":
            first = _rounded(np.minimum(frames - window["fastest"], window["first"] + u * window["slowest"]))
            end = _rounded(window["end"] + u * window["fastest"])
        else:
            sharpness, centre = 1 / (sharpness + 2 * window["deviation"] ** 2), u * frames / tokens
        if window["kind"] == "soft":
            centre = _rounded(np.minimum(window["offset"] + u * window["rate"], frames - window["rate"]))
    return np.stack([centre, sharpness, first, end], axis=2).astype(np.float32)


def _rounded(x: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.copysign(np.floor(np.abs(x) + 0.5), x)


def usual_taps(decoder: "Model") -> list[str]:
    """What `AttentionSteps` reads: any output that is fed back, and the weights of the last attention to the memory."""
    return [*list(decoder.report.outputs)[: FED in decoder.report.inputs], _WEIGHTS]


class FoundTokens(NamedTuple):
    """`peaks` has the frame of each token if that is known, and `scores` its log-probability. `words` count tokens."""

    tokens: list[int]
    peaks: list[int]
    scores: Sequence[float]
    words: list[Segment] | None = None


class AttentionSteps:
    """Hypotheses over `frames` frames of an encoder, which get their window and what is fed back with each token."""

    def __init__(self, hypotheses: Hypotheses, settings: DecoderSettings, frames: int) -> None:
        self._hypotheses, self._settings, self._frames, self._count = hypotheses, settings, frames, 0
        self._fed: Any = np.zeros((1, 1, hypotheses.inputs[FED]), np.float32) if FED in hypotheses.inputs else None

    def push(self, ids: Sequence[Sequence[int]]) -> dict[str, Any]:
        """One token for each row."""
        inputs = {} if self._fed is None else {FED: self._fed}
        if WINDOW in self._hypotheses.inputs:
            rows = [self._frames] * len(ids)
            inputs[WINDOW] = window_at(self._settings.window, [self._count], rows, rows)
        outputs = self._hypotheses.push(ids, inputs)
        self._count, self._fed = self._count + 1, None if self._fed is None else outputs[self._hypotheses.taps[0]]
        return outputs

    def select(self, rows: Sequence[int]) -> None:
        self._hypotheses.select(rows)
        self._fed = None if self._fed is None else self._fed[list(rows)]

    def greedy(self, most_tokens: int, padding: range) -> FoundTokens:
        """The tokens without any `padding` at their end."""
        outputs = self.push([[self._settings.start]])
        sentence = best_sentence(self, outputs, ends=[self._settings.end], most_tokens=most_tokens, observe=peaks_in)
        tokens = list(itertools.dropwhile(padding.__contains__, sentence.tokens[::-1]))[::-1]
        return FoundTokens(tokens, list(sentence.observed[: len(tokens)]), sentence.scores)

    def scores_of(self, tokens: Sequence[int]) -> list[float]:
        """The log-probability of each of these tokens, after those before it."""
        pairs = zip([self._settings.start, *tokens], tokens, strict=False)
        return [float(log_softmax(self.push([[before]])[""][0, -1])[token]) for before, token in pairs]


def peaks_in(outputs: Mapping[str, Any]) -> list[int] | None:
    """The frame that each row attended to most at this step, if the decoder has such attention."""
    return outputs[_WEIGHTS][:, -1].sum(1).argmax(1).tolist() if _WEIGHTS in outputs else None
