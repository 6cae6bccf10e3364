"""Sequences and residual blocks, and the names that their layers' weights get."""

import itertools
from collections.abc import Iterable

from layerline import part_name

from ..archive import Archive
from ..arrays import Array
from ..lines import Holder, Line, Setting

_IDENTITY = Line("ACT", {"name": "identity"})


def sequential(archive: Archive) -> Line:
    archive.version("Sequential")
    return Holder(
        "", lines=tuple(line for child in archive.container_base()[1] for line in _lines_or_repeated_block(child))
    )


def residual(archive: Archive) -> Line:
    archive.version("Residual")
    children = [_lines_or_repeated_block(child) or (_IDENTITY,) for child in archive.container_base()[1]]
    arrivals = dict(archive.many(lambda: (archive.i32(), dict(archive.many(lambda: (archive.i32(), archive.i32()))))))
    scales = dict(archive.many(lambda: (archive.i32(), archive.f32())))
    projections = set(archive.many(archive.i32))
    used = sorted(index for sources in arrivals.values() for index in sources.values() if index != -1)
    if used != sorted(projections) or not projections <= set(range(len(children))):
        raise archive.damaged("the projections of a residual block are not those of its skips")
    if unjoined := [point for point, scale in scales.items() if scale != 1 and not arrivals.get(point)]:
        raise archive.refusal(f"the setting scale is given before layer {unjoined[0] + 1}, where no skip ends")

    own = [lines for index, lines in enumerate(children) if index not in projections]
    layers = [line for lines in own for line in lines]
    # A Sequential is one layer in the file and several here, which moves the points after it.
    points = [0, *itertools.accumulate(map(len, own))]
    skips = []
    for end, sources in sorted(arrivals.items()):
        for start, index in sorted(sources.items()):
            if not 0 <= start < end < len(points):
                raise archive.damaged(f"a skip goes from {start} to {end + 1} in a block of {len(own)} layers")
            scale = scales.pop(end, 1)
            skips.append(_skip(points[start], points[end] + 1, scale, children[index] if index != -1 else ()))
    weights = weights_of(layers) | {name: array for skip in skips for name, array in skip.weights.items()}
    return Holder("RES", {"layers": len(layers), "skips": len(skips)}, weights, (*layers, *skips))


def weights_of(lines: Iterable[Line], prefix: str = "") -> dict[str, Array]:
    """The weights of layers that follow each other."""
    named = (
        line.weights_under(prefix + part_name(line.token.rpartition(":")[2], index)) for index, line in enumerate(lines)
    )
    return {name: array for weights in named for name, array in weights.items()}


def lines_in(line: Line) -> tuple[Line, ...]:
    """The lines of a Sequential, or any other line by itself."""
    return line.lines if isinstance(line, Holder) and not line.token else (line,)


def _lines_or_repeated_block(child: Line) -> tuple[Line, ...]:
    """`lines_in`, but a Sequential of like residual blocks is one repeated block."""
    lines = lines_in(child)
    if (
        len(lines) < 2
        or lines[0].token != "RES"
        or "repeats" in lines[0].settings
        or lines.count(lines[0]) < len(lines)
    ):
        return lines
    first = lines[0]
    assert isinstance(first, Holder)
    weights = {name: array for i, line in enumerate(lines) for name, array in line.weights_under(f"repeat_{i}").items()}
    return (Holder("RES", {**first.settings, "repeats": len(lines)}, weights, first.lines),)


def _skip(a: int, b: int, scale: float, projection: tuple[Line, ...]) -> Line:
    settings: dict[str, Setting] = {"a": a, "b": b, **({} if scale == 1 else {"scale": scale})}
    if not projection:
        return Line("SKIP", settings)
    return Holder("SKIPL", settings | {"n": len(projection)}, weights_of(projection, f"skip_{a}_{b}_"), projection)
