"""Parakeet for CTC, and the encoder that its transducers have too."""

from functools import partial
from typing import Any

import torch

from layerline import Error, Saved

from ...speech import FeatureSettings, SpeechSettings, TargetSettings
from ...training import Criterion
from ..config import KNOWN_RELEASE, Config
from ..exporting.lines import Lines
from ..family import Family, Written
from ..front_ends import NOT_SAVED
from ..repository import Repository
from ..template import filled
from ..tokenizing.vocabulary import TOKENIZER, names_and_text
from ..weights import Convert, along_time, prefixed, renamed, with_batch_counts
from . import template
from .ctc import ctc_settings

_WORD_START = "\u2581"


def _time_last(path: str) -> tuple[str, Convert, Convert]:
    swapped = partial(torch.transpose, dim0=2, dim1=3)
    return path, swapped, swapped


def _as_linear(path: str) -> tuple[str, Convert, Convert]:
    return path, lambda weight: weight.squeeze(2), lambda weight: weight.unsqueeze(2)


_NAMES: dict[str, Any] = {
    "subsampling.layers.0": _time_last("features.conv0"),
    "subsampling.linear": "features.projection",
    "layers.#.norm_feed_forward1": "block[#].first.norm",
    "layers.#.feed_forward1.linear1": "block[#].first.up",
    "layers.#.feed_forward1.linear2": "block[#].first.down",
    "layers.#.norm_self_att": "block[#].att_norm",
    "layers.#.self_attn.q_proj": "block[#].att.query",
    "layers.#.self_attn.k_proj": "block[#].att.key",
    "layers.#.self_attn.v_proj": "block[#].att.value",
    "layers.#.self_attn.o_proj": "block[#].att.output",
    "layers.#.self_attn.relative_k_proj": "block[#].att.distance",
    "layers.#.self_attn.bias_u": "block[#].att.content_bias",
    "layers.#.self_attn.bias_v": "block[#].att.distance_bias",
    "layers.#.norm_conv": "block[#].conv.norm",
    "layers.#.conv.pointwise_conv1": _as_linear("block[#].conv.up"),
    "layers.#.conv.depthwise_conv": along_time("block[#].conv.depthwise"),
    "layers.#.conv.norm": "block[#].conv.batch_norm",
    "layers.#.conv.pointwise_conv2": _as_linear("block[#].conv.down"),
    "layers.#.norm_feed_forward2": "block[#].second.norm",
    "layers.#.feed_forward2.linear1": "block[#].second.up",
    "layers.#.feed_forward2.linear2": "block[#].second.down",
    "layers.#.norm_out": "block[#].norm",
}
_HEAD = {"ctc_head": _as_linear("head")}


def read(repository: Repository) -> Saved:
    config = repository.config
    config.require_class("ForCTC")
    config.ignore("ctc_loss_reduction ctc_zero_infinity")
    values, classes = encoder_sizes(config.section("encoder_config")), config.get("vocab_size", 1025)
    values |= {"variables": [f".let NLABEL {classes}"], "outputs": "NLABEL", "gives": "the scores of each word piece"}
    config.ignore_others(up_to=KNOWN_RELEASE)
    features = features_of(repository.feature_settings(), values["num_mel_bins"])
    tokens, targets = word_pieces(repository, classes, "pad_token_id", 1024)
    names = encoder_names(values["further_steps"]) | _HEAD
    speech = SpeechSettings(features=features, criterion=Criterion("ctc"), targets=targets)
    return Saved(
        text=filled(template("parakeet"), values),
        dialect="flashlight",
        weights=renamed(repository.weights(as_stored=True), names, repository.name, "encoder."),
        tokens=tokens,
        settings={**speech.as_model_settings(), "pretrained": {"frozen": ["features"]}},
    )


def word_pieces(
    repository: Repository, classes: int, blank_key: str, usual_blank: int
) -> tuple[list[str] | None, TargetSettings]:
    """The tokens and how they spell. The config has the blank's number under `blank_key`."""
    folder = repository.tokenizer_folder
    tokens, tokenizer = names_and_text(folder, classes, folder.json(TOKENIZER))
    if (blank := repository.config.get(blank_key, usual_blank)) >= classes:
        raise repository.config.error(blank_key, f"is the blank, and must be one of the {classes} classes")
    name = tokens[blank] if tokens else ""
    return tokens, TargetSettings(separator=_WORD_START, word_pieces=True, blank=name, tokenizer=tokenizer)


def encoder_names(further_steps: int) -> dict[str, Any]:
    names = dict(_NAMES)
    for step in range(further_steps):
        names[f"subsampling.layers.{3 * step + 2}"] = _time_last(f"features.depthwise_{step}")
        names[f"subsampling.layers.{3 * step + 3}"] = f"features.pointwise_{step}"
    return names


def write(lines: Lines) -> Written:
    ctc_settings(lines)
    encoder, names = encoder_config(lines, classes := lines.layer("head", "L").out)
    weights = lines.weights({**prefixed("encoder.", names), **_HEAD})
    return Written({"encoder_config": encoder, "vocab_size": classes}, with_batch_counts(weights))


def encoder_config(lines: Lines, classes: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """The encoder's settings and its table of names, if the model still has its tokenizer's tokens."""
    original, steps = dict(lines.config.get("encoder_config") or {}), lines.count("features.depthwise[#]")
    attention, first = lines.layer("block[0].att", "RMHA"), lines.layer("features.conv0", "C2")
    depthwise = lines.layer("block[0].conv.depthwise", "C")
    pieces, _ = names_and_text(Repository(""), classes, lines.files.get(TOKENIZER, {}))
    if pieces != lines.model.tokens:
        raise Error("the model was tuned on other tokens than its tokenizer's, and transformers needs a tokenizer")
    scaling = lines.after("features")
    encoder = original | {
        "hidden_size": attention.size,
        "num_hidden_layers": lines.count("block[#]"),
        "num_attention_heads": attention.heads,
        "num_key_value_heads": attention.heads,
        "intermediate_size": lines.layer("block[0].first.up", "L").out,
        "attention_bias": attention.bias,
        "convolution_bias": depthwise.bias,
        "conv_kernel_size": depthwise.kernel,
        "subsampling_factor": 2 ** (steps + 1),
        "subsampling_conv_channels": first.out,
        "subsampling_conv_kernel_size": first.kx,
        "subsampling_conv_stride": first.sx,
        "scale_input": bool(scaling and scaling.token == "SCALE"),
        "hidden_act": lines.activation_after("block[0].first.up", original.get("hidden_act")),
        "subsampler_hidden_act": lines.activation_after("features.conv0", original.get("subsampler_hidden_act")),
        "attention_dropout": attention.dropout,
        "activation_dropout": lines.dropout_after("block[0].first.up", skipped=1),
    }
    encoder |= {"head_dim": attention.size // attention.heads} if "head_dim" in original else {}
    return encoder, encoder_names(steps)


def encoder_sizes(encoder: Config) -> dict[str, Any]:
    values = encoder.values(
        hidden_size=1024,
        num_hidden_layers=24,
        num_attention_heads=8,
        intermediate_size=4096,
        attention_bias=True,
        convolution_bias=True,
        conv_kernel_size=9,
        num_mel_bins=80,
        subsampling_conv_channels=256,
        subsampling_conv_kernel_size=3,
        subsampling_conv_stride=2,
        scale_input=True,
        dropout=0.1,
        activation_dropout=0.1,
        attention_dropout=0.1,
    )
    heads = values["num_attention_heads"]
    encoder.require(model_type="parakeet_encoder", num_key_value_heads=heads, is_causal=False, per_layer_config={})
    encoder.require(head_dim=values["hidden_size"] // max(1, heads))
    encoder.ignore("layerdrop dropout_positions max_position_embeddings")
    if not 2 <= (factor := encoder.get("subsampling_factor", 8)) <= 4096:
        raise encoder.error("subsampling_factor", "must be from 2 to 4,096")
    return values | {
        "further_steps": factor.bit_length() - 2,
        "hidden_act": encoder.activation("hidden_act", "silu"),
        "subsampler_hidden_act": encoder.activation("subsampler_hidden_act", "relu"),
    }


def features_of(extractor: Config | None, filters: int) -> FeatureSettings:
    if extractor is None:
        return FeatureSettings(kind="hub:logmel", rate=16000, filters=filters, options={NOT_SAVED: True})
    extractor.require(feature_size=filters, feature_extractor_type="ParakeetFeatureExtractor")
    emphasis = 0 if extractor.raw("preemphasis", 0) is None else extractor.get("preemphasis", 0.97)
    return FeatureSettings(
        kind="hub:logmel",
        rate=extractor.get("sampling_rate", 16000),
        window=extractor.get("win_length", 400),
        hop=extractor.get("hop_length", 160),
        filters=filters,
        options={"fft_size": extractor.get("n_fft", 512), "preemphasis": emphasis},
    )


FAMILY = Family(read, write)
