"""Runs a speech model: on its cached programs if there are any, and otherwise on the model."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import layerline
from layerline import Hypotheses

from ..arrays import Emissions, Samples, as_emissions
from .speech_model import SpeechModel

_BATCH_SECONDS = 40
# Up to so much work, a program is opened for a quick start and not for speed.
_FEW_CALLS, _SECONDS_A_CALL = 6, 20


class SpeechRunner:
    def __init__(self, model: SpeechModel, batch_size: int) -> None:
        self.model, self.batch_size = model, batch_size
        self._program: Callable[[Samples], Emissions | None] | None = None
        self._calls, self.is_one_job = 0.0, True
        """Whether a short job is likely to be the last, so that starting at once matters more than speed."""
        if not (model.cache and (model.cache.facts or model.cache.can_store)):
            self._runner  # noqa: B018

    def prepare_for(self, seconds: Sequence[float]) -> None:
        """Get ready for utterances of these lengths."""
        if not seconds:
            return
        before, lengths = self._calls, self.model.info.lengths
        self._calls += sum(max(1, length / _SECONDS_A_CALL) for length in seconds)
        few = _FEW_CALLS if self.is_one_job else 0
        if not before or before <= few < self._calls:
            self._program = None
            self._program = self._opened(is_brief=self._calls <= few)
        if self._program is None:
            self._runner.prepare_for(sum(seconds) * lengths.rate / lengths.hop)

    def emissions(self, utterances: Sequence[Samples]) -> list[Emissions]:
        results = [self._program(samples) if self._program else None for samples in utterances]
        # The program does not suit every length: one that leaves a layer a single frame, for example.
        others = [samples for samples, result in zip(utterances, results, strict=True) if result is None]
        rest = iter(self._from_model(others) if others else ())
        return [next(rest) if result is None else result for result in results]

    def stream(self) -> "layerline.Stream":
        model = self.model
        return layerline.stream(
            model.module, backend=self._backend_at_hand, device=model.device, precision=model.precision
        )

    @cached_property
    def decoder(self) -> Hypotheses:
        """The model's decoder, to be restarted for each utterance."""
        return self.steps_of("decoder")

    def steps_of(self, part: str) -> Hypotheses:
        """A part of the model, for a search. It is compiled if the encoder is."""
        model = self.model
        if model.cache and (stored := model.cache.open_decoder(lambda: model.module, part)):
            return stored
        backend = self._backend_at_hand if self._runner.backend.runs_modules else model.backend
        module = model.module.parts[part]
        return Hypotheses(module, taps=model.taps, backend=backend, device=model.device, precision=model.precision)

    @property
    def _backend_at_hand(self) -> str:
        """The user's backend or, if they named none, the one that needs no compiling."""
        return "torch" if self.model.backend == "auto" else self.model.backend

    @cached_property
    def _runner(self) -> "layerline.Runner":
        # What the cached program cannot do is not worth another capture.
        model, backend = self.model, self._backend_at_hand if self._program else self.model.backend
        return layerline.compile(model.module, backend, model.precision, device=model.device, lazy=True)

    def _opened(self, *, is_brief: bool) -> Callable[[Samples], Emissions | None] | None:
        model, cache = self.model, self.model.cache
        if cache is None:
            return None
        if program := cache.open(is_brief=is_brief):
            return program
        model.store()
        if cache.has_program and (model.info.is_plain or model.info.has_parts):
            model.unload()
        return cache.open(is_brief=is_brief)

    def _from_model(self, utterances: Sequence[Samples]) -> list[Emissions]:
        import torch

        runner, results = self._runner, dict[int, Emissions]()
        front_end = self.model.front_end.to(runner.device)
        features = [front_end.features_of(torch.as_tensor(samples, device=runner.device)) for samples in utterances]
        for batch in self._batches(list(map(len, features))):
            padded = torch.nn.utils.rnn.pad_sequence([features[index] for index in batch], batch_first=True)
            rows, lengths = runner.encode(padded, [len(features[index]) for index in batch])
            results |= {i: as_emissions(row[:n]) for i, row, n in zip(batch, rows, lengths.tolist(), strict=True)}
        return [results[index] for index in range(len(utterances))]

    def _batches(self, frames: list[int]) -> Iterator[list[int]]:
        waiting, lengths = sorted(range(len(frames)), key=frames.__getitem__), self.model.info.lengths
        while waiting:
            size = max(1, min(self.batch_size, _BATCH_SECONDS * lengths.rate // lengths.hop // frames[waiting[-1]]))
            yield waiting[-size:]
            del waiting[-size:]
