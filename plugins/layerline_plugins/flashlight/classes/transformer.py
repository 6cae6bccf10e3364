"""The transformer block, as Flashlight and as the VoxPopuli recipe have it."""

from ..archive import Archive
from ..attention import attention_weights
from ..lines import Line

_LINEAR = ("linear1", "linear2", "attention.query", "attention.key", "attention.value", "attention.output")


def transformer(archive: Archive) -> Line:
    archive.version("Transformer")
    if archive.dialect == "cpc":
        raise archive.refusal("this Transformer is Flashlight's own, which the dialect cpc replaces with another")
    return _read_block(archive)


def cpc_transformer(archive: Archive) -> Line:
    archive.version("TransformerCPC")
    if archive.dialect not in (None, "cpc"):
        raise archive.refusal(f"this class needs the dialect cpc, not {archive.dialect}")
    archive.dialect = "cpc"
    return _read_block(archive)


def _read_block(archive: Archive) -> Line:
    parameters, _ = archive.container_base()
    parts = {name: archive.module("Linear") for name in _LINEAR}
    for name in ("norm1", "norm2"):
        norm = parts[name] = archive.module("LayerNorm")
        # Axis 3 has one entry here, so it makes no difference.
        norm.require(f"the block's {name}", Line("LN", {"axes": (0,) if norm.settings["axes"] == (0,) else (0, 3)}))
    heads, dropout, layerdrop, context = archive.i32(), archive.f64(), archive.f64(), archive.i32()
    causal, pre_norm = archive.flag(), archive.flag()

    size, mlp = parts["linear1"].number("in"), parts["linear1"].number("out")
    weights = attention_weights(parts, parameters, heads, context)
    settings = {"size": size, "mlp": mlp, "heads": heads, "context": context, "dropout": dropout}
    return Line("TR", settings | {"layerdrop": layerdrop, "pre_norm": pre_norm, "causal": causal}, weights)
