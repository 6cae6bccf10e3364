"""ResNet, with basic or bottleneck blocks."""

from typing import Any

from layerline import Saved

from ..config import KNOWN_RELEASE
from ..exporting.lines import Lines
from ..family import Family, Written
from ..repository import Repository
from ..template import filled
from ..tokenizing.vocabulary import label_names
from ..weights import prefixed, renamed, with_batch_counts
from . import template
from .heads import classifier_settings
from .pictures import image_settings

_NAMES = {
    "embedder.embedder.convolution": "stem.conv",
    "embedder.embedder.normalization": "stem.norm",
    "encoder.stages.#.layers.#.layer.#.convolution": "stage#.block[#].conv#.conv",
    "encoder.stages.#.layers.#.layer.#.normalization": "stage#.block[#].conv#.norm",
    "encoder.stages.#.layers.#.shortcut.convolution": "stage#.block[#].shortcut.conv",
    "encoder.stages.#.layers.#.shortcut.normalization": "stage#.block[#].shortcut.norm",
}
_HEAD = {"classifier.1": "head"}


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
    processor = repository.image_settings()
    pictures = image_settings(processor, repository.name, values["num_channels"], "ConvNextImageProcessor")
    weights = renamed(repository.weights(as_stored=True), _NAMES | _HEAD, repository.name, "resnet.")
    classes = weights["layers.head.bias"].numel() if "layers.head.bias" in weights else 0
    height = (pictures and pictures.height) or 224
    return Saved(
        text=filled(template("resnet"), values | {"classes": classes, "height": height}),
        dialect="flashlight",
        weights=weights,
        tokens=label_names(config, classes) or None,
        settings={
            **classifier_settings(config, classes),
            **(pictures.as_model_settings() if pictures else {}),
            "image_processor": processor,
        },
    )


def write(lines: Lines) -> Written:
    stages, stem = range(lines.count("stage#")), lines.layer("stem.conv", "C2")
    is_bottleneck = "stage0.block[0].conv2" in lines

    def convolution(stage: int, place: int) -> Any:
        return lines.layer(f"stage{stage}.block[0].conv{place}.conv", "C2")

    settings: dict[str, Any] = {
        "num_channels": stem.in_,
        "embedding_size": stem.out,
        "hidden_sizes": [convolution(stage, 1 + is_bottleneck).out for stage in stages],
        "depths": [lines.count(f"stage{stage}.block[#]") for stage in stages],
        "layer_type": "bottleneck" if is_bottleneck else "basic",
        "hidden_act": lines.activation_after("stem", lines.config.get("hidden_act")),
        "downsample_in_first_stage": max(convolution(0, place).sx for place in (0, 1)) > 1,
        "downsample_in_bottleneck": is_bottleneck and any(convolution(stage, 0).sx > 1 for stage in stages),
        # These follow from the number of stages.
        **dict.fromkeys(("out_features", "out_indices")),
    }
    if "head" in lines:
        weights = lines.weights({**prefixed("resnet.", _NAMES), **_HEAD})
        settings |= lines.labels() | {"architectures": ["ResNetForImageClassification"]}
    else:
        weights, settings["architectures"] = lines.weights(_NAMES), ["ResNetModel"]
    return Written(settings | {"stage_names": ["stem", *(f"stage{n + 1}" for n in stages)]}, with_batch_counts(weights))


FAMILY = Family(read, write)
