"""Skips a whole block at random."""

import torch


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
