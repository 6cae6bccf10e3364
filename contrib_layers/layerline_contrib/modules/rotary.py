"""An attention block with rotary positions, on `(1, batch, time, features)`."""

import torch

from layerline import Frames, State
from layerline_plugins.blocks import Linear, SelfAttention, like

from .rms_norm import RootMeanSquare


class RotaryAttention(SelfAttention):
    frequencies: torch.Tensor

    def __init__(self, size: int, heads: int, dropout: float, causal: bool, base: float) -> None:
        super().__init__(size, heads, dropout=dropout, causal=causal)
        pairs = self.head_size // 2
        self.register_buffer("frequencies", base ** (-torch.arange(pairs) / pairs), persistent=False)

    def placed(self, x: torch.Tensor, start: int | torch.Tensor) -> torch.Tensor:
        positions = torch.arange(x.shape[2], device=x.device) + start
        angles = positions.float()[..., None, :, None] * self.frequencies
        cosines, sines = like(angles.cos(), x), like(angles.sin(), x)
        first, second = x.chunk(2, 3)
        return torch.cat([first * cosines - second * sines, first * sines + second * cosines], 3)


class RotaryBlock(torch.nn.Module):
    def __init__(self, size: int, mlp: int, heads: int, dropout: float, causal: bool, base: float) -> None:
        super().__init__()
        self.norm1 = RootMeanSquare(size)
        self.attention = RotaryAttention(size, heads, dropout, causal, base)
        self.norm2 = RootMeanSquare(size)
        self.linear1 = Linear(size, mlp, bias=False, gain=1)
        self.linear2 = Linear(mlp, size, bias=False, gain=1)
        self.dropout = torch.nn.Dropout(dropout)

    def forward(self, x: torch.Tensor, frames: Frames | None = None, state: State | None = None) -> torch.Tensor:
        x = x + self.dropout(self.attention(self.norm1(x), frames, state))
        y: torch.Tensor = x + self.dropout(self.linear2(torch.nn.functional.gelu(self.linear1(self.norm2(x)))))
        return y
