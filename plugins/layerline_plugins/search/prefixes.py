"""A language model for a search that asks about its hypotheses in any order."""

from collections import OrderedDict
from collections.abc import Iterable
from itertools import groupby, takewhile

import numpy as np
import torch
from numpy.typing import NDArray

from layerline import Error, Model, device_of

Prefix = tuple[int, ...]

_CACHE_BYTES = 2**29
_BY_FRAME = ("L", "WN", "DO", "LSM", "ADAPTIVESM")


class PrefixScores:
    """The log-probabilities of the token after a prefix, computed in batches and kept. It takes the model over."""

    def __init__(self, model: Model, batch_tokens: int) -> None:
        self._model, self._batch_tokens, self._device = _scoring_last_frame(model), batch_tokens, device_of(model)
        self._cache: OrderedDict[Prefix, NDArray[np.float32]] = OrderedDict()
        self._most_cached = max(16, _CACHE_BYTES // (4 * model.report.output.frame_size + 1024))

    def after(self, prefix: Prefix) -> NDArray[np.float32]:
        if prefix not in self._cache:
            self._compute([prefix])
        return self._cache[prefix]

    def prefetch(self, prefixes: Iterable[Prefix]) -> None:
        wanted = list(dict.fromkeys(prefixes))[: self._most_cached]
        for prefix in filter(self._cache.__contains__, wanted):
            self._cache.move_to_end(prefix)
        self._compute([prefix for prefix in wanted if prefix not in self._cache])

    @torch.no_grad()
    def _compute(self, prefixes: list[Prefix]) -> None:
        for length, group in groupby(sorted(prefixes, key=len), len):
            alike, size = list(group), max(1, self._batch_tokens // length)
            for batch in (alike[start : start + size] for start in range(0, len(alike), size)):
                scores = self._model(torch.tensor(batch, device=self._device)[None, None])[0, :, -1].log_softmax(dim=1)
                self._cache.update(zip(batch, map(np.array, scores.numpy(force=True)), strict=True))
        while len(self._cache) > self._most_cached:
            self._cache.popitem(last=False)


def _scoring_last_frame(model: Model) -> Model:
    """The model, whose closing lines on `(features, time, batch, 1)` now skip all frames but the last."""
    if (model.report.output.time, model.report.output.batch) != (1, 2):
        raise Error(f"a language model must end with (classes, T, B, 1), and this ends with {model.report.output}")
    pairs = reversed(list(zip(model.report.layers, model.report.layers[1:], strict=False)))
    closing = list(
        takewhile(lambda pair: pair[0].shape.time == pair[1].shape.time == 1 and pair[1].token in _BY_FRAME, pairs)
    )
    if closing:
        module = model.layers.get_submodule(closing[-1][1].module)
        module.register_forward_pre_hook(lambda _, inputs: inputs[0][:, :, -1:])
    return model
