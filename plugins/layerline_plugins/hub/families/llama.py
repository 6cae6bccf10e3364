"""Llama, Mistral, Qwen2 and Qwen3, which differ in their biases, their window and their norms on queries and keys."""

from typing import Any

import attrs

from layerline import Saved

from ..config import Config
from ..exporting.lines import Lines
from ..family import Family, Written
from ..repository import Repository
from . import template
from .attention import attention_line, attention_settings
from .language_models import read_language_model, write_language_model


@attrs.frozen
class _Kind:
    """The start of its classes' names, and the defaults of its config."""

    stem: str
    vocabulary_class: str
    inner: int
    kv_heads: int | None
    context: int
    head_size: int | None = None


_KINDS = {
    "llama": _Kind("Llama", "LlamaTokenizer", 11008, None, 2048),
    "mistral": _Kind("Mistral", "", 14336, 8, 131072),
    "qwen2": _Kind("Qwen2", "Qwen2Tokenizer", 22016, 32, 32768),
    "qwen3": _Kind("Qwen3", "Qwen2Tokenizer", 22016, 32, 32768, 128),
}
_MAPS = {"q_proj": "query", "k_proj": "key", "v_proj": "value", "o_proj": "output"}
_NAMES = {
    "embed_tokens": "tokens",
    "layers.#.input_layernorm": "block[#].norm1",
    **{f"layers.#.self_attn.{theirs}": f"block[#].att.{ours}" for theirs, ours in _MAPS.items()},
    "layers.#.self_attn.q_norm": "block[#].att.query_norm",
    "layers.#.self_attn.k_norm": "block[#].att.key_norm",
    "layers.#.post_attention_layernorm": "block[#].norm2",
    **{f"layers.#.mlp.{name}_proj": f"block[#].{name}" for name in ("gate", "up", "down")},
    "norm": "norm",
    # Old files hold the rotary frequencies.
    "layers.#.self_attn.rotary_emb": None,
}
_FULL, _SLIDING = "full_attention", "sliding_attention"


def read(repository: Repository) -> Saved:
    config = repository.config
    kind = _KINDS[name := config.get("model_type", "")]
    config.require(is_causal=True, attention_chunk_size=None, kv_sharing_modes=None)
    config.ignore("pretraining_tp")
    values = config.values(hidden_size=4096, intermediate_size=kind.inner, num_hidden_layers=32)
    size, heads = values["hidden_size"], config.get("num_attention_heads", 32)
    kv_heads = config.get(
        "num_key_value_heads", heads if config.raw("num_key_value_heads", 0) is None else kind.kv_heads or heads
    )
    head_size = config.get("head_dim", kind.head_size or size // max(1, heads))
    epsilon = "" if (value := config.get("rms_norm_eps", 1e-6)) == 1e-6 else f" epsilon={value}"
    attention = attention_line(config, size, heads, kv_heads, head_size, kind.context)
    if name == "qwen2":
        attention += " output_bias=0"
    elif name == "mistral" or not config.get("attention_bias", False):
        attention += " bias=0"
    attention += f" norm=1{epsilon}" if name == "qwen3" else ""
    window, first = _window(config, name, values["num_hidden_layers"])
    values |= {
        "title": kind.stem,
        "attention": attention + (" window=window" if window and first else f" window={window}" if window else ""),
        "block_arguments": " window" if window and first else "",
        "block_values": f" {window}*(i>={first})" if window and first else "",
        "epsilon": epsilon,
        "mlp_bias": name == "llama" and config.get("mlp_bias", False),
        "hidden_act": config.activation("hidden_act", "silu"),
    }
    longest = config.get("max_position_embeddings", kind.context)
    return read_language_model(
        repository, template("llama"), values, _NAMES, usual_tokenizer=kind.vocabulary_class, longest=longest
    )


def _window(config: Config, name: str, layers: int) -> tuple[int, int]:
    """The sliding window or 0, and the first layer that has it."""
    if name == "llama":
        config.require(sliding_window=None, layer_types=None)
        return 0, 0
    window = 0 if config.raw("sliding_window", 0) is None else config.get("sliding_window", 4096)
    if name == "mistral":
        config.require(layer_types=None)
        return window, 0
    window, first = window if config.get("use_sliding_window", False) else 0, config.get("max_window_layers", 28)
    if (types := config.raw("layer_types")) is not None:
        first = types.count(_FULL) if isinstance(types, list) else 0
        if types != [_FULL] * first + [_SLIDING] * min(layers - first, 1000) or (first < layers and not window):
            raise config.error("layer_types", "must be full attention in the first layers, and any sliding one after")
    return (window, first) if first < layers else (0, 0)


def write(lines: Lines) -> Written:
    name, layers = lines.config["model_type"], lines.count("block[#]")
    attention, up = lines.layer("block[0].att", "MHA"), lines.layer("block[0].up", "L")
    settings: dict[str, Any] = {
        "hidden_size": attention.size,
        "intermediate_size": up.out,
        "num_hidden_layers": layers,
        "rms_norm_eps": lines.layer("block[0].norm1", "RMS").epsilon,
        "hidden_act": lines.activation_after("block[0].gate", lines.config.get("hidden_act")),
        **attention_settings(attention, lines.config),
    }
    windows = [lines.layer(f"block[{index}].att", "MHA").window for index in range(layers)]
    if name == "llama":
        settings |= {"attention_bias": attention.bias, "mlp_bias": up.bias}
        if attention.size % attention.heads:
            raise lines.error(lines.step("block[0].att"), "needs a number of heads that divides the size")
    elif name == "mistral":
        settings["sliding_window"] = windows[0] or None
    else:
        first = next((index for index, window in enumerate(windows) if window), layers)
        settings |= {"use_sliding_window": any(windows), "sliding_window": max(windows) or None}
        settings |= {"max_window_layers": first, "layer_types": [_FULL] * first + [_SLIDING] * (layers - first)}
        settings |= {"attention_bias": attention.bias} if name == "qwen3" else {}
    return write_language_model(lines, settings, _NAMES, stem=_KINDS[name].stem)


FAMILY = Family(read, write)
