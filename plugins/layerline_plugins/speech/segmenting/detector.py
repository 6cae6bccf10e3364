"""Runs Silero's voice detector: from the cache and without torch if it can, and otherwise on PyTorch."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

import layerline
from layerline import ModelCache

from ..arrays import Samples
from .silero import installed_weights

RATE, STEP = 16000, 512
"""The detector's sample rate, and the number of samples that each of its answers is for."""

_USUAL_SAMPLES = 200 * STEP


class Detector:
    def __init__(self, backend: str) -> None:
        self._path = installed_weights()
        self._cache = ModelCache(self._path, backend, "fp32", "voice detector")

    def chances(self, samples: Samples) -> Samples:
        """The chance of speech in each step of the samples, which are padded to a whole number of those."""
        steps = -(-len(samples) // STEP)
        # The compiled program takes two steps or more.
        padded = np.pad(samples, (0, max(2, steps) * STEP - len(samples)))
        logits = self._program(padded) if self._program else None
        logits = self._on_torch(padded) if logits is None else logits
        return np.asarray(0.5 + 0.5 * np.tanh(logits[:steps, 0] / 2), np.float32)

    @cached_property
    def _program(self) -> Callable[[Samples], Samples | None] | None:
        if (program := self._cache.open()) is None and self._cache.can_store:
            from .silero_features import SileroFeatures

            with self._cache.loading():
                model = layerline.load(self._path)
            self._cache.store(model, SileroFeatures(), _USUAL_SAMPLES, None)
            return self._cache.open()
        return program

    @cached_property
    def _on_torch(self) -> Callable[[Samples], Samples]:
        import torch

        from .silero_features import SileroFeatures

        model, front_end = layerline.load(self._path), SileroFeatures()

        @torch.no_grad()
        def logits(samples: Samples) -> Samples:
            rows: Samples = model.encode(front_end(torch.from_numpy(samples)[None]))[0][0].numpy()
            return rows

        return logits
