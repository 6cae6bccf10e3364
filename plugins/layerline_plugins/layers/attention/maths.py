"""The one attention, which every keyword uses."""

from collections.abc import Callable

import torch
from torch.nn import functional

from layerline import Frames, Growing, Observed, Shared, State, positions_of

KeysAndValues = tuple[torch.Tensor, torch.Tensor]


class Attention(torch.nn.Module):
    """Weighs values by the products of queries and keys. A subclass says in `forward` where those come from.

    Queries, keys and values are `(batch, heads, time, head size)`. Keys and values may have fewer heads, each of which
    serves a group of adjacent heads of queries. With a `window`, a query sees only keys that are fewer frames away.
    """

    def __init__(self, heads: int, dropout: float = 0, *, causal: bool = False, window: int = 0) -> None:
        super().__init__()
        self.heads, self.dropout, self.causal, self.window = heads, dropout, causal, window
        self.keys, self.values = Growing(), Growing()

    def extra_repr(self) -> str:
        return f"heads={self.heads}, causal={self.causal}"

    def _split(self, x: torch.Tensor, heads: int | None = None) -> torch.Tensor:
        """From `(batch, time, size)` to `(batch, heads, time, head size)`."""
        heads = heads or self.heads
        return torch.unflatten(x, 2, (heads, x.shape[2] // heads)).transpose(1, 2)

    def _with_past(self, keys: torch.Tensor, values: torch.Tensor, state: State | None) -> KeysAndValues:
        return self.keys.append(state, keys), self.values.append(state, values)

    def _mask(
        self, queries: torch.Tensor, keys: int, frames: Frames | None, state: State | None, bias: torch.Tensor | None
    ) -> torch.Tensor | None:
        """Which keys each query sees: as booleans or, with a `bias` for the scores, as that with the others at -inf."""
        seen = frames.real[:, None, None, :] if frames else None
        if self.causal or self.window:
            positions = positions_of(state, queries.shape[2], queries.device)[:, None, :, None]
            places = torch.arange(keys, device=queries.device)
            near = places <= (positions if self.causal else positions + (self.window - 1))
            near = near & (places > positions - self.window) if self.window else near
            seen = near if seen is None else seen & near
        return seen if bias is None else bias if seen is None else bias.masked_fill(~seen, -torch.inf)

    def _mix(
        self, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, mask: torch.Tensor | None
    ) -> torch.Tensor:
        """The weighted values `(batch, time, size)` for queries that are scaled already."""
        dropout = self.dropout if self.training else 0
        if (groups := self.heads // keys.shape[1]) == 1:
            return _joined(functional.scaled_dot_product_attention(queries, keys, values, mask, dropout, scale=1))
        # The queries of a group count as those of one head, so that its keys are read once and never copied.
        frames, grouped = queries.shape[2], torch.unflatten(queries, 1, (keys.shape[1], groups)).flatten(2, 3)
        if mask is not None:
            mask = torch.cat([mask.expand(-1, -1, frames, -1)] * groups, 2)
        y = functional.scaled_dot_product_attention(grouped, keys, values, mask, dropout, scale=1)
        return torch.unflatten(y, 2, (groups, frames)).permute(0, 3, 1, 2, 4).flatten(2)

    def _mix_causally(self, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        """`_mix` for a whole utterance with no other mask. It needs no memory for each pair of frames."""
        dropout, is_grouped = self.dropout if self.training else 0, keys.shape[1] != self.heads
        return _joined(
            functional.scaled_dot_product_attention(
                queries, keys, values, None, dropout, is_causal=True, scale=1, enable_gqa=is_grouped
            )
        )


class MemoryAttention(Attention):
    """Attention to another tensor than the input. A search can tap its `weights`, `(batch, time, heads, frames)`."""

    def __init__(self, heads: int, dropout: float = 0, *, causal: bool = False) -> None:
        super().__init__(heads, dropout, causal=causal)
        self.memory, self.weights = Shared(), Observed()

    def _attend(
        self,
        queries: torch.Tensor,
        source: torch.Tensor,
        project: Callable[[], KeysAndValues],
        frames: Frames | None,
        state: State | None,
        bias: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """`project` makes the keys and values of `source`, whose padding `frames` describes."""
        is_shared = state is not None and state.is_constant(source)
        keys, values = self.memory.once(state, project) if is_shared else self._with_past(*project(), state)
        mask, sizes = self._mask(queries, keys.shape[2], frames, state, bias), (queries.shape[0], queries.shape[2])
        if is_shared:
            # All rows read one memory, so their queries count as those of one row.
            queries, mask = _as_one_row(queries), None if mask is None else _as_one_row(mask)
        if self.weights.is_wanted(state):
            scores = queries @ keys.transpose(2, 3)
            if mask is not None:
                scores = scores.masked_fill(~mask, -torch.inf) if mask.dtype == torch.bool else scores + mask
            weights = scores.softmax(dim=3)
            self.weights.write(state, weights.transpose(1, 2).reshape(*sizes, self.heads, keys.shape[2]))
            y = _joined(weights @ values)
        else:
            y = self._mix(queries, keys, values, mask)
        return torch.unflatten(y[0], 0, sizes) if is_shared else y


def shifted_by_row(scores: torch.Tensor, keys: int) -> torch.Tensor:
    """Scores for each query and distance to scores for each query and key: row `i` moves left through a reshape."""
    count, width = scores.shape[2:]
    shifted = scores.flatten(2).narrow(2, count - 1, count * (width - 1))
    return torch.unflatten(shifted, 2, (count, width - 1)).narrow(3, 0, keys)


def _joined(x: torch.Tensor) -> torch.Tensor:
    return x.transpose(1, 2).flatten(2)


def _as_one_row(x: torch.Tensor) -> torch.Tensor:
    return x.transpose(0, 1).flatten(1, 2)[None]
