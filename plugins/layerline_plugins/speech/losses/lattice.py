"""The sum over a transducer's alignments."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F

# Minus infinity would give gradients that are not numbers.
IMPOSSIBLE = -1e30


def total_scores(
    scores: torch.Tensor, moves: Sequence[tuple[int, int]], frames: torch.Tensor, labels: torch.Tensor
) -> torch.Tensor:
    """Each row's log-probability of all the paths from frame 0 with no label to its `frames` with its `labels`.

    A move takes so many frames, and 0 or 1 labels. `scores` is `(B, T, L + 1, moves)`, for making each from each place,
    and is `IMPOSSIBLE` past a row's frames. A path's last move takes no label. The sum goes along the diagonals, since
    each move leads to a later one.
    """
    rows, length, places, _ = scores.shape
    device, last = scores.device, frames + labels
    takes_frames, takes_label = torch.tensor(moves, device=device).T
    ends = torch.arange(length, device=device)[:, None] + takes_frames >= frames[:, None, None]
    scores = scores.masked_fill((ends & takes_label.bool())[:, :, None], IMPOSSIBLE)
    counts = torch.arange(places, device=device)
    times = torch.arange(length + places - 1, device=device)[:, None] - counts
    outside = (times < 0) | (times >= length)
    diagonals = scores[:, times.clamp(0, length - 1), counts].masked_fill(outside[:, :, None], IMPOSSIBLE)
    nowhere = scores.new_full((rows, places), IMPOSSIBLE)
    reached, leaving = [nowhere.masked_fill(counts == 0, 0)], []
    for number, diagonal in enumerate(diagonals.unbind(1), 1):
        leaving.append((reached[-1][:, :, None] + diagonal).unbind(2))
        arriving = [
            F.pad(leaving[source][index], (label, -label), value=IMPOSSIBLE) if label else leaving[source][index]
            for index, (duration, label) in enumerate(moves)
            if (source := number - duration - label) >= 0
        ]
        reached.append(torch.stack([nowhere, *arriving]).logsumexp(dim=0))
    totals = torch.stack(reached, dim=1)[torch.arange(rows, device=device), last, labels]
    return totals.masked_fill(totals < IMPOSSIBLE / 2, -torch.inf)
