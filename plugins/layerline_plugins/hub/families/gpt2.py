"""GPT-2."""

from typing import Any

import torch

from layerline import Saved

from ..repository import Repository
from ..template import filled
from ..vocabulary import fast_tokenizer
from ..weights import renamed
from . import template

_NAMES: dict[str, Any] = {
    "wte": "tokens",
    "wpe": "positions",
    "h.#.ln_1": "block[#].norm1",
    "h.#.attn.query": ("block[#].att.query", torch.t),
    "h.#.attn.key": ("block[#].att.key", torch.t),
    "h.#.attn.value": ("block[#].att.value", torch.t),
    "h.#.attn.c_proj": ("block[#].att.output", torch.t),
    "h.#.ln_2": "block[#].norm2",
    "h.#.mlp.c_fc": ("block[#].up", torch.t),
    "h.#.mlp.c_proj": ("block[#].down", torch.t),
    "ln_f": "norm",
    "lm_head": "head",
    # Old files hold the causal mask.
    **dict.fromkeys(("h.#.attn.bias", "h.#.attn.masked_bias")),
}


def read(repository: Repository) -> Saved:
    config = repository.config
    config.require_class("LMHeadModel", "GPT2Model")
    config.require(scale_attn_weights=True, scale_attn_by_inverse_layer_idx=False, add_cross_attention=False)
    config.ignore("n_ctx n_special predict_special_tokens reorder_and_upcast_attn summary_first_dropout")
    config.ignore("summary_type summary_use_proj summary_activation summary_proj_to_labels")
    values = config.values(vocab_size=50257, n_positions=1024, n_embd=768, n_layer=12, n_head=12)
    values |= config.values(resid_pdrop=0.1, embd_pdrop=0.1, attn_pdrop=0.1, tie_word_embeddings=True)
    epsilon = config.get("layer_norm_epsilon", 1e-5)
    values |= {
        "inner": config.get("n_inner", 0) or "4*D",
        "activation": config.activation("activation_function", "gelu_new"),
        "epsilon": "" if epsilon == 1e-5 else f" epsilon={epsilon}",
    }
    tokens, tokenizer = fast_tokenizer(repository, values["vocab_size"])
    weights = repository.weights()
    for name in [name for name in weights if ".c_attn." in name and weights[name].dim()]:
        for part, tensor in zip(("query", "key", "value"), weights.pop(name).tensor_split(3, dim=-1), strict=True):
            weights[name.replace("c_attn", part)] = tensor.clone()
    return Saved(
        text=filled(template("gpt2"), values),
        dialect="flashlight",
        weights=renamed(weights, _NAMES, repository.name, "transformer."),
        tokens=tokens,
        settings={"pretrained": {}, "tokenizer": {"text": tokenizer, "end": config.get("eos_token_id", 50256)}}
        if tokenizer
        else {"pretrained": {}},
    )
