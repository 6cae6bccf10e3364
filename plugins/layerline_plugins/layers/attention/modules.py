"""Where each keyword takes its queries, keys and values from. All work on `(1, batch, time, size)`."""

from collections.abc import Sequence

import torch
from torch.nn import functional

from layerline import Frames, State

from ..normalisation.modules import RMSNorm
from ..weighted.modules import Linear, like
from .maths import Attention, KeysAndValues, MemoryAttention, shifted_by_row
from .rotary import Rotary


class SelfAttention(Attention):
    """Multi-head attention to the input itself. With a `context` it has Flashlight's relative positions.

    Queries are divided by the root of the head's size, or multiplied by `scale`. A subclass may override `placed`.
    With a `norm_epsilon`, each head's queries and keys go through an RMS norm before they get their positions.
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
        kv_heads: int | None = None,
        head_size: int | None = None,
        output_bias: bool | None = None,
        window: int = 0,
        norm_epsilon: float | None = None,
        rotary: Rotary | None = None,
    ) -> None:
        super().__init__(heads, dropout, causal=causal, window=window)
        self.head_size, self.kv_heads, self.context = head_size or size // heads, kv_heads or heads, context
        self.scale = self.head_size**-0.5 if scale is None else scale
        self.query, self.key, self.value = (
            Linear(size, count * self.head_size, bias, gain=1) for count in (heads, self.kv_heads, self.kv_heads)
        )
        self.output = Linear(heads * self.head_size, size, bias if output_bias is None else output_bias, gain=1)
        self.query_norm, self.key_norm = (
            None if norm_epsilon is None else RMSNorm(self.head_size, epsilon=norm_epsilon) for _ in range(2)
        )
        self.rotary = rotary
        self.positions = torch.nn.Parameter(torch.empty(2 * context - 1, self.head_size)) if context else None
        if self.positions is not None:
            torch.nn.init.uniform_(self.positions, -0.1, 0.1)

    def placed(self, x: torch.Tensor, start: int | torch.Tensor) -> torch.Tensor:
        """Queries or keys, `(batch, heads, time, head size)`, marked with their positions from `start` on.

        `start` is 0 for a whole utterance. In a step it has a number for each row, as `(batch, 1)`.
        """
        return x if self.rotary is None else self.rotary(x, start)

    def forward(self, x: torch.Tensor, frames: Frames | None = None, state: State | None = None) -> torch.Tensor:
        x, start = (frames.filled(x) if frames else x)[0], 0 if state is None else state.position
        queries, keys = self._split(self.query(x)), self._split(self.key(x), self.kv_heads)
        if self.query_norm and self.key_norm:
            queries, keys = self.query_norm(queries), self.key_norm(keys)
        keys, values = self._with_past(self.placed(keys, start), self._split(self.value(x), self.kv_heads), state)
        queries, bias = self._with_relative_scores(self.placed(queries, start) * self.scale, keys.shape[2], start)
        if self.causal and state is None and bias is None and not self.window:
            mixed = self._mix_causally(queries, keys, values)
        else:
            # Under a causal mask a real frame never sees the padding, which comes after it.
            mask = self._mask(queries, keys.shape[2], None if self.causal else frames, state, bias)
            mixed = self._mix(queries, keys, values, mask)
        y: torch.Tensor = self.output(mixed)
        return y[None]

    def _with_relative_scores(
        self, queries: torch.Tensor, keys: int, start: int | torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor | None]:
        """The queries for the keys, and what each query scores for its distance to each key."""
        if self.positions is None:
            return queries, None
        count = queries.shape[2]
        rows = torch.arange(count + keys, device=queries.device) + (self.context - count)
        rows = (rows - start)[:, None] if isinstance(start, torch.Tensor) else rows
        within = rows.clamp(0, 2 * self.context - 2)
        table = torch.where((rows == within)[..., None], functional.embedding(within, like(self.positions, queries)), 0)
        return queries, shifted_by_row(queries @ table.transpose(-2, -1), keys)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, context={self.context}"


class RelativeAttention(SelfAttention):
    """Self-attention with the relative positions of Transformer-XL."""

    def __init__(self, size: int, heads: int, bias: bool, dropout: float) -> None:
        super().__init__(size, heads, dropout=dropout, bias=bias)
        self.size = size
        self.distance = Linear(size, size, bias=False, gain=1)
        self.content_bias = torch.nn.Parameter(torch.zeros(heads, size // heads))
        self.distance_bias = torch.nn.Parameter(torch.zeros(heads, size // heads))

    def _with_relative_scores(
        self, queries: torch.Tensor, keys: int, start: int | torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor | None]:
        device = queries.device
        rates = 1 / 10000 ** (torch.arange(0, self.size, 2, device=device, dtype=torch.float32) / self.size)
        angles = (keys - 1 - torch.arange(2 * keys, device=device)).float()[:, None] * rates
        sinusoids = like(torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1), queries)
        for_keys, for_distances = (
            queries + like(bias, queries)[:, None] * self.scale for bias in (self.content_bias, self.distance_bias)
        )
        distances = self._split(self.distance(sinusoids[None]))
        return for_keys, shifted_by_row(for_distances @ distances.transpose(2, 3), keys)


class CrossAttention(MemoryAttention):
    """Multi-head attention whose keys and values are maps of a memory."""

    def __init__(
        self, size: int, heads: int, head_size: int, dropout: float, *, causal: bool, bias: bool, output_bias: bool
    ) -> None:
        super().__init__(heads, dropout, causal=causal)
        self.head_size = head_size
        self.query, self.key, self.value = (Linear(size, heads * head_size, bias, gain=1) for _ in range(3))
        self.output = Linear(heads * head_size, size, output_bias, gain=1)

    def forward(
        self,
        x: torch.Tensor,
        memory: torch.Tensor,
        input_frames: Sequence[Frames | None] = (None, None),
        state: State | None = None,
    ) -> torch.Tensor:
        frames = input_frames[1]

        def project() -> KeysAndValues:
            rows = (frames.filled(memory) if frames else memory)[0]
            return self._split(self.key(rows)), self._split(self.value(rows))

        queries = self._split(self.query(x[0])) * self.head_size**-0.5
        y: torch.Tensor = self.output(self._attend(queries, memory, project, frames, state))
        return y[None]


class PlainAttention(MemoryAttention):
    """Attention with no maps: it is given its keys and values."""

    def __init__(self, heads: int, scale: float | None) -> None:
        super().__init__(heads)
        self.scale = scale

    def forward(
        self,
        x: torch.Tensor,
        keys: torch.Tensor,
        values: torch.Tensor,
        window: torch.Tensor | None = None,
        input_frames: Sequence[Frames | None] = (None, None),
        state: State | None = None,
    ) -> torch.Tensor:
        def project() -> KeysAndValues:
            return self._split(keys[0]), self._split(values[0])

        scale, bias = (x.shape[3] // self.heads) ** -0.5 if self.scale is None else self.scale, None
        if window is not None:
            centre, sharpness, first, end = like(window[0], x)[:, None].split(1, 3)
            places = like(torch.arange(keys.shape[2], device=x.device), x)
            bias = -sharpness * (places - centre) ** 2 - 10000 * like((places < first) | (places >= end), x)
        return self._attend(self._split(x[0] * scale), keys, project, input_frames[1], state, bias)[None]
