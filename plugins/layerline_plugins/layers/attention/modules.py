"""Attention, plain or with Flashlight's relative positions."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from layerline import Frames

from ..weighted.modules import Linear, like


class Headed(torch.nn.Module):
    """The base of attention with several heads."""

    heads: int
    only_assigns_carry = True

    def _split(self, x: torch.Tensor) -> torch.Tensor:
        """From `(batch, time, size)` to `(batch, heads, time, head size)`."""
        return torch.unflatten(x, 2, (self.heads, x.shape[2] // self.heads)).transpose(1, 2)


class SelfAttention(Headed):
    """Multi-head attention on `(1, batch, time, size)`. With `context` 0 it has no relative positions.

    Queries are divided by the root of the head's size, or multiplied by `scale`. A subclass may override `placed`.
    """

    def __init__(
        self,
        size: int,
        heads: int,
        context: int = 0,
        dropout: float = 0,
        *,
        causal: bool = False,
        bias: bool = False,
        scale: float | None = None,
    ) -> None:
        super().__init__()
        self.heads, self.head_size = heads, size // heads
        self.context, self.dropout, self.causal = context, dropout, causal
        self.scale = self.head_size**-0.5 if scale is None else scale
        inner = heads * self.head_size
        self.query, self.key, self.value = (Linear(size, inner, bias, gain=1) for _ in range(3))
        self.output = Linear(inner, size, bias, gain=1)
        self.positions = torch.nn.Parameter(torch.empty(2 * context - 1, self.head_size)) if context else None
        if self.positions is not None:
            torch.nn.init.uniform_(self.positions, -0.1, 0.1)

    def placed(self, x: torch.Tensor, start: int) -> torch.Tensor:
        """Queries or keys, `(batch, heads, time, head size)`, marked with their positions from `start` on."""
        return x

    def forward(
        self, x: torch.Tensor, frames: Frames | None = None, carry: dict[str, Any] | None = None
    ) -> torch.Tensor:
        x = (frames.filled(x) if frames else x)[0]
        past = carry["keys"].shape[2] if carry else 0
        queries = self.placed(self._split(self.query(x)), past) * self.scale
        keys, values = self.placed(self._split(self.key(x)), past), self._split(self.value(x))
        if carry:
            keys, values = torch.cat([carry["keys"], keys], 2), torch.cat([carry["values"], values], 2)
        if carry is not None:
            carry.update(keys=keys, values=values)

        # Under a causal mask a real frame never sees the padding, which comes after it.
        seen = frames.real[:, None, None, :] if frames else None
        if self.causal:
            numbers = torch.arange(keys.shape[2], device=x.device)
            seen = numbers <= numbers[past:, None]
        mask = seen
        if self.positions is not None:
            mask = self._relative_scores(queries, like(self.positions, queries), keys.shape[2])
            mask = mask if seen is None else mask.masked_fill(~seen, -torch.inf)
        dropout = self.dropout if self.training else 0
        mixed = functional.scaled_dot_product_attention(queries, keys, values, mask, dropout, scale=1)
        y: torch.Tensor = self.output(mixed.transpose(1, 2).flatten(2))
        return y[None]

    def select_rows(self, carry: dict[str, Any], rows: torch.Tensor) -> None:
        carry.update(keys=carry["keys"][rows], values=carry["values"][rows])

    def _relative_scores(self, queries: torch.Tensor, positions: torch.Tensor, keys: int) -> torch.Tensor:
        """Score each query against every distance, then shift row `i` left by `i` through a reshape."""
        count = queries.shape[2]
        width = count + keys
        rows = torch.arange(width, device=queries.device) + (self.context - keys)
        within = rows.clamp(0, 2 * self.context - 2)
        table = torch.where((rows == within)[:, None], functional.embedding(within, positions), 0)
        scores = (queries @ table.t()).flatten(2).narrow(2, count - 1, count * (width - 1))
        return torch.unflatten(scores, 2, (count, width - 1)).narrow(3, 0, keys)

    def extra_repr(self) -> str:
        return f"heads={self.heads}, context={self.context}, causal={self.causal}"


class MultiHeadAttention(Headed):
    """Attention on `(1, batch, time, size)`, to itself or to a memory of that layout."""

    def __init__(self, size: int, heads: int, dropout: float, causal: bool) -> None:
        super().__init__()
        self.heads, self.dropout, self.causal = heads, dropout, causal
        self.query, self.key, self.value, self.output = (Linear(size, size, gain=1) for _ in range(4))

    def forward(
        self,
        x: torch.Tensor,
        memory: torch.Tensor | None = None,
        input_frames: Sequence[Frames | None] = (None,),
        carry: dict[str, Any] | None = None,
    ) -> torch.Tensor:
        frames, past = input_frames[-1], carry["count"] if carry else 0
        keys, values = self._keys_and_values(x if memory is None else memory, frames, carry)
        seen = frames.real[:, None, None, :] if frames else None
        if self.causal:
            steps, columns = (torch.arange(n, device=x.device) for n in (x.shape[2], keys.shape[2]))
            earlier = columns <= steps[:, None] + past
            seen = earlier if seen is None else seen & earlier
        if carry is not None:
            carry.update(count=past + x.shape[2], has_memory=memory is not None)
        # The hypotheses of a search share one memory, so their queries count as those of one row.
        rows = x[0].flatten(0, 1)[None] if carry and len(keys) == 1 and not self.causal else x[0]
        dropout = self.dropout if self.training else 0
        mixed = functional.scaled_dot_product_attention(self._split(self.query(rows)), keys, values, seen, dropout)
        y: torch.Tensor = self.output(mixed.transpose(1, 2).flatten(2))
        return y.view(x.shape) if carry else y[None]

    def select_rows(self, carry: dict[str, Any], rows: torch.Tensor) -> None:
        if len(carry["keys"]) > 1 or not carry["has_memory"]:
            carry.update(keys=carry["keys"][rows], values=carry["values"][rows])

    def _keys_and_values(
        self, source: torch.Tensor, frames: Frames | None, carry: dict[str, Any] | None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        # A stream gives a constant memory as the same tensor each time, and a moving one as its new frames.
        if carry and carry["source"] is source:
            return carry["keys"], carry["values"]
        rows = (frames.filled(source) if frames else source)[0]
        keys, values = self._split(self.key(rows)), self._split(self.value(rows))
        if carry:
            keys = torch.cat([carry["keys"].expand(len(keys), -1, -1, -1), keys], 2)
            values = torch.cat([carry["values"].expand(len(keys), -1, -1, -1), values], 2)
        if carry is not None:
            carry.update(source=source, keys=keys, values=values)
        return keys, values

    def extra_repr(self) -> str:
        return f"heads={self.heads}, causal={self.causal}"


class Attention(Headed):
    """Attention with no weights of its own. In a stream, `carry["peaks"]` has the frame that each step weighs most."""

    def __init__(self, heads: int, scale: float | None) -> None:
        super().__init__()
        self.heads, self.scale = heads, scale

    def forward(
        self,
        x: torch.Tensor,
        keys: torch.Tensor,
        values: torch.Tensor,
        window: torch.Tensor | None = None,
        input_frames: Sequence[Frames | None] = (None, None),
        carry: dict[str, Any] | None = None,
    ) -> torch.Tensor:
        # The hypotheses of a search share one memory, so their queries count as those of one row.
        is_shared = carry is not None and keys.shape[1] == 1
        rows, frames = x[0].flatten(0, 1)[None] if is_shared else x[0], input_frames[1]
        scale = (x.shape[3] // self.heads) ** -0.5 if self.scale is None else self.scale
        scores = self._split(rows * scale) @ self._split(keys[0]).transpose(2, 3)
        if window is not None:
            centre, sharpness, first, end = (window[0].reshape(1, -1, 4) if is_shared else window[0])[:, None].split(
                1, 3
            )
            places = like(torch.arange(keys.shape[2], device=x.device), scores)
            scores = (
                scores - sharpness * (places - centre) ** 2 - 10000 * like((places < first) | (places >= end), scores)
            )
        if frames:
            scores = scores.masked_fill(~frames.real[:, None, None, :], -torch.inf)
        weights = scores.softmax(dim=3)
        y = (weights @ self._split(values[0])).transpose(1, 2).flatten(2)
        if carry is None:
            return y[None]
        carry["peaks"] = weights.sum(dim=1).argmax(dim=2).view(x.shape[1:3])
        return y.reshape(*x.shape[:3], -1)

    def select_rows(self, carry: dict[str, Any], rows: torch.Tensor) -> None:
        carry["peaks"] = carry["peaks"][rows]


class LayerDrop(torch.nn.Module):
    """Gives the factor for a block's branches: in training it is 0 with the chance `p`, and otherwise 1.

    The branches still run, so that every weight has a gradient on every process of a distributed run.
    """

    def __init__(self, p: float) -> None:
        super().__init__()
        self.p = p

    def forward(self) -> float:
        return 0.0 if self.training and self.p and torch.rand((), device="cpu") < self.p else 1.0

    def __call__(self) -> float:
        # Tools such as torchinfo hook into every module, and expect a tensor of it.
        return self.forward()
