"""The attention of Llama and its relatives: from their settings to a line of MHA, and back."""

import math
from typing import Any

from ..config import Config

_ROPE_TYPES = "default", "linear", "dynamic", "llama3", "yarn"


def attention_line(config: Config, size: int, heads: int, kv_heads: int, head_size: int, usual_context: int) -> str:
    """A causal line of MHA on D features, with the config's rotary positions and dropout. Other options may follow."""
    words = [f"MHA D {heads} causal=1"]
    words += [f"kv_heads={kv_heads}"] if kv_heads != heads else []
    words += [f"head_size={head_size}"] if head_size * heads != size else []
    words += [f"{name}={value}" for name, value in _rotary_options(config, usual_context).items()]
    words += [f"dropout={dropout}"] if (dropout := config.get("attention_dropout", 0.0)) else []
    return " ".join(words)


def attention_settings(attention: Any, original: Any) -> dict[str, Any]:
    """The settings that `attention_line` reads, for a line of MHA, in the form that the `original` config has."""
    rope: dict[str, Any] = {"rope_type": "default"}
    if attention.scaling != "none":
        rope = {"rope_type": attention.scaling, "factor": attention.factor}
    if attention.scaling == "llama3":
        rope |= {"low_freq_factor": attention.slow, "high_freq_factor": attention.fast}
    if attention.scaling == "yarn":
        rope |= {"beta_slow": attention.slow, "beta_fast": attention.fast, "attention_factor": attention.amplitude}
    if attention.context:
        rope["original_max_position_embeddings"] = attention.context
    before = original.get("rope_scaling") or original.get("rope_parameters") or {}
    if attention.scaling == "none" and before.get("rope_type", before.get("type")) == "dynamic":
        rope = {"rope_type": "dynamic", "factor": before.get("factor")}
    base = attention.rotary or 10000.0
    settings = {
        "num_attention_heads": attention.heads,
        "num_key_value_heads": attention.kv_heads,
        "head_dim": attention.head_size,
        "attention_dropout": attention.dropout,
    }
    if original.get("rope_parameters") and not original.get("rope_scaling"):
        return settings | {"rope_parameters": rope | {"rope_theta": base}}
    return settings | {"rope_theta": base, "rope_scaling": None if rope["rope_type"] == "default" else rope}


def _rotary_options(config: Config, usual_context: int) -> dict[str, Any]:
    config.ignore("rope_parameters rope_scaling")
    config.require(partial_rotary_factor=1)
    rope = config.section("rope_scaling" if config.raw("rope_scaling") else "rope_parameters")
    rope.require(partial_rotary_factor=1, truncate=True)
    rope.ignore("factor original_max_position_embeddings")
    options: dict[str, Any] = {"rotary": rope.get("rope_theta", config.get("rope_theta", 10000.0))}
    kind = rope.choice("rope_type" if rope.raw("rope_type") or not rope.raw("type") else "type", "default", _ROPE_TYPES)
    rope.ignore("type")
    # Dynamic scaling changes nothing up to the model's own length, which is then its limit.
    if kind in ("default", "dynamic"):
        return options
    longest = config.get("max_position_embeddings", usual_context)
    context = config.get("original_max_position_embeddings", rope.get("original_max_position_embeddings", longest))
    options |= {"scaling": kind, "factor": (factor := rope.get("factor", longest / max(1, context)))}
    if kind == "llama3":
        options |= {"context": context, "slow": rope.get("low_freq_factor", 1.0)}
        options["fast"] = rope.get("high_freq_factor", 4.0)
    if kind == "yarn":
        options |= {
            "context": context,
            "slow": rope.get("beta_slow", 0.0) or 1,
            "fast": rope.get("beta_fast", 0.0) or 32,
        }
        gains = [1 + rope.get(key, 0.0) * math.log(max(factor, 1)) / 10 for key in ("mscale", "mscale_all_dim")]
        is_given = rope.raw("mscale") and rope.raw("mscale_all_dim")
        if amplitude := rope.get("attention_factor", gains[0] / gains[1] if is_given else 0.0):
            options["amplitude"] = amplitude
    return options
