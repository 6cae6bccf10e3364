"""Tables for token ids, and positions."""

import itertools
import math

from ..archive import Archive
from ..arrays import Array
from ..lines import Line, unusual
from ..writing import ours


def embedding(archive: Archive) -> Line:
    archive.version("Embedding")
    (table,) = archive.exactly(1, archive.unary_base())
    size, tokens = archive.i32(), archive.i32()
    return Line("E", {"size": size, "tokens": tokens}, {"weight": table.shaped(tokens, size)})


def adaptive_embedding(archive: Archive) -> Line:
    archive.version("AdaptiveEmbedding")
    parameters = archive.unary_base()
    size, cutoffs, divisor = archive.i32(), tuple(archive.many(archive.i32)), archive.f32()
    archive.exactly(2 * len(cutoffs), parameters)
    weights = {}
    for band, (start, end) in enumerate(itertools.pairwise((0, *cutoffs))):
        table, projection = parameters[2 * band : 2 * band + 2]
        width = table.shape[2]
        weights[f"tables.{band}.weight"] = table.transposed(end - start, width)
        weights[f"projections.{band}.weight"] = projection.transposed(size, width)
    return Line("ADAPTIVEE", {"size": size, "cutoffs": cutoffs, "divisor": divisor}, weights)


def adaptive_softmax(archive: Archive) -> Line:
    archive.version("AdaptiveSoftMax")
    parameters = archive.unary_base()
    cutoffs, divisor = tuple(archive.many(archive.i32)), archive.f32()
    head, *maps = archive.exactly(2 * len(cutoffs) - 1, parameters)
    size = head.shape[2]
    weights = {"head.weight": head.transposed(cutoffs[0] + len(cutoffs) - 1, size)}
    for band, (start, end) in enumerate(itertools.pairwise(cutoffs)):
        projection, tail = maps[2 * band : 2 * band + 2]
        weights[f"projections.{band}.weight"] = projection.transposed(width := projection.shape[3], size)
        weights[f"tails.{band}.weight"] = tail.transposed(end - start, width)
    return Line(ours("ADAPTIVESM", archive._plugins), {"size": size, "cutoffs": cutoffs, "divisor": divisor}, weights)


def _base_of_positions(archive: Archive) -> list[Array]:
    """The base became `Module` in October 2023. As a `Container`, it has two empty lists after that."""
    if not archive.has_shapes or "Container" not in archive._versions:
        return archive.container_base()[0]
    parameters = archive.module_base()
    if archive._next_is((bytes(16),)):
        archive._take(16)
    return parameters


def position_embedding(archive: Archive) -> Line:
    archive.version("PositionEmbedding")
    (table,) = archive.exactly(1, _base_of_positions(archive))
    longest, size = table.shape[2:]
    settings = {"size": size, "max_length": longest, "dropout": archive.f64()}
    return Line("POSEMB", settings, {"weight": table.shaped(longest, size)})


def sinusoidal_positions(archive: Archive) -> Line:
    halves = archive.version("SinusoidalPositionEmbedding", newest=1) == 0
    archive.exactly(0, _base_of_positions(archive))
    size, scale = archive.i32(), archive.f64()
    # The line computes its own waves, so they must be the stored ones.
    frequencies = archive.values(archive.array().shaped(size // 2 if halves else size))
    for index, frequency in enumerate(frequencies):
        if not math.isclose(frequency, 10000 ** (-2 * (index if halves else index // 2) / size), rel_tol=1e-3):
            raise archive.refusal("the setting frequencies does not hold those of SINPOSEMB")
    for index, phase in enumerate([] if halves else archive.values(archive.array().shaped(size))):
        if not abs((phase - index * math.pi / 2 + 1) % 2 - 1) < 0.01:
            raise archive.refusal("the setting phases does not hold those of SINPOSEMB")
    return Line("SINPOSEMB", {"size": size, "scale": scale, **unusual(halves=(halves, False))})
