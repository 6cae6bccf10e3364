"""An attention block with rotary positions, on `(1, batch, time, features)`."""

import torch

from layerline import Frames, State
from layerline_plugins.blocks import Linear, RMSNorm, Rotary, SelfAttention


class RotaryBlock(torch.nn.Module):
    def __init__(self, size: int, mlp: int, heads: int, dropout: float, causal: bool, base: float) -> None:
        super().__init__()
        self.norm1 = RMSNorm(size)
        self.attention = SelfAttention(size, heads, dropout=dropout, causal=causal, rotary=Rotary(size // heads, base))
        self.norm2 = RMSNorm(size)
        self.linear1 = Linear(size, mlp, bias=False, gain=1)
        self.linear2 = Linear(mlp, size, bias=False, gain=1)
        self.dropout = torch.nn.Dropout(dropout)

    def forward(self, x: torch.Tensor, frames: Frames | None = None, state: State | None = None) -> torch.Tensor:
        x = x + self.dropout(self.attention(self.norm1(x), frames, state))
        y: torch.Tensor = x + self.dropout(self.linear2(torch.nn.functional.gelu(self.linear1(self.norm2(x)))))
        return y
