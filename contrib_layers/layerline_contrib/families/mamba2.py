"""Mamba-2."""

import math
from typing import Any

from layerline import Saved
from layerline_plugins.hub import Family, Lines, Repository, Written, read_language_model, write_language_model

_TEXT = """\
# Mamba-2 (Dao and Gu, 2024), from token ids to the scores of the next token. With CLASSIFY 1 it classifies a text.
$variables
.let D $hidden_size
.let LAYERS $num_hidden_layers

.def BLOCK
  @norm RMS D epsilon=$layer_norm_epsilon
  @mixer MAMBA2 D $num_heads $head_dim $state_size groups=$n_groups kernel=$conv_kernel$options
  ADD @in
.end

@tokens E D NTOKEN
.for i LAYERS
  @block BLOCK
.end
@norm RMS D epsilon=$layer_norm_epsilon
$ending
"""
_PARTS = {
    "in_proj": "input",
    "conv1d": "convolution",
    "dt_bias": "step_bias",
    "A_log": "log_rate",
    "D": "skip",
    "norm.weight": "gain",
    "out_proj": "output",
}
_NAMES = {
    "embeddings": "tokens",
    "embedding": "tokens",
    "layers.#.norm": "block[#].norm",
    **{f"layers.#.mixer.{theirs}": f"block[#].mixer.{ours}" for theirs, ours in _PARTS.items()},
    "norm_f": "norm",
}
_PREFIX = "backbone."
_NO_LIMITS = [0, math.inf], [0, {"__float__": "Infinity"}], None


def read(repository: Repository) -> Saved:
    config = repository.config
    config.choice("hidden_act", "silu", ("silu", "swish"))
    if config.raw("time_step_limit") not in _NO_LIMITS:
        raise config.error("time_step_limit", "is not supported, only 0 to infinity")
    config.ignore("expand chunk_size residual_in_fp32 rescale_prenorm_residual")
    config.ignore("time_step_rank time_step_min time_step_max time_step_floor")
    values = config.values(hidden_size=4096, num_hidden_layers=64, num_heads=128, head_dim=64, state_size=128)
    values |= config.values(n_groups=8, conv_kernel=4, layer_norm_epsilon=1e-5)
    options = {
        " bias=1": config.get("use_bias", False),
        " conv_bias=0": not config.get("use_conv_bias", True),
        f" epsilon={values['layer_norm_epsilon']}": values["layer_norm_epsilon"] != 1e-5,
    }
    values["options"] = "".join(option for option, is_needed in options.items() if is_needed)
    return read_language_model(repository, _TEXT, values, _NAMES, prefix=_PREFIX)


def write(lines: Lines) -> Written:
    mixer = lines.layer("block[0].mixer", "MAMBA2")
    if "score" in lines:
        raise lines.error(lines.step("score"), "has no class that classifies a text")
    expand, rest = divmod(mixer.heads * mixer.head_size, mixer.size)
    if rest:
        raise lines.error(lines.step("block[0].mixer"), "needs the heads' features to be a multiple of the size")
    settings: dict[str, Any] = {
        "hidden_size": mixer.size,
        "num_hidden_layers": lines.count("block[#]"),
        "num_heads": mixer.heads,
        "head_dim": mixer.head_size,
        "expand": expand,
        "state_size": mixer.state,
        "n_groups": mixer.groups,
        "conv_kernel": mixer.kernel,
        "use_bias": mixer.bias,
        "use_conv_bias": mixer.conv_bias,
        "layer_norm_epsilon": lines.layer("block[0].norm", "RMS").epsilon,
    }
    return write_language_model(lines, settings, _NAMES, stem="Mamba2", prefix=_PREFIX)


FAMILY = Family(read, write)
