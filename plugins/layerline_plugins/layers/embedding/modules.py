"""Tables of vectors for token ids and for positions."""

import math
from typing import Any

import torch
from torch.nn import functional

from layerline import LayerError, State, checks, positions_of

from ..prepared import Prepared
from ..weighted.modules import Linear, like


def _checked_ids(x: torch.Tensor, tokens: int) -> torch.Tensor:
    checks.assert_same_dtype_in([(x, "ids")], checks.integer_dtypes)
    if checks.can_read(x):
        for extreme in map(int, x.aminmax()):
            if not 0 <= extreme < tokens:
                raise LayerError(f"the ids must be from 0 to {tokens - 1}, and the input holds {extreme}")
    return x[0].long()


class Embedding(Prepared, torch.nn.Embedding):
    """A table that was loaded as 16-bit floats still gives float32, until the whole module is cast."""

    output_type: torch.Tensor

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.register_buffer("output_type", torch.empty(0), persistent=False)

    def reset_parameters(self) -> None:
        bound = math.sqrt(1 / self.embedding_dim)
        torch.nn.init.uniform_(self.weight, -bound, bound)

    def prepared(self, x: torch.Tensor) -> torch.Tensor:
        return _checked_ids(x, self.num_embeddings)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        vectors = functional.embedding(x if self.is_adapted else self.prepared(x), self.weight)
        return vectors.to(torch.promote_types(vectors.dtype, self.output_type.dtype))


class AdaptiveEmbedding(torch.nn.Module):
    def __init__(self, bands: list[tuple[int, int]], size: int) -> None:
        super().__init__()
        self.counts = [ids for ids, _ in bands]
        self.tables = torch.nn.ModuleList()
        self.projections = torch.nn.ModuleList()
        for ids, width in bands:
            table, projection = torch.nn.Embedding(ids, width), Linear(width, size, bias=False)
            torch.nn.init.normal_(table.weight, std=math.sqrt(1 / width))
            projection.draw(math.sqrt(6 / (width + size)), 0)
            self.tables.append(table)
            self.projections.append(projection)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        ids, bands = _checked_ids(x, sum(self.counts)), []
        for count, table, projection in zip(self.counts, self.tables, self.projections, strict=True):
            own = ids.clamp(0, count - 1)
            bands.append(projection(torch.where((own == ids)[..., None], table(own), 0)))
            ids = ids - count
        total: torch.Tensor = sum(bands[1:], bands[0])
        return total


class AdaptiveSoftmax(torch.nn.Module):
    def __init__(self, size: int, first: int, bands: list[tuple[int, int]]) -> None:
        super().__init__()
        self.first, self.head = first, Linear(size, first + len(bands), bias=False)
        self.projections = torch.nn.ModuleList(Linear(size, width, bias=False) for _, width in bands)
        self.tails = torch.nn.ModuleList(Linear(width, ids, bias=False) for ids, width in bands)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        head = self.head(x).log_softmax(dim=3)
        tails = (
            head.narrow(3, self.first + band, 1) + tail(projection(x)).log_softmax(dim=3)
            for band, (projection, tail) in enumerate(zip(self.projections, self.tails, strict=True))
        )
        return torch.cat([head.narrow(3, 0, self.first), *tails], dim=3)


class PositionEmbedding(torch.nn.Module):
    def __init__(self, longest: int, size: int, dropout: float, offset: int = 0) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.empty(offset + longest, size))
        torch.nn.init.uniform_(self.weight, -0.1, 0.1)
        self.dropout, self.offset = dropout, offset

    def forward(self, x: torch.Tensor, state: State | None = None) -> torch.Tensor:
        vectors = like(functional.embedding(positions_of(state, x.shape[2], x.device), self.weight[self.offset :]), x)
        return x + (functional.dropout(vectors.expand_as(x), self.dropout) if self.training else vectors)


class SinusoidalPositions(torch.nn.Module):
    frequencies: torch.Tensor
    phases: torch.Tensor

    def __init__(self, size: int, scale: float, halves: bool) -> None:
        super().__init__()
        self.scale = scale
        feature = torch.arange(size, dtype=torch.float32)
        pair = feature % (size // 2) if halves else feature // 2
        phases = feature // (size // 2) * (math.pi / 2) if halves else feature * (math.pi / 2) % 2
        self.register_buffer("frequencies", 10000 ** (-2 * pair / size), persistent=False)
        self.register_buffer("phases", phases, persistent=False)

    def forward(self, x: torch.Tensor, state: State | None = None) -> torch.Tensor:
        angles = positions_of(state, x.shape[2], x.device).float()[:, :, None] * self.frequencies + self.phases
        return self.scale * x + like(torch.sin(angles), x)
