"""Importers for the Flashlight classes whose keywords live here."""

import datetime

from layerline_plugins.flashlight import Archive, Line, attention_weights

_LINEAR = (
    *("ff1.linear1", "ff1.linear2", "ff2.linear1", "ff2.linear2"),
    *("attention.query", "attention.key", "attention.value", "attention.output"),
)
_NORMS = ("attention_norm", "ff1.norm", "ff2.norm", "norm", "conv.norm1", "conv.norm2")
_END_OF_RASR = datetime.date(2021, 7, 23)


def conformer(archive: Archive) -> Line:
    archive.version("Conformer")
    parameters, _ = archive.container_base()
    parts = {name: archive.module("Linear") for name in _LINEAR}
    parts |= {name: archive.module("LayerNorm") for name in _NORMS}
    parts |= {name: archive.module("Linear") for name in ("conv.conv1", "conv.conv2")}
    depthwise = parts["conv.depthwise"] = archive.module("Conv2D")
    heads, dropout, layerdrop = archive.i32(), archive.f64(), archive.f32()
    context, kernel = archive.i32(), archive.i32()

    size, mlp = parts["ff1.linear1"].number("in"), parts["ff1.linear1"].number("out")
    for name in _NORMS:
        parts[name].require(f"the block's {name}", Line("LN", {"axes": (0,), "size": size}))
    window = {"kernel": kernel, "stride": 1, "pad": -1, "dilation": 1}
    usual = Line("C", {"in": size, "out": size, "bias": True, "groups": size, **window})
    depthwise.require("the block's depthwise convolution", usual)
    _choose_dialect(archive)

    weights = attention_weights(parts, parameters, heads, context)
    settings = {"size": size, "mlp": mlp, "heads": heads, "context": context, "kernel": kernel}
    return Line("CFR", {**settings, "dropout": dropout, "layerdrop": layerdrop}, weights)


def spec_augment(archive: Archive) -> Line:
    archive.version("SpecAugment")
    archive.exactly(0, archive.unary_base())
    settings = {name: archive.i32() for name in ("warp", "F", "freq_masks", "T")}
    p, time_masks, fill = archive.f32(), archive.i32(), archive.choice("fill", ("zero", "mean"))
    return Line("SAUG", {**settings, "p": p, "time_masks": time_masks, "fill": fill})


def _choose_dialect(archive: Archive) -> None:
    """Nothing in a file marks the older Conformer, so the day on which it was saved decides."""
    if archive.dialect or archive.has_shapes:
        return
    day = archive.saved_on
    if day and day < _END_OF_RASR:
        archive.dialect = "rasr"
        archive.note(
            f"it was saved on {day}, so its Conformers were read in the form of before {_END_OF_RASR}, "
            "the dialect rasr; --dialect flashlight overrides that"
        )
    else:
        cause = f"it was saved on {day}" if day else "it has no date"
        archive.note(
            f"{cause}, so its Conformers were read in their current form; "
            f"pass --dialect rasr if it was trained with a Flashlight from before {_END_OF_RASR}"
        )
