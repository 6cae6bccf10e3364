"""The Vision Transformer."""

from typing import Any

import torch

from layerline import Saved

from ..config import KNOWN_RELEASE, Config
from ..exporting.lines import Lines
from ..family import Family, Written
from ..repository import Repository
from ..template import filled
from ..tokenizing.vocabulary import label_names
from ..weights import Names, prefixed, renamed, set_aside
from . import template
from .heads import classifier_settings
from .pictures import image_settings

_MAPS = {"query": "q_proj", "key": "k_proj", "value": "v_proj"}
_NAMES: Names = {
    "embeddings.cls_token": ("class_token.weight", torch.flatten, lambda vector: vector[None, None]),
    "embeddings.position_embeddings": ("positions.weight", lambda table: table[0], lambda table: table[None]),
    "embeddings.patch_embeddings.projection": "projection",
    "encoder.layer.#.layernorm_before": "block[#].norm1",
    **{f"encoder.layer.#.attention.attention.{name}": f"block[#].att.{name}" for name in _MAPS},
    "encoder.layer.#.attention.output.dense": "block[#].att.output",
    "encoder.layer.#.layernorm_after": "block[#].norm2",
    "encoder.layer.#.intermediate.dense": "block[#].up",
    "encoder.layer.#.output.dense": "block[#].down",
    "layernorm": "norm",
    # The names in transformers' memory, which a `state_dict` has.
    "layers.#.layernorm_before": "block[#].norm1",
    **{f"layers.#.attention.{theirs}": f"block[#].att.{ours}" for ours, theirs in _MAPS.items()},
    "layers.#.attention.o_proj": "block[#].att.output",
    "layers.#.layernorm_after": "block[#].norm2",
    "layers.#.mlp.fc1": "block[#].up",
    "layers.#.mlp.fc2": "block[#].down",
}
_HEAD = {"classifier": "head"}


def read(repository: Repository) -> Saved:
    config = repository.config
    config.require_class("ForImageClassification", "ViTModel")
    config.ignore_others(up_to=KNOWN_RELEASE)
    config.ignore("encoder_stride pooler_output_size pooler_act")
    values = config.values(hidden_size=768, num_hidden_layers=12, num_attention_heads=12, intermediate_size=3072)
    values |= config.values(hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0, layer_norm_eps=1e-12)
    values |= config.values(num_channels=3)
    config.require(is_causal=False, head_dim=values["hidden_size"] // max(1, values["num_attention_heads"]))
    (height, width), (patch_height, patch_width) = _sides(config, "image_size", 224), _sides(config, "patch_size", 16)
    weights = {name.removeprefix("vit."): tensor for name, tensor in repository.weights(as_stored=True).items()}
    extras = set_aside(weights, "pooler.")
    weights = renamed(weights, {**_NAMES, **_HEAD}, repository.name)
    classes = weights["layers.head.bias"].numel() if "layers.head.bias" in weights else 0
    values |= {
        **{"height": height, "width": width, "patch_height": patch_height, "patch_width": patch_width},
        "patches": (height // max(1, patch_height)) * (width // max(1, patch_width)),
        "hidden_act": config.activation("hidden_act", "gelu"),
        "bias": "" if config.get("qkv_bias", True) else " bias=0 output_bias=1",
        "classes": classes,
        "classifies": bool(classes),
    }
    pictures = image_settings(repository.image_settings(), repository.name, values["num_channels"], "ViTImageProcessor")
    return Saved(
        text=filled(template("vit"), values),
        dialect="flashlight",
        weights=weights,
        tokens=label_names(config, classes) or None,
        settings={**classifier_settings(config, classes), **(pictures.as_model_settings() if pictures else {})},
        extras=extras,
    )


def _sides(config: Config, key: str, default: int) -> list[int]:
    sides = config.get(key, [default]) if isinstance(config.raw(key), list) else [config.get(key, default)] * 2
    if len(sides) != 2:
        raise config.error(key, "must be a number, or a height and a width")
    return sides


def write(lines: Lines) -> Written:
    attention, projection = lines.layer("block[0].att", "MHA"), lines.layer("projection", "C2")
    width, height, channels, _ = lines.model.report.input.at(1, 1)
    settings: dict[str, Any] = {
        "hidden_size": attention.size,
        "num_hidden_layers": lines.count("block[#]"),
        "num_attention_heads": attention.heads,
        "intermediate_size": lines.layer("block[0].up", "L").out,
        "hidden_act": lines.activation_after("block[0].up", lines.config.get("hidden_act")),
        "hidden_dropout_prob": lines.dropout_after("block[0].down"),
        "attention_probs_dropout_prob": attention.dropout,
        "layer_norm_eps": lines.layer("norm", "LN").epsilon,
        "qkv_bias": attention.bias,
        "num_channels": channels,
        "image_size": height if height == width else [height, width],
        "patch_size": projection.ky if projection.kx == projection.ky else [projection.ky, projection.kx],
    }
    if "head" in lines:
        weights = lines.weights({**prefixed("vit.", _NAMES), **_HEAD})
        return Written(settings | lines.labels() | {"architectures": ["ViTForImageClassification"]}, weights)
    pooler = lines.set_aside() if attention.size == lines.config.get("hidden_size") else {}
    return Written(settings | {"architectures": ["ViTModel"]}, lines.weights(_NAMES) | pooler)


FAMILY = Family(read, write)
