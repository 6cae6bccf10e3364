"""Mamba-2's layer, on `(1, batch, time, features)`."""

import math

import torch
from torch.nn import functional

from layerline import Carried, State
from layerline_plugins.blocks import Linear, like

# A step mostly has one frame, which a captured program pads to two chunks.
_CHUNK, _CHUNK_IN_STEPS = 64, 16
_FIRST_STEPS = 0.001, 0.1


class SelectiveStateSpace(torch.nn.Module):
    def __init__(
        self,
        size: int,
        heads: int,
        head_size: int,
        state: int,
        groups: int,
        kernel: int,
        bias: bool,
        conv_bias: bool,
        epsilon: float,
    ) -> None:
        super().__init__()
        self.heads, self.head_size, self.groups, self.state_size = heads, head_size, groups, state
        self.kernel, self.epsilon, self.inner, self.keys = kernel, epsilon, heads * head_size, groups * state
        convolved = self.inner + 2 * self.keys
        self.input = Linear(size, self.inner + convolved + heads, bias, gain=1)
        self.convolution = torch.nn.Conv1d(convolved, convolved, kernel, groups=convolved, bias=conv_bias)
        steps = torch.empty(heads).uniform_(*map(math.log, _FIRST_STEPS)).exp()
        self.step_bias = torch.nn.Parameter(steps.expm1().log())
        self.log_rate = torch.nn.Parameter(torch.arange(1.0, heads + 1).log())
        self.skip = torch.nn.Parameter(torch.ones(heads))
        self.gain = torch.nn.Parameter(torch.ones(self.inner))
        self.output = Linear(self.inner, size, bias, gain=1)
        self.recent, self.memory = Carried(), Carried()

    def forward(self, x: torch.Tensor, state: State | None = None) -> torch.Tensor:
        gate, mixed, steps = self.input(x[0]).split([self.inner, self.inner + 2 * self.keys, self.heads], dim=2)
        values, keys, queries = self._convolved(mixed, state).split([self.inner, self.keys, self.keys], dim=2)
        # Decays are summed over many frames, so the scan is in float32 under mixed precision too.
        wide = torch.promote_types(x.dtype, torch.float32)
        values = torch.unflatten(values, 2, (self.heads, self.head_size)).to(wide)
        keys, queries = (torch.unflatten(part, 2, (self.groups, self.state_size)).to(wide) for part in (keys, queries))
        steps = functional.softplus(steps.to(wide) + like(self.step_bias, values))
        before = self.memory.read(state, values.new_zeros(x.shape[1], self.heads, self.head_size, self.state_size))
        decays = -steps * like(self.log_rate, values).exp()
        y, after = _scan(values * steps[..., None], decays, keys, queries, before, _CHUNK_IN_STEPS if state else _CHUNK)
        self.memory.write(state, after)
        y = (y + values * like(self.skip, values)[:, None]).flatten(2) * functional.silu(gate)
        grouped = torch.unflatten(y, 2, (self.groups, self.inner // self.groups))
        y = functional.rms_norm(grouped, grouped.shape[3:], eps=self.epsilon).flatten(2) * like(self.gain, y)
        result: torch.Tensor = self.output(like(y, x))
        return result[None]

    def _convolved(self, x: torch.Tensor, state: State | None) -> torch.Tensor:
        past = self.kernel - 1
        frames = torch.cat([self.recent.read(state, x.new_zeros(x.shape[0], past, x.shape[2])), x], dim=1)
        self.recent.write(state, frames.narrow(1, x.shape[1], past))
        taps, bias = like(self.convolution.weight, x)[:, 0], self.convolution.bias
        y = frames.narrow(1, 0, x.shape[1]) * taps[:, 0]
        for tap in range(1, self.kernel):
            y = y + frames.narrow(1, tap, x.shape[1]) * taps[:, tap]
        return functional.silu(y if bias is None else y + like(bias, x))


def _scan(
    values: torch.Tensor,
    decays: torch.Tensor,
    keys: torch.Tensor,
    queries: torch.Tensor,
    before: torch.Tensor,
    chunk: int,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Each frame's `memory @ query`, and the last memory, where `memory = exp(decay) * memory + outer(value, key)`.

    `values` are `(batch, time, heads, size)`, and keys and queries `(batch, time, groups, state)`. The frames are cut
    into chunks. Within one this is attention with decaying weights, and so it is from chunk to chunk.
    """
    time, heads, groups = values.shape[1], values.shape[2], keys.shape[2]
    # A captured program needs a fixed length of chunk, and its exporter would take a lone chunk to be fixed too.
    is_captured = torch.compiler.is_compiling()
    length = chunk if is_captured else min(time, chunk)
    chunks = time // length + 2 if is_captured else math.ceil(time / length)

    def chunked(x: torch.Tensor, each: int) -> torch.Tensor:
        """To `(batch, groups, heads of a group or 1, chunks, length, size)`. Padding neither decays nor writes."""
        padded = functional.pad(x, (0, 0, 0, 0, 0, chunks * length - time))
        return padded.view(x.shape[0], chunks, length, groups, each, x.shape[3]).permute(0, 3, 4, 1, 2, 5)

    values, decays = chunked(values, heads // groups), chunked(decays[..., None], heads // groups)[..., 0]
    keys, queries, within = chunked(keys, 1), chunked(queries, 1), _decay_between(decays)
    y = (queries @ keys.transpose(4, 5) * within) @ values
    written = (values * within[..., -1, :, None]).transpose(4, 5) @ keys
    memories = torch.cat([torch.unflatten(before, 1, (groups, -1))[:, :, :, None], written], dim=3)
    memories = _decay_between(functional.pad(decays.sum(dim=4), (1, 0))) @ memories.flatten(4)
    memories = torch.unflatten(memories, 4, before.shape[2:])
    y = y + queries @ memories[:, :, :, :-1].transpose(4, 5) * decays.cumsum(dim=4).exp()[..., None]
    y = y.permute(0, 3, 4, 1, 2, 5).flatten(3, 4).flatten(1, 2)
    return y.narrow(1, 0, time), memories[:, :, :, -1].flatten(1, 2)


def _decay_between(decays: torch.Tensor) -> torch.Tensor:
    """At `[..., i, j]`, the share of what step j wrote that is left after step i. It is 0 where j is later."""
    places = torch.arange(decays.shape[-1], device=decays.device)
    # The difference of two running sums would lose the small terms.
    sums = torch.where(places[:, None] > places, decays[..., None], 0).cumsum(dim=-2)
    return torch.where(places[:, None] >= places, sums.exp(), 0)
