"""Frames to emissions, in batches on the model itself or one at a time on a backend."""

from collections.abc import Iterator, Sequence

import torch

import layerline
from layerline import Model

# Compiling takes seconds and then saves about a third, so it pays only when plain PyTorch has this much to do.
_START_UP_OPERATIONS = 2e12
_START_UP_FRAMES = 3000


class Encoder:
    def __init__(self, model: Model, backend: str, precision: str, batch_size: int, batch_frames: int) -> None:
        self.model = model
        self.device = layerline.device_of(model)
        self.runs_module = backend in ("auto", "torch") and precision == "fp32"
        """Whether the backend and precision are those of the PyTorch module, so that nothing must be compiled."""
        self._batch_size, self._batch_frames = batch_size, batch_frames
        self._may_compile = backend == "auto" and self.device.type == "cpu"
        self._runner = None if self.runs_module else layerline.compile(model, backend, precision)

    def compile_if_worthwhile(self, frames: float) -> None:
        """Under `auto`, compile the model if that pays off for so many input frames."""
        outputs = frames / (self.model.report.stride or 1) - _START_UP_FRAMES
        if self._may_compile and not self._runner and 2 * self.model.report.params * outputs > _START_UP_OPERATIONS:
            self._runner = layerline.compile(self.model, "auto")

    def emissions(self, utterances: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """Each `(T, NFEAT)` to `(T', NLABEL)`."""
        if self._runner:
            return [torch.from_numpy(self._runner.rows(features)) for features in utterances]
        found: dict[int, torch.Tensor] = {}
        with layerline.Evaluation(self.model) as model, torch.no_grad():
            for batch in self._batches([len(features) for features in utterances]):
                padded = torch.nn.utils.rnn.pad_sequence([utterances[i] for i in batch], batch_first=True)
                rows, lengths = model.encode(padded.to(self.device), [len(utterances[i]) for i in batch])
                found |= {i: row[:n] for i, row, n in zip(batch, rows.cpu(), lengths.tolist(), strict=True)}
        return [found[i] for i in range(len(utterances))]

    def _batches(self, lengths: list[int]) -> Iterator[list[int]]:
        waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
        while waiting:
            size = max(1, min(self._batch_size, self._batch_frames // lengths[waiting[-1]]))
            yield waiting[-size:]
            del waiting[-size:]
