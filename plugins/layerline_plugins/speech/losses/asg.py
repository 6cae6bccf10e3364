"""The auto segmentation criterion: the score of all paths, less that of the paths that spell the target."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F

from ...training import Loss, PathSearch
from ..decoding.viterbi import Viterbi

_BLOCK_FRAMES = 24
# Below this, exp gives numbers so small that the processor slows down on them.
_NEGLIGIBLE = -60.0


class ASG(Loss):
    """`transitions[to, from]` is learned, and starts with the option `transdiag` on its diagonal."""

    # Every frame costs the square of this, in training and in decoding.
    most_classes = 4096

    def __init__(self, classes: int, flags: Mapping[str, object]) -> None:
        super().__init__(classes, flags)
        self.transitions = torch.nn.Parameter(float(str(flags.get("transdiag", "")).strip() or 0) * torch.eye(classes))

    def unscaled(
        self, emissions: torch.Tensor, lengths: torch.Tensor, targets: torch.Tensor, target_lengths: torch.Tensor
    ) -> torch.Tensor:
        inside = torch.arange(emissions.shape[1], device=emissions.device) < lengths[:, None]
        # Both sums change alike when a frame's scores are shifted, so each frame's best becomes 0.
        scores = torch.where(inside[:, :, None], emissions, 0).double()
        scores = scores - scores.detach().amax(dim=2, keepdim=True)
        transitions = self.transitions.double()
        transitions = transitions - transitions.detach().max()
        targets = targets if targets.shape[1] else F.pad(targets, (0, 1))
        spelling = _spelling_paths(scores, transitions, lengths, targets, target_lengths)
        losses = _all_paths(scores, transitions, lengths) - spelling
        return torch.where((target_lengths > 0) & (target_lengths <= lengths), losses, torch.inf).to(emissions.dtype)

    def best_path(self, emissions: torch.Tensor) -> list[int]:
        return self.search().push(emissions, last=True)

    def search(self) -> PathSearch:
        return Viterbi(self.transitions)

    def transition_scores(self) -> torch.Tensor:
        return self.transitions

    def early_targets(self, targets: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        """Each target spread evenly over its utterance's frames."""
        lengths = lengths.to(targets.device)[:, None]
        frames = torch.arange(int(lengths.max()), device=targets.device)
        places = frames * (targets >= 0).sum(dim=1, keepdim=True) // lengths
        return torch.where(frames < lengths, targets.gather(1, places.clamp(max=targets.shape[1] - 1)), -1)


def _all_paths(scores: torch.Tensor, transitions: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    """The log of the sum over all paths, by the forward and backward recursions on probabilities."""
    weights, moves = scores.exp(), transitions.exp()
    frames = torch.arange(scores.shape[1], device=scores.device)
    inside = frames < lengths[:, None]
    with torch.no_grad():
        backwards = torch.where(inside, lengths[:, None] - 1 - frames, frames)[:, :, None].expand_as(scores)
        before, after = _arrivals(torch.stack([weights, weights.gather(1, backwards)]), torch.stack([moves.T, moves]))
        earlier, later = F.normalize(before * weights, p=1, dim=2, eps=0), after.gather(1, backwards)
    arriving = F.pad(F.linear(earlier[:, :-1], moves), (0, 0, 1, 0), value=1) * weights
    total = torch.where(inside, arriving.sum(dim=2).log(), 0).sum(dim=1)
    # At any frame the sum is `later` times `arriving`, up to a factor, so this has the gradient of the recursion.
    by_frame = torch.where(inside, (later * arriving).sum(dim=2).log(), 0).sum(dim=1)
    return total.detach() + (by_frame - by_frame.detach())


def _arrivals(weights: torch.Tensor, moves: torch.Tensor) -> torch.Tensor:
    """For weights `(2, B, T, N)`, the share of all earlier paths that arrives at each class of each frame.

    Blocks of frames run side by side, each from the end of the block before it, until those ends stay the same. Every
    round makes one more block exact, but a path soon forgets its start, so a few rounds serve for any length.
    """
    _, rows, frames, classes = weights.shape
    size = min(frames, _BLOCK_FRAMES)
    blocks = F.pad(weights, (0, 0, 0, -frames % size), value=1).view(2, -1, size, classes).movedim(2, 0).contiguous()
    starts = weights.new_ones(2, rows, blocks.shape[2] // rows, classes)
    for _ in range(starts.shape[2]):
        states = [starts.view(2, -1, classes)]
        for frame in blocks:
            state = torch.bmm(states[-1] * frame, moves)
            states.append(state.div_(state.sum(dim=2, keepdim=True)))
        ends = F.pad(states.pop().view_as(starts)[:, :, :-1], (0, 0, 1, 0), value=1)
        if torch.allclose(ends, starts, rtol=1e-9, atol=0, equal_nan=True):
            break
        starts = ends
    return torch.stack(states, dim=2).view(2, rows, -1, classes)[:, :, :frames]


def _spelling_paths(
    scores: torch.Tensor,
    transitions: torch.Tensor,
    lengths: torch.Tensor,
    targets: torch.Tensor,
    target_lengths: torch.Tensor,
) -> torch.Tensor:
    """The log of the sum over the paths that spell the target.

    A path is the frames at which it moves to the next token, and what it scores in between is a difference of running
    sums. So one cumulative log-sum-exp for each token covers all frames.
    """
    rows, frames, _ = scores.shape
    stays = transitions.diagonal()
    running = F.pad((scores + stays).cumsum(dim=1), (0, 0, 1, 0)).transpose(1, 2).flatten(1)
    last, spare = (target_lengths - 1).clamp(min=0), (lengths - target_lengths).clamp(min=0)
    places = torch.arange(1, targets.shape[1], device=scores.device)
    # The token at place p starts at frame p + delay. `gains` is what a path gains by changing to it there.
    starts = (places[:, None] + torch.arange(int(spare.max()) + 1, device=scores.device)).clamp(max=frames)
    old, new = (
        running.gather(1, (tokens[:, :, None] * (frames + 1) + starts).flatten(1)).view(rows, *starts.shape)
        for tokens in (targets[:, :-1], targets[:, 1:])
    )
    gains: torch.Tensor = _DelayedSums.apply(old - new, last, spare)  # type: ignore[no-untyped-call]
    changes = transitions[targets[:, 1:], targets[:, :-1]] - stays[targets[:, 1:]]
    whole = running.gather(1, targets.gather(1, last[:, None]) * (frames + 1) + lengths[:, None])[:, 0]
    return whole - stays[targets[:, 0]] + torch.where(places <= last[:, None], changes, 0).sum(dim=1) + gains


class _DelayedSums(torch.autograd.Function):
    """Log-sum-exp of the sums of `gains[place, delay]` over `places` places, for delays that rise up to `most`."""

    @staticmethod
    def forward(ctx: Any, gains: torch.Tensor, places: torch.Tensor, most: torch.Tensor) -> torch.Tensor:
        rows, count, delays = gains.shape
        sums = gains.new_zeros(count + 1, rows, delays)
        for earlier, gain, out in zip(sums, gains.unbind(1), sums[1:], strict=False):
            torch.logcumsumexp(earlier + gain, dim=1, out=out)
        ctx.save_for_backward(gains, sums, places, most)
        return sums[places, torch.arange(rows), most]

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        gains, sums, places, most = ctx.saved_tensors
        rows, count, delays = gains.shape
        total = sums[places, torch.arange(rows), most]
        ends = gains.new_zeros(rows, delays).masked_fill(torch.arange(delays).to(most) > most[:, None], -torch.inf)
        beyond = (torch.arange(count).to(places)[:, None] >= places)[:, :, None]
        # With the delays reversed, what follows a place is a cumulative sum too.
        reversed_gains = gains.transpose(0, 1).masked_fill(beyond, -torch.inf).flip(2)
        later = ends = ends.flip(1)
        for place in reversed(range(count)):
            reversed_gains[place] += later
            later = torch.where(beyond[place], ends, reversed_gains[place].logcumsumexp(dim=1))
        shares = (sums[:-1] + reversed_gains.flip(2) - total[:, None]).clamp(min=_NEGLIGIBLE).exp()
        return shares.transpose(0, 1) * gradient[:, None, None], None, None
