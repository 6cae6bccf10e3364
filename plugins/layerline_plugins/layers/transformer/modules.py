"""Flashlight's transformer block."""

import math

import torch
from torch.nn import functional

from layerline import Frames, State

from ..attention.modules import SelfAttention
from ..normalisation.modules import LayerNorm
from ..weighted.modules import Linear
from .layer_drop import LayerDrop


class Transformer(torch.nn.Module):
    def __init__(self, attention: SelfAttention, mlp: int, dropout: float, layerdrop: float, pre_norm: bool) -> None:
        super().__init__()
        size, bias = attention.output.outputs, attention.output.bias is not None
        self.attention = attention
        self.norm1 = LayerNorm((0,))
        self.linear1 = Linear(size, mlp, bias, gain=1)
        self.linear2 = Linear(mlp, size, bias, gain=1)
        self.norm2 = LayerNorm((0,))
        self.layerdrop = LayerDrop(layerdrop)
        self.dropout, self.pre_norm = dropout, pre_norm

    def forward(self, x: torch.Tensor, frames: Frames | None = None, state: State | None = None) -> torch.Tensor:
        kept = self.layerdrop()
        x = self._add_branch(x, self.attention(x, frames, state), self.norm1, kept)
        hidden = functional.dropout(functional.relu(self.linear1(x)), self.dropout, self.training)
        return self._add_branch(x, self.linear2(hidden), self.norm2, kept)

    def _add_branch(self, x: torch.Tensor, branch: torch.Tensor, norm: LayerNorm, kept: float) -> torch.Tensor:
        # Whatever its name says, Flashlight's pre-norm follows the branch.
        y: torch.Tensor = x.add(norm(branch), alpha=kept) if self.pre_norm else norm(x.add(branch, alpha=kept))
        return y


def draw_as_cpc(block: Transformer) -> None:
    attention = block.attention
    glorot = math.sqrt(6 / (attention.query.inputs + attention.query.outputs))
    for linear in (attention.query, attention.key, attention.value):
        linear.draw(0.707 * glorot, math.sqrt(1 / linear.inputs))
    attention.output.draw(glorot, 0)
    for linear in (block.linear1, block.linear2):
        linear.draw(math.sqrt(3 / linear.inputs), math.sqrt(1 / linear.inputs))
