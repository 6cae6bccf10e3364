"""The Conformer block, on `(1, batch, time, features)`."""

import torch
from torch.nn import functional

from layerline import Frames, Window
from layerline_plugins.blocks import Convolution, LayerDrop, LayerNorm, Linear, SelfAttention


class FeedForward(torch.nn.Module):
    def __init__(self, size: int, mlp: int, dropout: float) -> None:
        super().__init__()
        self.norm = LayerNorm((0,), size)
        self.linear1 = Linear(size, mlp, bias=False, gain=1)
        self.dropout = torch.nn.Dropout(dropout)
        self.linear2 = Linear(mlp, size, bias=False, gain=1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y: torch.Tensor = self.linear2(self.dropout(functional.silu(self.linear1(self.norm(x)))))
        return y


class ConvolutionBranch(torch.nn.Module):
    def __init__(self, size: int, kernel: int, gated: bool) -> None:
        super().__init__()
        self.gated = gated
        self.norm1 = LayerNorm((0,), size).requires_grad_(gated)
        self.conv1 = Linear(size, 2 * size, bias=False, gain=1).requires_grad_(gated)
        self.depthwise = Convolution(size, size, Window(kernel, pad=kernel // 2), groups=size)
        self.norm2 = LayerNorm((0,), size)
        self.conv2 = Linear(size, size, bias=False, gain=1)

    def forward(self, x: torch.Tensor, frames: Frames | None) -> torch.Tensor:
        if self.gated:
            x = functional.glu(self.conv1(self.norm1(x)))
        x = self.depthwise((frames.filled(x) if frames else x).permute(1, 3, 0, 2)).permute(2, 0, 3, 1)
        y: torch.Tensor = self.conv2(functional.silu(self.norm2(x)))
        return y


class ConformerBlock(torch.nn.Module):
    def __init__(
        self, size: int, mlp: int, heads: int, context: int, kernel: int, dropout: float, layerdrop: float, rasr: bool
    ) -> None:
        super().__init__()
        self.rasr = rasr
        self.ff1 = FeedForward(size, mlp, dropout)
        self.attention_norm = LayerNorm((0,), size)
        self.attention = SelfAttention(size, heads, context, dropout)
        self.conv = ConvolutionBranch(size, kernel, gated=not rasr)
        self.ff2 = FeedForward(size, mlp, dropout)
        self.norm = LayerNorm((0,), size)
        self.dropout = torch.nn.Dropout(dropout)
        self.layerdrop = LayerDrop(layerdrop)

    def forward(self, x: torch.Tensor, frames: Frames | None = None) -> torch.Tensor:
        kept = self.layerdrop()
        x = self._add_branch(x, self.ff1(x), 0.5 * kept)
        x = self._add_branch(x, self.attention(self.attention_norm(x), frames), kept)
        x = self._add_branch(x, self.conv(x, frames), kept)
        y: torch.Tensor = self.norm(self._add_branch(x, self.ff2(x), 0.5 * kept))
        return y

    def _add_branch(self, x: torch.Tensor, branch: torch.Tensor, factor: float) -> torch.Tensor:
        branch = self.dropout(branch)
        return x.add(x + branch if self.rasr else branch, alpha=factor)
