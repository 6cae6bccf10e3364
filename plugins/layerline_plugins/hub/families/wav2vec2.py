"""wav2vec 2.0 and HuBERT, which are one network. XLS-R is wav2vec 2.0, and MMS adds an adapter for each language."""

import re
from typing import Any

import torch

from layerline import Error, Saved
from layerline.text import closest, listed, shortened

from ...speech import FeatureSettings, SpeechSettings, TargetSettings, Tokens
from ...training import Criterion
from ..config import KNOWN_RELEASE, Config
from ..exporting.lines import Lines
from ..family import Family, Written
from ..front_ends import NOT_SAVED
from ..repository import Repository
from ..template import filled
from ..tokenizing.vocabulary import added_tokens, class_names, token_text, tokenizer_settings
from ..weights import along_time, prefixed, renamed, set_aside, with_batch_counts
from . import template
from .ctc import ctc_settings

_POSITIONS = "encoder.pos_conv_embed.conv"
_NAMES: dict[str, Any] = {
    "feature_extractor.conv_layers.#.conv": along_time("features.conv#.conv"),
    "feature_extractor.conv_layers.#.layer_norm": "features.conv#.norm",
    "feature_projection.layer_norm": "feature_norm",
    "feature_projection.projection": "projection",
    _POSITIONS: along_time("positions"),
    "encoder.pos_conv_embed.batch_norm": "position_norm",
    "encoder.layer_norm": "norm",
    "encoder.layers.#.attention.q_proj": "block[#].att.query",
    "encoder.layers.#.attention.k_proj": "block[#].att.key",
    "encoder.layers.#.attention.v_proj": "block[#].att.value",
    "encoder.layers.#.attention.out_proj": "block[#].att.output",
    "encoder.layers.#.layer_norm": "block[#].norm1",
    "encoder.layers.#.feed_forward.intermediate_dense": "block[#].up",
    "encoder.layers.#.feed_forward.output_dense": "block[#].down",
    "encoder.layers.#.final_layer_norm": "block[#].norm2",
    "encoder.layers.#.adapter_layer.norm": "block[#].adapter_norm",
    "encoder.layers.#.adapter_layer.linear_1": "block[#].adapter_down",
    "encoder.layers.#.adapter_layer.linear_2": "block[#].adapter_up",
    **dict.fromkeys(("quantizer", "project_q", "project_hid")),
}
_ROLES = {"bos": "<s>", "eos": "</s>", "unk": "<unk>"}
_HEAD = {"lm_head": "head"}
_LENGTHS, _DIRECTION = (f"{_POSITIONS}.parametrizations.weight.original{n}" for n in (0, 1))
_FOR_TRAINING_OR_OTHER_HEADS = """layerdrop apply_spec_augment mask_time_prob mask_time_length mask_time_min_masks
    mask_feature_prob mask_feature_length mask_feature_min_masks mask_channel_length mask_channel_min_space
    mask_channel_other mask_channel_prob mask_channel_selection mask_time_min_space mask_time_other mask_time_selection
    no_mask_channel_overlap no_mask_time_overlap freeze_feat_extract_train feat_extract_dropout hidden_dropout_prob
    feat_quantizer_dropout num_codevectors_per_group num_codevector_groups contrastive_logits_temperature num_negatives
    codevector_dim proj_codevector_dim diversity_loss_weight ctc_loss_reduction ctc_zero_infinity use_weighted_layer_sum
    classifier_proj_size tdnn_dim tdnn_kernel tdnn_dilation xvector_output_dim adapter_kernel_size adapter_stride
    num_adapter_layers output_hidden_size num_feat_extract_layers vocab_size"""


def read(repository: Repository) -> Saved:
    config, kind = repository.config, repository.config.get("model_type", "")
    config.require_class("ForCTC", "Model", "ForPreTraining", "ForMaskedLM")
    config.require(add_adapter=False, is_causal=False)
    config.ignore_others(up_to=KNOWN_RELEASE)
    config.ignore(_FOR_TRAINING_OR_OTHER_HEADS)
    values = _sizes(config, is_hubert=kind == "hubert")
    features, folder = _features(repository.feature_settings()), repository.tokenizer_folder
    tokenizer = tokenizer_settings(folder)
    language = repository.language if values["adapter_attn_dim"] else None
    vocabulary, added = _vocabulary(folder, tokenizer, language), added_tokens(folder, tokenizer)
    if language:
        repository.find(*(adapter := (f"adapter.{language}.safetensors", f"adapter.{language}.bin")))

    weights = repository.weights(as_stored=True) | (repository.weights(*adapter, as_stored=True) if language else {})
    weights = {name.removeprefix(f"{kind}."): tensor for name, tensor in weights.items()}
    _fold_weight_norm(weights)
    extras = set_aside(weights, "masked_spec_embed")
    classes = weights["lm_head.bias"].numel() if "lm_head.bias" in weights else 0
    tokens = class_names(repository, classes, vocabulary, added) if classes and vocabulary else None
    tokens, targets = _spelling(tokens, config, tokenizer)
    speech = SpeechSettings(features=features, criterion=Criterion("ctc"), targets=targets)
    return Saved(
        text=filled(template("wav2vec2"), values | {"classes": classes}),
        dialect="flashlight",
        weights=renamed(weights, _NAMES | _HEAD, repository.name),
        extras=extras,
        tokens=tokens,
        settings={**speech.as_model_settings(), "pretrained": {"frozen": ["features"]}, "language": language},
    )


def write(lines: Lines) -> Written:
    kind, original, has_head = lines.config["model_type"], lines.config, "head" in lines
    attention, positions = lines.layer("block[0].att", "MHA"), lines.layer("positions", "C")
    stack = [lines.layer(f"features.conv{index}.conv", "C") for index in range(lines.count("features.conv#"))]
    settings: dict[str, Any] = {
        "architectures": [("Hubert" if kind == "hubert" else "Wav2Vec2") + ("ForCTC" if has_head else "Model")],
        "hidden_size": attention.size,
        "num_hidden_layers": lines.count("block[#]"),
        "num_attention_heads": attention.heads,
        "intermediate_size": lines.layer("block[0].up", "L").out,
        "hidden_act": lines.activation_after("block[0].up", original.get("hidden_act")),
        "feat_extract_activation": lines.activation_after("positions", original.get("feat_extract_activation")),
        "layer_norm_eps": lines.layer("norm", "LN").epsilon,
        "conv_dim": [layer.out for layer in stack],
        "conv_kernel": [layer.kernel for layer in stack],
        "conv_stride": [layer.stride for layer in stack],
        "conv_bias": any(layer.bias for layer in stack),
        "num_feat_extract_layers": len(stack),
        "num_conv_pos_embeddings": positions.kernel,
        "num_conv_pos_embedding_groups": positions.groups,
        "attention_dropout": attention.dropout,
        "hidden_dropout": lines.dropout_after("block[0].down"),
        "activation_dropout": lines.dropout_after("block[0].up", skipped=1),
    }
    if "block[0].adapter_down" in lines or original.get("adapter_attn_dim"):
        has_adapter = "block[0].adapter_down" in lines
        settings["adapter_attn_dim"] = lines.layer("block[0].adapter_down", "L").out if has_adapter else None
    prefix = f"{kind}." if has_head else ""
    weights = lines.weights({**prefixed(prefix, _NAMES), **_HEAD})
    weights |= lines.set_aside(prefix) if attention.size == original.get("hidden_size") else {}
    if "position_norm" not in lines:
        weights[prefix + _DIRECTION] = direction = weights.pop(f"{prefix}{_POSITIONS}.weight")
        weights[prefix + _LENGTHS] = direction.double().norm(dim=(0, 1), keepdim=True).float()
    targets = ctc_settings(lines).targets
    if not (has_head and lines.model.tokens):
        return Written(settings, with_batch_counts(weights))
    files, spelling = _tokenizer_files(lines, targets)
    return Written(settings | spelling, with_batch_counts(weights), files)


def _tokenizer_files(lines: Lines, targets: TargetSettings) -> tuple[dict[str, Any], dict[str, int]]:
    """The files of a tokenizer for the model's tokens, which tuning may have changed, and the config's settings."""
    tokens = Tokens(lines.model.tokens or [], blank=True, blank_token=targets.blank)
    assert tokens.blank is not None
    names = [re.sub(r"<U\+([0-9A-F]{4})>", lambda code: chr(int(code[1], 16)), name) for name in tokens.names]
    names[tokens.blank] = names[tokens.blank] if targets.blank else "<pad>"
    original = lines.files.get("tokenizer_config.json", {})
    roles = {f"{role}_token": token_text(original.get(f"{role}_token") or usual) for role, usual in _ROLES.items()}
    settings = {role: name if name in names else None for role, name in roles.items()} | {
        "tokenizer_class": "Wav2Vec2CTCTokenizer",
        "pad_token": names[tokens.blank],
        "word_delimiter_token": names[tokens.names.index(targets.separator)]
        if targets.separator in tokens.names
        else "|",
    }
    files = {"vocab.json": {name: index for index, name in enumerate(names)}, "tokenizer_config.json": settings}
    stale = dict.fromkeys(("added_tokens.json", "special_tokens_map.json"))
    return files | stale, {"vocab_size": len(names), "pad_token_id": tokens.blank}


def _sizes(config: Config, is_hubert: bool) -> dict[str, Any]:
    values = config.values(
        hidden_size=768,
        num_hidden_layers=12,
        num_attention_heads=12,
        intermediate_size=3072,
        do_stable_layer_norm=False,
        adapter_attn_dim=0,
        conv_bias=False,
        num_conv_pos_embeddings=128,
        num_conv_pos_embedding_groups=16,
        hidden_dropout=0.1,
        activation_dropout=0.1,
        attention_dropout=0.1,
        feat_proj_dropout=0.0,
        final_dropout=0.1,
    )
    # transformers reads these two for HuBERT alone.
    hubert = config.values(feat_proj_layer_norm=True, conv_pos_batch_norm=False)
    values |= hubert if is_hubert else {"feat_proj_layer_norm": True, "conv_pos_batch_norm": False}
    stack = config.values(conv_dim=[512] * 7, conv_kernel=[10, 3, 3, 3, 3, 2, 2], conv_stride=[5, 2, 2, 2, 2, 2, 2])
    if len(set(map(len, stack.values()))) > 1:
        raise config.error("conv_dim", "must be as long as conv_kernel and conv_stride")
    lines = [f"@conv{i} CONV {n} {k} {s}" for i, (n, k, s) in enumerate(zip(*stack.values(), strict=True))]
    norms_each = config.choice("feat_extract_norm", "group", ("group", "layer")) == "layer"
    epsilon = config.get("layer_norm_eps", 1e-5)
    return values | {
        "title": "HuBERT (Hsu et al., 2021)" if is_hubert else "wav2vec 2.0 (Baevski et al., 2020)",
        "convolutions": lines if norms_each else [f"{lines[0]} norm=1", *lines[1:]],
        "norms_each_convolution": norms_each,
        "position_padding": values["num_conv_pos_embeddings"] // 2,
        "epsilon": "" if epsilon == 1e-5 else f" epsilon={epsilon}",
        **{key: config.activation(key, "gelu") for key in ("hidden_act", "feat_extract_activation")},
    }


def _features(extractor: Config | None) -> FeatureSettings:
    if extractor is None:
        return FeatureSettings(kind="hub:waveform", rate=16000, options={NOT_SAVED: True})
    extractor.require(feature_size=1, feature_extractor_type="Wav2Vec2FeatureExtractor")
    rate, normalise = extractor.get("sampling_rate", 16000), extractor.get("do_normalize", True)
    return FeatureSettings(kind="hub:waveform", rate=rate, normalise=normalise)


def _vocabulary(repository: Repository, tokenizer: Config, language: str | None) -> dict[str, Any]:
    """The tokens of the language, which for a model with adapters is by default the one that it was saved with."""
    vocabulary = repository.json("vocab.json")
    if language and not re.fullmatch(r"[\w-]+", language):
        raise Error(f"{shortened(language)!r} is no code of a language, such as fra", place=repository.name)
    if not vocabulary or not all(isinstance(own, dict) for own in vocabulary.values()):
        return vocabulary
    if (chosen := language or tokenizer.get("target_lang", "eng")) not in vocabulary:
        close = closest(chosen, vocabulary) if len(vocabulary) > 12 else list(vocabulary)
        advice = f"give --language, such as {listed(close or list(vocabulary)[:5], 'or')}"
        raise Error(f"the model has no language {shortened(chosen)!r}", place=repository.name, help=advice)
    return dict(vocabulary[chosen])


def _spelling(tokens: list[str] | None, config: Config, tokenizer: Config) -> tuple[list[str] | None, TargetSettings]:
    if tokens is None:
        return None, TargetSettings()
    tokenizer.choice("tokenizer_class", "Wav2Vec2CTCTokenizer", ("Wav2Vec2CTCTokenizer", "Wav2Vec2Tokenizer"))
    tokenizer.require(replace_word_delimiter_char=" ")
    separator = token_text(tokenizer.raw("word_delimiter_token") or "|")
    if separator not in tokens and "|" not in tokens and "<U+0020>" in tokens:
        tokens, separator = ["|" if token == "<U+0020>" else token for token in tokens], "|"
    blank = token_text(tokenizer.raw("pad_token") or "<pad>")
    if (index := tokens.index(blank) if blank in tokens else config.get("pad_token_id", 0)) >= len(tokens):
        raise config.error("pad_token_id", f"is the blank, and must be one of the {len(tokens)} classes")
    separator = "<U+0020>" if separator == " " else separator
    if tokenizer.get("do_lower_case", False):
        tokens = [token if token == separator or token.lower() in tokens else token.lower() for token in tokens]
    return tokens, TargetSettings(separator=separator if separator in tokens else "", blank=tokens[index])


def _fold_weight_norm(weights: dict[str, torch.Tensor]) -> None:
    """The positions have a length for each place in their kernel, under the names of either of PyTorch's forms."""
    for pair in ("weight_g", "weight_v"), ("parametrizations.weight.original0", "parametrizations.weight.original1"):
        lengths, direction = (weights.get(f"{_POSITIONS}.{name}") for name in pair)
        if lengths is None or direction is None or direction.dim() != 3 or lengths.shape != (1, 1, direction.shape[2]):
            continue
        weights[f"{_POSITIONS}.weight"] = direction.float() * (lengths / direction.double().norm(dim=(0, 1))).float()
        for name in pair:
            del weights[f"{_POSITIONS}.{name}"]


FAMILY = Family(read, write)
