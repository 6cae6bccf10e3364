"""PyTorch's recurrent layers on `(1, time, batch, features)`."""

import copy
from typing import Any

import torch
from torch.nn.utils import rnn

from layerline import Frames

from ..weighted.modules import like


class Recurrent(torch.nn.Module):
    def __init__(self, cells: torch.nn.RNNBase) -> None:
        super().__init__()
        self.rnn = cells
        self.bidirectional = cells.bidirectional

    def forward(
        self, x: torch.Tensor, frames: Frames | None = None, carry: dict[str, Any] | None = None
    ) -> torch.Tensor:
        y: torch.Tensor
        if frames and self.bidirectional:
            packed = rnn.pack_padded_sequence(x[0], frames.lengths, enforce_sorted=False)
            y, _ = rnn.pad_packed_sequence(self._run(x, packed)[0])
        elif carry is not None:
            y, carry["state"] = self._run(x, x[0], carry.get("state"))
        else:
            y, _ = self._run(x, x[0])
        return y[None]

    def select_rows(self, carry: dict[str, Any], rows: torch.Tensor) -> None:
        state = carry["state"]
        carry["state"] = tuple(own[:, rows] for own in state) if isinstance(state, tuple) else state[:, rows]

    def _run(self, x: torch.Tensor, *arguments: Any) -> Any:
        if all(weight.dtype == x.dtype for weight in self.rnn.parameters()):
            return self.rnn(*arguments)
        weights = {name: like(weight, x) for name, weight in self.rnn.named_parameters()}
        # The call swaps the weights in, which other threads must not see.
        cells = copy.copy(self.rnn)
        cells._parameters = dict(cells._parameters)
        return torch.func.functional_call(cells, weights, arguments)
