"""ResNet, with basic or bottleneck blocks."""

from layerline import Saved

from ..config import KNOWN_RELEASE
from ..repository import Repository
from ..template import filled
from ..weights import renamed
from . import template

_NAMES = {
    "embedder.embedder.convolution": "stem.conv",
    "embedder.embedder.normalization": "stem.norm",
    "encoder.stages.#.layers.#.layer.#.convolution": "stage#.block[#].conv#.conv",
    "encoder.stages.#.layers.#.layer.#.normalization": "stage#.block[#].conv#.norm",
    "encoder.stages.#.layers.#.shortcut.convolution": "stage#.block[#].shortcut.conv",
    "encoder.stages.#.layers.#.shortcut.normalization": "stage#.block[#].shortcut.norm",
    "classifier.1": "head",
}


def read(repository: Repository) -> Saved:
    config = repository.config
    config.require_class("ForImageClassification", "ResNetModel")
    config.ignore_others(up_to=KNOWN_RELEASE)
    config.ignore("stage_names out_features out_indices")
    values = config.values(num_channels=3, embedding_size=64, downsample_in_bottleneck=False)
    widths, depths = config.get("hidden_sizes", [256, 512, 1024, 2048]), config.get("depths", [3, 4, 6, 3])
    strides = [1 + config.get("downsample_in_first_stage", False), *[2] * len(depths)]
    stages = zip(depths, [values["embedding_size"], *widths], widths, strides, strict=False)
    is_bottleneck = config.choice("layer_type", "bottleneck", ("basic", "bottleneck")) == "bottleneck"
    values |= {
        "stages": [f"@stage{i} STAGE blocks={n} width={a} out={b} stride={s}" for i, (n, a, b, s) in enumerate(stages)],
        "is_bottleneck": is_bottleneck,
        "last": "conv2" if is_bottleneck else "conv1",
        "hidden_act": config.activation("hidden_act", "relu"),
    }
    labels = config.get("id2label", dict[str, str]())
    preprocessor = repository.image_settings()
    weights = renamed(repository.weights(), _NAMES, repository.name, "resnet.")
    classes = weights["layers.head.bias"].numel() if "layers.head.bias" in weights else 0
    return Saved(
        text=filled(template("resnet"), values | {"classes": classes}),
        dialect="flashlight",
        weights=weights,
        tokens=[" ".join(str(labels.get(str(i), f"LABEL_{i}")).split()) for i in range(classes)] or None,
        settings={"pretrained": {}, "image_processor": preprocessor},
    )
