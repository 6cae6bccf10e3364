"""GPT-2."""

from typing import Any

import attrs
import torch

from layerline import Saved

from ..exporting.lines import Lines
from ..family import Family, Written
from ..repository import Repository
from . import FULL_CACHE, template
from .language_models import read_language_model, write_language_model

_ALIASES = {
    "hidden_size": "n_embd",
    "num_attention_heads": "n_head",
    "num_hidden_layers": "n_layer",
    "max_position_embeddings": "n_positions",
}
_JOINED_MAPS = "query", "key", "value"
_NAMES: dict[str, Any] = {
    "wte": "tokens",
    "wpe": "positions",
    "h.#.ln_1": "block[#].norm1",
    "h.#.attn.query": ("block[#].att.query", torch.t, torch.t),
    "h.#.attn.key": ("block[#].att.key", torch.t, torch.t),
    "h.#.attn.value": ("block[#].att.value", torch.t, torch.t),
    "h.#.attn.c_proj": ("block[#].att.output", torch.t, torch.t),
    "h.#.ln_2": "block[#].norm2",
    "h.#.mlp.c_fc": ("block[#].up", torch.t, torch.t),
    "h.#.mlp.c_proj": ("block[#].down", torch.t, torch.t),
    "ln_f": "norm",
    # Old files hold the causal mask.
    **dict.fromkeys(("h.#.attn.bias", "h.#.attn.masked_bias")),
}


def read(repository: Repository) -> Saved:
    config = repository.config
    config.require_class("LMHeadModel", "GPT2Model", "ForSequenceClassification")
    config.require(scale_attn_weights=True, scale_attn_by_inverse_layer_idx=False, add_cross_attention=False)
    config.require(is_causal=True, **FULL_CACHE)
    config.alias(**_ALIASES)
    config.ignore("n_ctx n_special predict_special_tokens reorder_and_upcast_attn summary_first_dropout")
    config.ignore("summary_type summary_use_proj summary_activation summary_proj_to_labels")
    values = config.values(n_positions=1024, n_embd=768, n_layer=12, n_head=12)
    values |= config.values(resid_pdrop=0.1, embd_pdrop=0.1, attn_pdrop=0.1)
    epsilon = config.get("layer_norm_epsilon", 1e-5)
    values |= {
        "inner": config.get("n_inner", 0) or "4*D",
        "activation": config.activation("activation_function", "gelu_new"),
        "epsilon": "" if epsilon == 1e-5 else f" epsilon={epsilon}",
    }
    weights = repository.weights(as_stored=True)
    for name in [name for name in weights if ".c_attn." in name and weights[name].dim()]:
        for part, tensor in zip(_JOINED_MAPS, weights.pop(name).tensor_split(3, dim=-1), strict=True):
            weights[name.replace("c_attn", part)] = tensor.clone()
    return read_language_model(
        repository,
        template("gpt2"),
        values,
        _NAMES,
        prefix="transformer.",
        weights=weights,
        usual_tokenizer="GPT2Tokenizer",
        usually_tied=True,
    )


def write(lines: Lines) -> Written:
    attention = lines.layer("block[0].att", "MHA")
    settings = {
        "n_embd": attention.size,
        "n_head": attention.heads,
        "n_layer": lines.count("block[#]"),
        "n_inner": lines.layer("block[0].up", "L").out,
        "n_positions": lines.layer("positions", "POSEMB").max_length,
        "activation_function": lines.activation_after("block[0].up", lines.config.get("activation_function")),
        "layer_norm_epsilon": lines.layer("norm", "LN").epsilon,
        "attn_pdrop": attention.dropout,
        "resid_pdrop": lines.dropout_after("block[0].att"),
        "embd_pdrop": lines.dropout_after("positions"),
    }
    settings |= {alias: settings[key] for alias, key in _ALIASES.items() if alias in lines.config}
    written = write_language_model(lines, settings, _NAMES, stem="GPT2", prefix="transformer.", head="LMHeadModel")
    weights = dict(written.weights)
    for name in [name for name in weights if ".attn.query." in name]:
        parts = [weights.pop(name.replace("query", part)) for part in _JOINED_MAPS]
        weights[name.replace("query", "c_attn")] = torch.cat(parts, dim=-1)
    return attrs.evolve(written, weights=weights)


FAMILY = Family(read, write)
