"""Qwen3 with mixtures of experts."""

from typing import Any

import torch

from layerline import Saved
from layerline_plugins.hub import (
    Family,
    Lines,
    Repository,
    Written,
    attention_line,
    attention_settings,
    read_language_model,
    write_language_model,
)

_TEXT = """\
# Qwen3 with experts, from token ids to the scores of the next token. With CLASSIFY 1 it classifies a text.
$variables
.let D $hidden_size
.let LAYERS $num_hidden_layers

.def BLOCK sparse
  @norm1 RMS D epsilon=$rms_norm_eps
  @att $attention
  @mid ADD @in
  @norm2 RMS D epsilon=$rms_norm_eps
  .if sparse
    @moe MOE D $moe_intermediate_size $num_experts $num_experts_per_tok renormalise=$norm_topk_prob
  .else
    @up L D $intermediate_size bias=0
    FROM @norm2
    @gate L D $intermediate_size bias=0
    ACT silu
    MUL @up
    @down L _ D bias=0
  .end
  ADD @mid
.end

@tokens E D NTOKEN
.for i LAYERS
  @block BLOCK $is_sparse
.end
@norm RMS D epsilon=$rms_norm_eps
$ending
"""
_ATTENTION = {
    **{"q_proj": "query", "k_proj": "key", "v_proj": "value", "o_proj": "output"},
    **{"q_norm": "query_norm", "k_norm": "key_norm"},
}
_MAPS = "gate", "up", "down"
_NAMES = {
    "embed_tokens": "tokens",
    "layers.#.input_layernorm": "block[#].norm1",
    **{f"layers.#.self_attn.{theirs}": f"block[#].att.{ours}" for theirs, ours in _ATTENTION.items()},
    "layers.#.post_attention_layernorm": "block[#].norm2",
    "layers.#.mlp.gate": "block[#].moe.router",
    **{f"layers.#.mlp.experts.#.{name}_proj": f"block[#].moe.experts.#.{name}" for name in _MAPS},
    **{f"layers.#.mlp.{name}_proj": f"block[#].{name}" for name in _MAPS},
    "norm": "norm",
}
_USUAL_CONTEXT = 32768


def read(repository: Repository) -> Saved:
    config = repository.config
    config.alias(num_local_experts="num_experts")
    config.choice("hidden_act", "silu", ("silu", "swish"))
    config.require(is_causal=True, layer_types=None, attention_chunk_size=None, kv_sharing_modes=None)
    config.ignore("output_router_logits router_aux_loss_coef max_window_layers")
    values = config.values(hidden_size=2048, num_hidden_layers=24, intermediate_size=6144, rms_norm_eps=1e-6)
    values |= config.values(moe_intermediate_size=768, num_experts=128, num_experts_per_tok=8, norm_topk_prob=False)
    size, heads = values["hidden_size"], config.get("num_attention_heads", 32)
    head_size, kv_heads = config.get("head_dim", size // max(1, heads)), config.get("num_key_value_heads", 4)
    window = 0 if config.raw("sliding_window", 0) is None else config.get("sliding_window", 4096)
    values["attention"] = attention_line(config, size, heads, kv_heads, head_size, _USUAL_CONTEXT)
    values["attention"] += f" bias={int(config.get('attention_bias', False))} norm=1 epsilon={values['rms_norm_eps']}"
    values["attention"] += f" window={window}" if config.get("use_sliding_window", False) and window else ""
    conditions = [f"i!={layer}" for layer in config.ids("mlp_only_layers")]
    conditions += [f"(i+1)%{step}==0"] if (step := config.get("decoder_sparse_step", 1)) != 1 else []
    values["is_sparse"] = (
        "*".join(f"({condition})" for condition in conditions) or "1" if values["num_experts"] else "0"
    )
    return read_language_model(
        repository,
        _TEXT,
        values,
        _NAMES,
        weights=_with_experts_apart(repository.weights(as_stored=True)),
        usual_tokenizer="Qwen2Tokenizer",
        longest=config.get("max_position_embeddings", _USUAL_CONTEXT),
    )


def _with_experts_apart(weights: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Published files have each expert's weights apart. A `state_dict` of transformers has them stacked."""
    for name in [name for name in weights if name.endswith(("experts.gate_up_proj", "experts.down_proj"))]:
        start, _, stacked = name.rpartition(".")
        maps = stacked.removesuffix("_proj").split("_")
        for index, weight in enumerate(weights.pop(name) if weights[name].dim() == 3 else ()):
            for each, part in zip(maps, weight.tensor_split(len(maps)), strict=True):
                weights[f"{start}.{index}.{each}_proj.weight"] = part.clone()
    return weights


def write(lines: Lines) -> Written:
    attention, blocks = lines.layer("block[0].att", "MHA"), range(lines.count("block[#]"))
    dense = [index for index in blocks if f"block[{index}].moe" not in lines]
    settings: dict[str, Any] = {
        "hidden_size": attention.size,
        "num_hidden_layers": len(blocks),
        "rms_norm_eps": lines.layer("block[0].norm1", "RMS").epsilon,
        "attention_bias": attention.bias,
        "use_sliding_window": bool(attention.window),
        "sliding_window": attention.window or None,
        "decoder_sparse_step": 1,
        "mlp_only_layers": dense,
        **attention_settings(attention, lines.config),
    }
    if dense:
        settings["intermediate_size"] = lines.layer(f"block[{dense[0]}].up", "L").out
    if sparse := [index for index in blocks if index not in dense]:
        mixture = lines.layer(f"block[{sparse[0]}].moe", "MOE")
        settings |= dict.fromkeys(
            {"num_experts", "num_local_experts"} & lines.config.keys() or ["num_experts"], mixture.experts
        )
        settings |= {"moe_intermediate_size": mixture.inner, "num_experts_per_tok": mixture.chosen}
        settings["norm_topk_prob"] = mixture.renormalise
    return write_language_model(lines, settings, _NAMES, stem="Qwen3Moe")


FAMILY = Family(read, write)
