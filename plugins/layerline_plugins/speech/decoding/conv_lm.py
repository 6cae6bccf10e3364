"""A network as a language model, with its calls batched and cached."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from itertools import groupby, takewhile

import numpy as np
import torch
from numpy.typing import NDArray

import layerline
from layerline import Error, Model
from layerline.files import StrPath, read_text

from ..spelling.tokens import fields_of

History = tuple[int, ...]

_END, _UNKNOWN = "</s>", "<unk>"
_LONGEST_HISTORY = 49
_CACHE_BYTES = 2**29
_BY_FRAME = ("L", "WN", "DO", "LSM", "ADAPTIVESM")


def vocabulary_of(model: Model, path: StrPath, vocabulary: StrPath | None) -> list[str]:
    if vocabulary is None and model.tokens is None:
        raise Error("a ConvLM needs its vocabulary; give --lm_vocab", place=path)
    lines = read_text(vocabulary).split("\n") if vocabulary else model.tokens or []
    entries = [fields[0] for line in lines if (fields := fields_of(line))]
    if _END not in entries or _UNKNOWN not in entries:
        raise Error(
            f"a ConvLM's vocabulary has an entry a line, among them {_END} and {_UNKNOWN}", place=vocabulary or path
        )
    return entries


class ConvLM:
    """Scores in natural logarithms. A state is the last ids of a sentence. `use` says what each index stands for."""

    def __init__(self, path: StrPath, vocabulary: StrPath | None, batch_tokens: int) -> None:
        model = layerline.load(path, input="T,B,1,1")
        self.vocabulary = vocabulary_of(model, path, vocabulary)
        if model.report.output.frame_size != len(self.vocabulary):
            sizes = (
                f"{len(self.vocabulary):,} entries, and the language model scores {model.report.output.frame_size:,}"
            )
            raise Error(f"the vocabulary has {sizes}", place=vocabulary or path)
        self._index = {name: index for index, name in reversed(list(enumerate(self.vocabulary)))}
        self._model, self._batch_tokens, self._ids = _scoring_last_frame(model), batch_tokens, list[int]()
        self._cache: OrderedDict[History, NDArray[np.float32]] = OrderedDict()
        self._most_cached = max(16, _CACHE_BYTES // (4 * len(self.vocabulary) + 1024))
        self.start: History = (self._index[_END],)

    def use(self, names: Sequence[str]) -> None:
        self._ids = [self._index.get(name, self._index[_UNKNOWN]) for name in names]

    def advance(self, history: History, index: int) -> tuple[History, float]:
        """The next state and the score. The index -1 is the sentence's end."""
        own = self._index[_END] if index < 0 else self._ids[index]
        if history not in self._cache:
            self._compute([history])
        return (*history, own)[-_LONGEST_HISTORY:], float(self._cache[history][own])

    def prefetch(self, sentences: Iterable[Sequence[int]]) -> None:
        """Score in batches what follows each of these."""
        ids = ((*self.start, *(self._ids[index] for index in own[-_LONGEST_HISTORY:])) for own in sentences)
        histories = list(dict.fromkeys(own[-_LONGEST_HISTORY:] for own in ids))[: self._most_cached]
        for history in filter(self._cache.__contains__, histories):
            self._cache.move_to_end(history)
        self._compute([history for history in histories if history not in self._cache])

    @torch.no_grad()
    def _compute(self, histories: list[History]) -> None:
        for length, group in groupby(sorted(histories, key=len), len):
            alike, size = list(group), max(1, self._batch_tokens // length)
            for batch in (alike[start : start + size] for start in range(0, len(alike), size)):
                scores = self._model(torch.tensor(batch)[None, None])[0, :, -1].log_softmax(dim=1)
                self._cache.update(zip(batch, map(np.array, scores.numpy()), strict=True))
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
