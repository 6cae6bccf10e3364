"""Batch norm and layer norm."""

from ..archive import Archive
from ..arrays import Array
from ..lines import Line, unusual


def batch_norm(archive: Archive) -> Line:
    archive.version("BatchNorm")
    parameters = archive.unary_base()
    axes, size = tuple(archive.many(archive.i32)), archive.i64()
    archive.i64()  # The batches seen matter only under a negative momentum, which BN refuses.
    mean, variance = archive.variable(), archive.variable()
    momentum, epsilon, affine = archive.f64(), archive.f64(), archive.flag()
    if not archive.flag():
        raise archive.refusal("the batch norm has the setting trackStats=false, and BN always keeps running statistics")
    statistics = {"running_mean": mean.shaped(size), "running_var": variance.shaped(size)}
    weights = statistics | _gain_and_bias(archive, parameters, affine, size)
    return Line("BN", {"size": size, "axes": axes, "momentum": momentum, "epsilon": epsilon, "affine": affine}, weights)


def layer_norm(archive: Archive) -> Line:
    version = archive.version("LayerNorm", newest=1)
    parameters = archive.unary_base()
    kept = set(archive.many(archive.i32))
    epsilon, affine = archive.f64(), archive.flag()
    size = archive.i32() if version else -1
    if not kept <= {0, 1, 2, 3}:
        raise archive.damaged(f"a layer norm lists axis {max(kept, key=abs)}")
    axes = tuple(axis for axis in range(4) if axis not in kept)
    if axes == (3,):
        raise archive.refusal("the layer norm has the setting axes=3, which no line can say: LN 3 means LN 0 1 2")
    named = unusual(size=(size, -1), epsilon=(epsilon, 1e-5), affine=(affine, True))
    return Line("LN", {"axes": axes, **named}, _gain_and_bias(archive, parameters, affine, abs(size)))


def _gain_and_bias(archive: Archive, parameters: list[Array], affine: bool, size: int) -> dict[str, Array]:
    arrays = archive.exactly(2 * affine, parameters)
    return {name: array.shaped(size) for name, array in zip(("weight", "bias"), arrays, strict=False)}
