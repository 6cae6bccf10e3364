"""The plugin that reads Flashlight's checkpoints."""

from layerline import Entry, hookimpl, hookspec

_CLASSES = {
    "AdaptiveEmbedding": "embeddings:adaptive_embedding",
    "AdaptiveSoftMax": "embeddings:adaptive_softmax",
    "AsymmetricConv1D": "weighted:asymmetric_convolution",
    "BatchNorm": "norms:batch_norm",
    "Conv2D": "weighted:convolution",
    "Dropout": "weightless:dropout",
    "ELU": "weightless:elu",
    "Embedding": "embeddings:embedding",
    "GatedLinearUnit": "weightless:gated_linear_unit",
    "HardTanh": "weightless:hard_tanh",
    "LayerNorm": "norms:layer_norm",
    "Linear": "weighted:linear",
    "Log": "weightless:log",
    "LogSoftmax": "weightless:log_softmax",
    "Padding": "weightless:padding",
    "Pool2D": "weightless:pool",
    "PositionEmbedding": "embeddings:position_embedding",
    "PrecisionCast": "weightless:precision_cast",
    "PReLU": "weighted:prelu",
    "ReLU": "weightless:relu",
    "ReLU6": "weightless:relu6",
    "Reorder": "weightless:reorder",
    "Residual": "containers:residual",
    "RNN": "weighted:recurrent",
    "Sequential": "containers:sequential",
    "Sigmoid": "weightless:sigmoid",
    "SinusoidalPositionEmbedding": "embeddings:sinusoidal_positions",
    "Swish": "weightless:swish",
    "Tanh": "weightless:tanh",
    "TDSBlock": "tds:tds_block",
    "Transformer": "transformer:transformer",
    "TransformerCPC": "transformer:cpc_transformer",
    "View": "weightless:view",
    "WeightNorm": "weighted:weight_norm",
}


class Hooks:
    @hookspec
    def layerline_flashlight_classes(self) -> list[Entry]:
        """Return entries named after C++ classes, without their namespace. A target takes an `Archive` to a `Line`."""
        raise NotImplementedError


@hookimpl
def layerline_hookspecs() -> list[type]:
    return [Hooks]


@hookimpl
def layerline_importers() -> list[Entry]:
    return [
        Entry("flashlight", f"{__package__}.importer:FlashlightImporter", "Flashlight and wav2letter checkpoints"),
        Entry("flashlight_runtime", f"{__package__}.runtime:RuntimeImporter", "wav2letter's streaming runtime"),
    ]


@hookimpl
def layerline_flashlight_classes() -> list[Entry]:
    return [
        Entry(name, f"{__package__}.classes.{target}", gives_way=name == "AdaptiveSoftMax")
        for name, target in _CLASSES.items()
    ]
