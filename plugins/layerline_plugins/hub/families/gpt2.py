"""GPT-2."""

from typing import Any

import torch

from layerline import Saved

from ..config import KNOWN_RELEASE
from ..repository import Repository
from ..template import filled
from ..vocabulary import names_and_text, tokenizer_settings
from ..weights import renamed, tie_head
from . import FULL_CACHE, template
from .gpt2_tokenizer import named_token, read_tokenizer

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
    config.require(is_causal=True, **FULL_CACHE)
    config.alias(hidden_size="n_embd", num_attention_heads="n_head", num_hidden_layers="n_layer")
    config.alias(max_position_embeddings="n_positions")
    config.ignore_others(up_to=KNOWN_RELEASE)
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
    tokens, settings = _tokenizer(repository, values["vocab_size"])
    weights = {name.removeprefix("transformer."): tensor for name, tensor in repository.weights().items()}
    if values["tie_word_embeddings"]:
        values["tie_word_embeddings"] = tie_head(weights, "wte.weight", "lm_head.weight")
    for name in [name for name in weights if ".c_attn." in name and weights[name].dim()]:
        for part, tensor in zip(("query", "key", "value"), weights.pop(name).tensor_split(3, dim=-1), strict=True):
            weights[name.replace("c_attn", part)] = tensor.clone()
    return Saved(
        text=filled(template("gpt2"), values),
        dialect="flashlight",
        weights=renamed(weights, _NAMES, repository.name),
        tokens=tokens,
        settings={"pretrained": {}, **settings},
    )


def _tokenizer(repository: Repository, classes: int) -> tuple[list[str] | None, dict[str, Any]]:
    """The names of the classes, and the model's settings that hold its tokenizer."""
    config, folder = repository.config, repository.tokenizer_folder
    settings = tokenizer_settings(folder)
    class_name = settings.get("tokenizer_class", config.get("tokenizer_class", ""))
    tokens, text = names_and_text(folder, classes, read_tokenizer(folder, settings, class_name))
    if tokens is None:
        return None, {}
    # The config may list several ends, or keep GPT-2's 50256 beside a smaller vocabulary. The tokenizer then decides.
    ends = [index for index in config.ids("eos_token_id") if 0 <= index < classes]
    named = [index for index in ends or range(classes) if tokens[index] == named_token(settings, "eos")]
    return tokens, {"tokenizer": {"text": text, "end": next(iter(named + ends), None)}}
