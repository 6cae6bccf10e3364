"""Whisper."""

from typing import Any

import torch

from layerline import Error, Saved

from ...speech import FeatureSettings, SpeechSettings, TargetSettings
from ...training import Criterion
from ..config import Config
from ..repository import Repository
from ..template import filled
from ..vocabulary import class_names, fast_tokenizer
from ..weights import along_time, renamed
from . import template

_MAPS = {"q_proj": "query", "k_proj": "key", "v_proj": "value", "out_proj": "output"}
_NAMES: dict[str, Any] = {
    "conv#": ("conv#", along_time),
    "embed_tokens": "tokens",
    "embed_positions": "positions",
    "layers.#.self_attn_layer_norm": "block[#].att_norm",
    **{f"layers.#.self_attn.{theirs}": f"block[#].att.{ours}" for theirs, ours in _MAPS.items()},
    "layers.#.encoder_attn_layer_norm": "block[#].cross_norm",
    **{f"layers.#.encoder_attn.{theirs}": f"block[#].cross.{ours}" for theirs, ours in _MAPS.items()},
    "layers.#.final_layer_norm": "block[#].mlp_norm",
    "layers.#.fc1": "block[#].up",
    "layers.#.fc2": "block[#].down",
    "layer_norm": "norm",
    "proj_out": "head",
}
_WITHOUT_EFFECT = """encoder_layerdrop decoder_layerdrop init_std num_hidden_layers forced_decoder_ids
    median_filter_width use_weighted_layer_sum classifier_proj_size apply_spec_augment mask_time_prob mask_time_length
    mask_time_min_masks mask_feature_prob mask_feature_length mask_feature_min_masks"""


def read(repository: Repository) -> Saved:
    config = repository.config
    config.require_class("ForConditionalGeneration", "WhisperModel")
    config.require(scale_embedding=False)
    config.ignore(_WITHOUT_EFFECT)
    values = config.values(vocab_size=51865, num_mel_bins=80, d_model=384, tie_word_embeddings=True)
    values |= config.values(
        encoder_layers=4, encoder_attention_heads=6, encoder_ffn_dim=1536, max_source_positions=1500
    )
    values |= config.values(decoder_layers=4, decoder_attention_heads=6, decoder_ffn_dim=1536, max_target_positions=448)
    values |= config.values(dropout=0.0, attention_dropout=0.0, activation_dropout=0.0)
    values["activation"] = config.activation("activation_function", "gelu")
    features = _features(repository.feature_settings() or Config({}, repository.name), values)
    tokens, settings = _tokens(repository, values["vocab_size"]), _decoding(repository)

    weights = {name.removeprefix("model."): tensor for name, tensor in repository.weights().items()}
    # A bias of the keys would change nothing, so Whisper has none.
    weights |= {
        f"{name[:-6]}bias": torch.zeros(own.shape[:1])
        for name, own in weights.items()
        if name.endswith("k_proj.weight")
    }
    encoder = {name: weights.pop(name) for name in list(weights) if name.startswith("encoder.")}
    targets = TargetSettings(separator="\u0120", word_pieces=True, punctuates=True)
    speech = SpeechSettings(
        features=features, criterion=Criterion("hub:whisper"), targets=targets, decoder="hub:whisper"
    )
    return Saved(
        text=filled(template("whisper"), values),
        dialect="flashlight",
        weights=renamed(encoder, _NAMES, repository.name, "encoder."),
        tokens=tokens,
        settings=speech.as_model_settings(),
        decoder=Saved(
            text=filled(template("whisper_decoder"), values),
            dialect="flashlight",
            weights=renamed(weights, _NAMES, repository.name, "decoder."),
            settings=settings | {"longest": values["max_target_positions"]},
        ),
    )


def _tokens(repository: Repository, classes: int) -> list[str] | None:
    if tokens := fast_tokenizer(repository, classes)[0]:
        return tokens
    vocabulary = repository.json("vocab.json")
    return class_names(repository, classes, vocabulary, repository.json("added_tokens.json")) if vocabulary else None


def _features(extractor: Config, values: dict[str, Any]) -> FeatureSettings:
    extractor.require(feature_size=values["num_mel_bins"], dither=0, do_normalize=False, padding_value=0)
    rate, hop, frames = (
        extractor.get("sampling_rate", 16000),
        extractor.get("hop_length", 160),
        2 * values["max_source_positions"],
    )
    if extractor.get("chunk_length", 30) * rate != frames * hop:
        raise extractor.error("chunk_length", f"does not make the {frames:,} frames that the encoder takes")
    return FeatureSettings(
        kind="hub:whisper",
        rate=rate,
        window=extractor.get("n_fft", 400),
        hop=hop,
        filters=values["num_mel_bins"],
        options={"frames": frames},
    )


def _decoding(repository: Repository) -> dict[str, Any]:
    """What the search needs. The settings for generation go before those of the model."""
    config, generation = repository.config, repository.settings("generation_config.json", optional=True)
    generation.require(repetition_penalty=1, no_repeat_ngram_size=0, do_sample=False)

    def ids(key: str) -> list[int]:
        own = generation if generation.raw(key) is not None else config
        config.ignore(key)
        return own.get(key, [0]) if own.raw(key) else []

    languages = {name.strip("<|>"): index for name, index in generation.get("lang_to_id", dict[str, int]()).items()}
    language = repository.language or generation.get("language", "").strip("<|>")
    if repository.language and languages and language not in languages:
        raise Error(
            f"the model has no language {language!r}", place=repository.name, help="give a code such as en or es"
        )
    return {
        "start": generation.get("decoder_start_token_id", config.get("decoder_start_token_id", 50257)),
        "end": config.get("eos_token_id", 50256),
        "suppressed": ids("suppress_tokens"),
        "suppressed_first": ids("begin_suppress_tokens"),
        "is_multilingual": generation.get("is_multilingual", config.get("vocab_size", 51865) >= 51865),
        "alignment_heads": generation.get("alignment_heads", [[0]]) if generation.raw("alignment_heads") else [],
        "language": language if language in languages or repository.language else None,
    }
