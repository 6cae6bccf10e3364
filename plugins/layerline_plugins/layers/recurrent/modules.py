"""PyTorch's recurrent layers on `(1, time, batch, features)`."""

import copy
from typing import Any

import torch
from torch.nn.utils import rnn

from layerline import Carried, Frames, State

from ..weighted.modules import like


class Recurrent(torch.nn.Module):
    def __init__(self, cells: torch.nn.RNNBase) -> None:
        super().__init__()
        self.rnn = cells
        self.bidirectional = cells.bidirectional
        self.hidden, self.cell = Carried(), Carried()

    def forward(self, x: torch.Tensor, frames: Frames | None = None, state: State | None = None) -> torch.Tensor:
        y: torch.Tensor
        if frames and self.bidirectional:
            y = self._run_both_ways(x, frames)
        elif state is None:
            y, _ = self._run(x, x[0])
        else:
            y = self._step(x, state)
        return y[None]

    def _run_both_ways(self, x: torch.Tensor, frames: Frames) -> torch.Tensor:
        # PyTorch would sort the rows on the CPU, and copy their order to the device.
        order = frames.real.sum(dim=1).argsort(descending=True)
        packed = rnn.pack_padded_sequence(x[0].index_select(1, order), frames.lengths.sort(descending=True).values)
        return rnn.pad_packed_sequence(self._run(x, packed)[0])[0].index_select(1, order.argsort())

    def _step(self, x: torch.Tensor, state: State) -> torch.Tensor:
        is_lstm = isinstance(self.rnn, torch.nn.LSTM)
        slots = (self.hidden, self.cell) if is_lstm else (self.hidden,)
        zeros = x.new_zeros(x.shape[2], self.rnn.num_layers, self.rnn.hidden_size)
        before = tuple(slot.read(state, zeros).transpose(0, 1).contiguous() for slot in slots)
        y, after = self._run(x, x[0], before if is_lstm else before[0])
        for slot, value in zip(slots, after if is_lstm else (after,), strict=True):
            slot.write(state, value.transpose(0, 1))
        return torch.as_tensor(y)

    def _run(self, x: torch.Tensor, *arguments: Any) -> Any:
        if all(weight.dtype == x.dtype for weight in self.rnn.parameters()):
            return self.rnn(*arguments)
        weights = {name: like(weight, x) for name, weight in self.rnn.named_parameters()}
        # The call swaps the weights in, which other threads must not see.
        cells = copy.copy(self.rnn)
        cells._parameters = dict(cells._parameters)
        return torch.func.functional_call(cells, weights, arguments)
