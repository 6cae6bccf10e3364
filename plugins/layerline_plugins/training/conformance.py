"""The kit's check on losses."""

import torch

from layerline import Entry

from .criteria.loss import Loss

_CLASSES, _FRAMES = 6, (12, 7)


def check_loss(entry: Entry) -> None:
    """A loss with a decoder needs a model, so only its constructor is tried."""
    loss: Loss = entry.load()(_CLASSES, {}).eval()
    if loss.has_decoder:
        return
    emissions = torch.randn(2, _FRAMES[0], _CLASSES, generator=torch.Generator().manual_seed(0), requires_grad=True)
    targets = torch.tensor([[1], [3]] if loss.classifies else [[1, 2, 0], [3, 1, -1]])
    targets = torch.ones(2, 1, _CLASSES) if loss.regresses else targets
    losses = loss(emissions, torch.tensor(_FRAMES), targets)
    if losses.shape != (2,) or not losses.isfinite().all():
        raise AssertionError(f"it must give one finite loss for each of 2 rows, and gives {losses.tolist()}")
    alone = loss(emissions[1:, : _FRAMES[1]], torch.tensor(_FRAMES[1:]), targets[1:, :2])
    if not torch.allclose(alone, losses[1:], rtol=1e-4):
        raise AssertionError("a padded row does not have the loss that it has alone; leave out what lies past a length")
    gradient = torch.autograd.grad(losses.sum(), emissions)[0] if losses.requires_grad else torch.zeros(1)
    if not (gradient.any() and gradient.isfinite().all()):
        raise AssertionError("no finite gradient reaches the emissions")
