"""A sparse mixture of experts, on `(1, batch, time, features)`."""

from collections.abc import Callable

import torch
from torch.nn import functional

from layerline import LayerError, checks
from layerline_plugins.blocks import Linear, like

Map = Callable[[torch.Tensor], torch.Tensor]


def _gated(x: torch.Tensor, gate: Map, up: Map, down: Map) -> torch.Tensor:
    return down(functional.silu(gate(x)) * up(x))


class Expert(torch.nn.Module):
    def __init__(self, size: int, inner: int) -> None:
        super().__init__()
        self.gate, self.up = (Linear(size, inner, bias=False, gain=1) for _ in range(2))
        self.down = Linear(inner, size, bias=False, gain=1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return _gated(x, self.gate, self.up, self.down)


class Mixture(torch.nn.Module):
    """Each pair of a frame and one of its experts is a job. An expert does all of its jobs in one product."""

    def __init__(self, size: int, inner: int, experts: int, chosen: int, renormalise: bool) -> None:
        super().__init__()
        self.chosen, self.renormalise = chosen, renormalise
        self.router = Linear(size, experts, bias=False, gain=1)
        self.experts = torch.nn.ModuleList(Expert(size, inner) for _ in range(experts))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        frames = x.flatten(0, 2)
        shares, choices = self.router(frames).softmax(dim=1).topk(self.chosen)
        shares = shares / shares.sum(dim=1, keepdim=True) if self.renormalise else shares
        jobs = frames[:, None].expand(-1, self.chosen, -1).flatten(0, 1)
        results = (self._by_expert if checks.can_read(x) else self._in_tiles)(jobs, choices.flatten())
        mixed: torch.Tensor = (torch.unflatten(results, 0, shares.shape) * shares[:, :, None]).sum(dim=1)
        return mixed.view(x.shape)

    def _by_expert(self, jobs: torch.Tensor, choices: torch.Tensor) -> torch.Tensor:
        ranked, order = choices.sort(stable=True)
        experts, counts = ranked.unique_consecutive(return_counts=True)
        groups = zip(experts.tolist(), jobs[order].split(counts.tolist()), strict=True)
        return torch.cat([self.experts[expert](group) for expert, group in groups])[order.argsort()]

    def _in_tiles(self, jobs: torch.Tensor, choices: torch.Tensor) -> torch.Tensor:
        """The same where no size may depend on a value, as in a captured program or a CUDA graph.

        Each expert's jobs fill whole tiles of one size, and each tile is multiplied by the weights of its expert. There
        are at most twice as many tiles as experts, and no more than there are jobs.
        """
        count, experts = jobs.shape[0], len(self.experts)
        tile, tiles = count // experts + 2, torch.sym_min(count, 2 * experts)
        is_for = (choices[:, None] == torch.arange(experts, device=jobs.device)).long()
        tiles_of = torch.div(is_for.sum(dim=0) + (tile - 1), tile, rounding_mode="floor")
        ends = tiles_of.cumsum(dim=0)
        slots = (is_for * ((ends - tiles_of) * tile + is_for.cumsum(dim=0) - 1)).sum(dim=1)
        sources = slots.new_zeros(tiles * tile).scatter(0, slots, torch.arange(count, device=jobs.device))
        owners = (torch.arange(tiles, device=jobs.device)[:, None] >= ends).long().sum(dim=1).clamp(max=experts - 1)

        def tiled(name: str) -> Map:
            maps = [expert.get_submodule(name) for expert in self.experts]
            if not all(isinstance(each, torch.nn.Linear) for each in maps):
                raise LayerError("the experts have adapters; merge them into the weights first")
            weights = torch.stack([like(each.get_parameter("weight"), jobs).T for each in maps])
            return lambda rows: rows @ weights.index_select(0, owners)

        rows = torch.unflatten(jobs.index_select(0, sources), 0, (tiles, tile))
        return _gated(rows, *map(tiled, ("gate", "up", "down"))).flatten(0, 1).index_select(0, slots)
