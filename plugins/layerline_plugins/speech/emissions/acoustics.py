"""Samples to emissions: on the cached program if there is one, and otherwise on the model."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ..arrays import Emissions, Samples, as_array
from .speech_model import SpeechModel

if TYPE_CHECKING:
    from .encoder import Encoder

_BATCH_SECONDS = 40
# Up to so much work, a program is opened for a quick start and not for speed.
_FEW_CALLS, _SECONDS_A_CALL = 6, 20


class Acoustics:
    def __init__(self, model: SpeechModel, batch_size: int) -> None:
        self.model, self._batch_size = model, batch_size
        self.runs_module = model.backend in ("auto", "torch") and model.precision == "fp32"
        """Whether the backend and precision are those of the PyTorch module, so that nothing must be compiled."""
        self._program: Callable[[Samples], Emissions | None] | None = None
        self._calls, self.is_one_job = 0.0, True
        """Whether a short job is likely to be the last, so that starting at once matters more than speed."""
        if not (model.cache and (model.cache.facts or model.cache.can_store)):
            self._encoder  # noqa: B018

    def prepare_for(self, seconds: Sequence[float]) -> None:
        """Get ready for utterances of these lengths."""
        if not seconds:
            return
        before, lengths = self._calls, self.model.facts.lengths
        self._calls += sum(max(1, own / _SECONDS_A_CALL) for own in seconds)
        few = _FEW_CALLS if self.is_one_job else 0
        if not before or before <= few < self._calls:
            self._program = None
            self._program = self._opened(is_brief=self._calls <= few)
        if self._program is None:
            self._encoder.compile_if_worthwhile(sum(seconds) * lengths.rate / lengths.hop)

    def emissions(self, utterances: Sequence[Samples]) -> list[Emissions]:
        found = [self._program(own) if self._program else None for own in utterances]
        # The program does not suit every length: one that leaves a layer a single frame, for example.
        others = [own for own, emissions in zip(utterances, found, strict=True) if emissions is None]
        rest = iter(self._encoder.emissions(list(map(self.model.front_end.features_of, others))) if others else ())
        return [as_array(next(rest)) if emissions is None else emissions for emissions in found]

    def _opened(self, *, is_brief: bool) -> Callable[[Samples], Emissions | None] | None:
        model, cache = self.model, self.model.cache
        if cache is None:
            return None
        if program := cache.open(is_brief=is_brief):
            return program
        model.store()
        if cache.has_program and model.facts.is_plain:
            model.unload()
        return cache.open(is_brief=is_brief)

    @cached_property
    def _encoder(self) -> "Encoder":
        from .encoder import Encoder

        model, lengths = self.model, self.model.facts.lengths
        # Under `auto`, what the cached program cannot do is not worth another capture.
        backend = "torch" if model.backend == "auto" and self._program else model.backend
        batch = self._batch_size, _BATCH_SECONDS * lengths.rate // lengths.hop
        return Encoder(model.module, backend, model.precision, *batch)
