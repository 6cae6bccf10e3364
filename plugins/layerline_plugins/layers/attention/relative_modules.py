"""Attention with the relative positions of Transformer-XL."""

import torch
from torch.nn import functional

from layerline import Frames

from ..weighted.modules import Linear, like
from .modules import Headed


class RelativeAttention(Headed):
    """Attention on `(1, batch, time, size)`."""

    def __init__(self, size: int, heads: int, bias: bool, dropout: float) -> None:
        super().__init__()
        self.size, self.heads, self.dropout = size, heads, dropout
        self.query, self.key, self.value, self.output = (Linear(size, size, bias, gain=1) for _ in range(4))
        self.distance = Linear(size, size, bias=False, gain=1)
        self.content_bias = torch.nn.Parameter(torch.zeros(heads, size // heads))
        self.distance_bias = torch.nn.Parameter(torch.zeros(heads, size // heads))

    def forward(self, x: torch.Tensor, frames: Frames | None = None) -> torch.Tensor:
        x = (frames.filled(x) if frames else x)[0]
        queries, keys, values = (self._split(own(x)) for own in (self.query, self.key, self.value))
        scale = (self.size // self.heads) ** -0.5
        scores = self._distance_scores((queries + like(self.distance_bias, x)[:, None]) * scale)
        if frames:
            scores = scores.masked_fill(~frames.real[:, None, None, :], -torch.inf)
        queries, dropout = queries + like(self.content_bias, x)[:, None], self.dropout if self.training else 0
        mixed = functional.scaled_dot_product_attention(queries, keys, values, scores, dropout)
        y: torch.Tensor = self.output(mixed.transpose(1, 2).flatten(2))
        return y[None]

    def _distance_scores(self, queries: torch.Tensor) -> torch.Tensor:
        """Score each query against every distance, then shift row `i` left by `i` through a reshape."""
        count, device = queries.shape[2], queries.device
        rates = 1 / 10000 ** (torch.arange(0, self.size, 2, device=device, dtype=torch.float32) / self.size)
        angles = (count - 1 - torch.arange(2 * count, device=device)).float()[:, None] * rates
        sinusoids = like(torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1), queries)
        scores = queries @ self._split(self.distance(sinusoids[None])).transpose(2, 3)
        shifted = scores.flatten(2).narrow(2, count - 1, count * (2 * count - 1))
        return torch.unflatten(shifted, 2, (count, 2 * count - 1)).narrow(3, 0, count)

    def extra_repr(self) -> str:
        return f"heads={self.heads}"
