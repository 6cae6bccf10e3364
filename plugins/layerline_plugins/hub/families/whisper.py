"""Whisper."""

from typing import Any

import torch

from layerline import Saved

from ...speech import FeatureSettings, SpeechSettings, TargetSettings
from ...training import Criterion
from ..config import KNOWN_RELEASE, Config
from ..exporting.lines import Lines
from ..family import Family, Written
from ..repository import Repository
from ..template import filled
from ..tokenizing.generation import GENERATION
from ..tokenizing.vocabulary import TOKENIZER, added_tokens, class_names, names_and_text, tokenizer_settings
from ..weights import along_time, prefixed, renamed, tie_head
from ..whisper.generation import decoder_settings
from . import FULL_CACHE, template

_RATE = 16000
_MAPS = {"q_proj": "query", "k_proj": "key", "v_proj": "value", "out_proj": "output"}
_NAMES: dict[str, Any] = {
    "conv#": along_time("conv#"),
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
}
_HEAD = {"proj_out": "head"}
_ALIASES = {
    "hidden_size": "d_model",
    "num_hidden_layers": "encoder_layers",
    **dict.fromkeys(("num_attention_heads", "num_key_value_heads"), "encoder_attention_heads"),
}
_WITHOUT_EFFECT = """encoder_layerdrop decoder_layerdrop init_std forced_decoder_ids median_filter_width
    use_weighted_layer_sum classifier_proj_size apply_spec_augment mask_time_prob mask_time_length mask_time_min_masks
    mask_feature_prob mask_feature_length mask_feature_min_masks suppress_tokens begin_suppress_tokens"""


def read(repository: Repository) -> Saved:
    config = repository.config
    config.require_class("ForConditionalGeneration", "WhisperModel")
    # Either value of is_causal would hold for both the encoder and the decoder.
    config.require(scale_embedding=False, is_causal=None, **FULL_CACHE)
    config.alias(**_ALIASES)
    config.ignore_others(up_to=KNOWN_RELEASE)
    config.ignore(_WITHOUT_EFFECT)
    values = config.values(vocab_size=51865, num_mel_bins=80, d_model=384, tie_word_embeddings=True)
    values |= config.values(
        encoder_layers=4, encoder_attention_heads=6, encoder_ffn_dim=1536, max_source_positions=1500
    )
    values |= config.values(decoder_layers=4, decoder_attention_heads=6, decoder_ffn_dim=1536, max_target_positions=448)
    values |= config.values(dropout=0.0, attention_dropout=0.0, activation_dropout=0.0)
    values["activation"] = config.activation("activation_function", "gelu")
    # All sizes of Whisper prepare audio alike, so the config tells enough. Its encoder has 50 positions a second.
    usual = Config({"chunk_length": values["max_source_positions"] // 50}, repository.name)
    features = _features(repository.feature_settings() or usual, values)
    tokens = _tokens(repository.tokenizer_folder, values["vocab_size"])
    settings = decoder_settings(repository, tokens)

    weights = {name.removeprefix("model."): tensor for name, tensor in repository.weights(as_stored=True).items()}
    if values["tie_word_embeddings"]:
        values["tie_word_embeddings"] = tie_head(weights, "decoder.embed_tokens.weight", "proj_out.weight")
    # A bias of the keys would change nothing, so Whisper has none.
    weights |= {
        f"{name[:-6]}bias": weight.new_zeros(weight.shape[:1])
        for name, weight in weights.items()
        if name.endswith("k_proj.weight")
    }
    encoder = {name: weights.pop(name) for name in list(weights) if name.startswith("encoder.")}
    targets = TargetSettings(separator="\u0120", word_pieces=True, punctuates=True)
    speech = SpeechSettings(
        features=features, criterion=Criterion("speech:attention"), targets=targets, decoder="hub:whisper"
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
            weights=renamed(weights, _NAMES | _HEAD, repository.name, "decoder."),
            settings=settings | {"longest": values["max_target_positions"]},
        ),
    )


def write(lines: Lines) -> Written:
    decoder = lines.part("decoder")
    settings: dict[str, Any] = {
        "architectures": ["WhisperForConditionalGeneration"],
        "d_model": lines.layer("conv1", "C").out,
        "vocab_size": decoder.layer("tokens", "E").tokens,
        "activation_function": lines.activation_after("block[0].up", lines.config.get("activation_function")),
        "max_source_positions": lines.layer("positions", "POSEMB").max_length,
        "max_target_positions": decoder.layer("positions", "POSEMB").max_length,
        "tie_word_embeddings": decoder.is_tied("head"),
        "dropout": lines.dropout_after("block[0].down"),
        "activation_dropout": lines.dropout_after("block[0].up", skipped=1),
        "attention_dropout": lines.layer("block[0].att", "MHA").dropout,
    }
    weights: dict[str, torch.Tensor] = {}
    for name, part in ("encoder", lines), ("decoder", decoder):
        settings[f"{name}_layers"] = part.count("block[#]")
        settings[f"{name}_attention_heads"] = part.layer("block[0].att", "MHA").heads
        settings[f"{name}_ffn_dim"] = part.layer("block[0].up", "L").out
        weights |= part.weights({**prefixed(f"model.{name}.", _NAMES), **_HEAD})
    settings |= {alias: settings[key] for alias, key in _ALIASES.items() if alias in lines.config}
    files = {}
    if heads := (generation := lines.files.get(GENERATION, {})).get("alignment_heads"):
        kept = [pair for pair in heads if pair[0] < settings["decoder_layers"]]
        files[GENERATION] = generation | {"alignment_heads": kept or None}
    return Written(settings, {name: x for name, x in weights.items() if not name.endswith("k_proj.bias")}, files)


def _tokens(folder: Repository, classes: int) -> list[str] | None:
    if tokens := names_and_text(folder, classes, folder.json(TOKENIZER))[0]:
        return tokens
    if not (vocabulary := folder.json("vocab.json")):
        return None
    return class_names(folder, classes, vocabulary, added_tokens(folder, tokenizer_settings(folder)))


def _features(extractor: Config, values: dict[str, Any]) -> FeatureSettings:
    extractor.require(feature_extractor_type="WhisperFeatureExtractor", feature_size=values["num_mel_bins"])
    # The filters of transformers end at 8 kHz, whatever the rate is.
    extractor.require(sampling_rate=_RATE, dither=0, padding_value=0, padding_side="right")
    hop, frames = extractor.get("hop_length", 160), 2 * values["max_source_positions"]
    if extractor.get("chunk_length", 30) * _RATE != frames * hop:
        raise extractor.error("chunk_length", f"does not make the {frames:,} frames that the encoder takes")
    return FeatureSettings(
        kind="hub:whisper",
        rate=_RATE,
        window=extractor.get("n_fft", 400),
        hop=hop,
        filters=values["num_mel_bins"],
        options={"frames": frames},
    )


FAMILY = Family(read, write)
