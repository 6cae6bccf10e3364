"""The auto segmentation criterion: the score of all paths, less that of the paths that spell the target."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F

from ..flags import FlagValues
from .loss import Loss, PathSearch
from .viterbi import Viterbi

_NEVER = -1e30
# Multiplying matrices costs the cube of the classes for each frame. Above this many, a step for each frame is cheaper.
_MOST_CLASSES_FOR_PRODUCTS = 48


class ASG(Loss):
    """`transitions[to, from]` is learned. Sums over paths are in double precision."""

    def __init__(self, classes: int, flags: Mapping[str, object]) -> None:
        super().__init__(classes, flags)
        self.transitions = torch.nn.Parameter(FlagValues(flags).number("transdiag", 0) * torch.eye(classes))

    def unscaled(
        self, emissions: torch.Tensor, lengths: torch.Tensor, targets: torch.Tensor, target_lengths: torch.Tensor
    ) -> torch.Tensor:
        inside = torch.arange(emissions.shape[1], device=emissions.device) < lengths[:, None]
        # Both sums change alike when a frame's scores are shifted, so each frame's best becomes 0.
        scores = torch.where(inside[:, :, None], emissions, 0).double()
        scores = scores - scores.detach().amax(dim=2, keepdim=True)
        transitions = self.transitions.double()
        transitions = transitions - transitions.detach().max()
        every_path = _by_products if self.classes <= _MOST_CLASSES_FOR_PRODUCTS else _by_steps
        spelling = _spelling_paths(scores, transitions, lengths, targets, target_lengths)
        losses = every_path(scores.exp(), transitions.exp(), inside) - spelling
        return torch.where(target_lengths > 0, losses, torch.inf).to(emissions.dtype)

    def best_path(self, emissions: torch.Tensor) -> list[int]:
        return self.search().push(emissions, last=True)

    def search(self) -> PathSearch:
        return Viterbi(self.transitions)


def stretched(targets: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    """Targets `(B, L)` spread evenly over each utterance's frames, for the first `linseg` updates."""
    lengths = lengths.to(targets.device)[:, None]
    frames = torch.arange(int(lengths.max()), device=targets.device)
    places = frames * (targets >= 0).sum(dim=1, keepdim=True) // lengths
    return torch.where(frames < lengths, targets.gather(1, places.clamp(max=targets.shape[1] - 1)), -1)


def _by_products(weights: torch.Tensor, moves: torch.Tensor, inside: torch.Tensor) -> torch.Tensor:
    """The log of the sum over all paths. Each frame is a matrix, and neighbours are multiplied until one is left."""
    identity = torch.eye(len(moves), dtype=moves.dtype, device=moves.device)
    steps = torch.where(inside[:, 1:, None, None], weights[:, 1:, :, None] * moves, identity)
    state, logarithm = weights[:, 0, :, None], weights.new_zeros(len(weights))
    while count := steps.shape[1]:
        if count % 2:
            first, steps = steps.split([1, count - 1], dim=1)
            state = first[:, 0] @ state
            scale = state.detach().sum(dim=(1, 2), keepdim=True)
            state, logarithm = state / scale, logarithm + scale.log().flatten()
        earlier, later = steps.unflatten(1, (count // 2, 2)).unbind(2)
        steps = later @ earlier
        scale = steps.detach().sum(dim=(2, 3), keepdim=True)
        steps, logarithm = steps / scale, logarithm + scale.log().sum(dim=(1, 2, 3))
    return logarithm + state.sum(dim=(1, 2)).log()


def _by_steps(weights: torch.Tensor, moves: torch.Tensor, inside: torch.Tensor) -> torch.Tensor:
    state, *later = weights.unbind(1)
    logarithm = weights.new_zeros(len(weights))
    for frame, present in zip(later, inside[:, 1:, None].unbind(1), strict=True):
        state = torch.where(present, F.linear(state, moves) * frame, state)
        scale = state.detach().sum(dim=1)
        state, logarithm = state / scale[:, None], logarithm + scale.log()
    return logarithm + state.sum(dim=1).log()


def _spelling_paths(
    scores: torch.Tensor,
    transitions: torch.Tensor,
    lengths: torch.Tensor,
    targets: torch.Tensor,
    target_lengths: torch.Tensor,
) -> torch.Tensor:
    """The log of the sum over the paths that spell the target, by PyTorch's CTC kernel.

    Each place of the target is a class of its own, and the blank is never taken. A path that spends n frames at a
    place stays there n - 1 times, so that score goes into every frame and is taken off once. It moves on exactly once.
    """
    targets = F.pad(targets, (0, 1))
    places = torch.arange(targets.shape[1], device=targets.device)
    stays = transitions[targets, targets]
    moves = F.pad(transitions[targets[:, 1:], targets[:, :-1]], (1, 0))
    once = torch.where(places < target_lengths[:, None], moves - stays, 0).sum(dim=1)
    by_place = scores.gather(2, targets[:, None].expand(-1, scores.shape[1], -1)) + stays[:, None]
    # The kernel's gradient is right only for normalised scores, so the normaliser is added back afterwards.
    normalised = F.pad(by_place, (0, 1), value=_NEVER).log_softmax(dim=2)
    inside = torch.arange(scores.shape[1], device=scores.device) < lengths[:, None]
    normaliser = torch.where(inside, by_place[:, :, 0] - normalised[:, :, 0], 0).sum(dim=1)
    cost = F.ctc_loss(
        normalised.transpose(0, 1), places.expand_as(targets), lengths, target_lengths, len(places), "none"
    )
    return once + normaliser - cost
